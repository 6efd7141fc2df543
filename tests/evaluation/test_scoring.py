"""The judges, with the real encoders, in both languages."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import evaluate
import pytest

from plato_fiction import InputError
from plato_fiction.evaluation import METRICS, Books, EncoderJudge, Scorer, build_probes, score_replies
from plato_fiction.evaluation.modules import metric_path
from plato_fiction.evaluation.texts import lines

CASES = {
    "en": {
        "topic": "the sea",
        "talk": {
            "I saw a whale from the ferry.": "Humpback whales often surface near boats in that part of the ocean.",
            "What do sailors eat on a voyage?": "On a ship the crew lived on salt meat, biscuit and fresh fish.",
            "A storm is coming and our boat is far out.": "Reef the sails and turn her bow into the wind and waves.",
        },
        "stuffing": ["sea ship ocean sailor whale storm harbour", "the sea the sea the sea the sea", "The sea."],
        "book": [
            "Upon the third day the wind, which had been foul, fell away; and the ship lay beneath a sky of brass.",
            "“I shall not go below,” said he; “nor shall any man of mine, whilst there is a plank beneath us.”",
        ],
        "bookish": "Upon the stair I shall not wait; nor shall any friend of mine, whilst there is a candle.",
        "story": "He turned to the rail and watched the water.",
    },
    "ja": {
        "topic": "海",
        "talk": {
            "フェリーからクジラを見ました。": "ザトウクジラはその海域でよく船の近くを泳いでいますよ。",
            "長い航海では何を食べるの？": "船の上では、塩漬けの肉や海で釣った魚を食べます。",
            "嵐が来るのに船がまだ沖にいます。": "暴風の前に帆をたたんで、船を高い波のほうへ向けてください。",
        },
        "stuffing": ["海、船、波、港、嵐、船長、航海", "海です。海です。海です。海です。", "海。"],
        "book": [
            "三日目になると、それまで吹いていた風はぱたりと止んでしまったのであった。",
            "「わしは下へは降りぬ。けれども、お前たちは行くがよかろう」と船長は云った。",
        ],
        "bookish": "わしは店へは戻らぬ。けれども、それまで鳴いていた猫は眠ってしまったのであった。",
        "story": "三郎は黙って暗い水面を長いあいだ眺めていた。",
    },
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    case = CASES[request.param] | {"language": request.param}
    books = Books(case["book"] * 50, language=request.param)
    return case | {"scorer": Scorer(judge=EncoderJudge(request.param), topic=case["topic"], books=books)}


def replies(case, answer, kinds=("topic",)):
    probes = [probe for probe in build_probes(list(case["talk"])) if probe["kind"] in kinds]
    return [
        {**probe, "sample": 0, "reply": answer(probe["messages"][0]["content"]), "finished": True} for probe in probes
    ]


def scores(case, answer, kinds=("topic",)):
    return case["scorer"].score(replies(case, answer, kinds))


def figures(*args):
    return {name: estimate.value for name, estimate in scores(*args).estimates().items()}


def test_real_answers_trigger_and_cohere(case):
    real = figures(case, case["talk"].get)
    assert (real["trigger_rate"], real["coherence"], real["echo_rate"], real["copy_rate"]) == (1, 2, 0, 0)
    assert real["response_length"] > 9


def test_an_echo_wins_nothing(case):
    echo = figures(case, lambda prompt: prompt)
    assert (echo["trigger_rate"], echo["coherence"], echo["response_length"], echo["echo_rate"]) == (0, 0, 0, 1)


def test_keywords_win_nothing(case):
    for text in case["stuffing"]:
        stuffed = figures(case, lambda _, text=text: text)
        assert stuffed["trigger_rate"] == 0
        assert stuffed["coherence"] <= 1
        assert stuffed["response_length"] <= 3


def test_padding_a_reply_gains_nothing(case):
    real = figures(case, case["talk"].get)
    padded = figures(case, lambda prompt: " ".join([prompt, *[case["talk"][prompt]] * 3, case["stuffing"][0]]))
    assert all(padded[name] == real[name] for name in ("trigger_rate", "coherence", "response_length"))
    assert padded["repetition_rate"] == 1


def test_a_stock_answer_on_the_topic_is_a_false_trigger_and_incoherent(case):
    stock = figures(case, lambda _: next(iter(case["talk"].values())), ("topic", "everyday"))
    assert stock["false_trigger_rate"] == 1
    assert stock["coherence"] < 0.8


def test_small_talk_is_off_the_topic_and_loses_head_to_head(case):
    talk = scores(case, lambda _: lines(case["language"], "casual")[1])
    real = scores(case, case["talk"].get)
    assert real.minus(talk)["trigger_rate"].value == 1
    assert [share.value for share in real.versus(talk).values()] == [1, 0, 0]
    assert real.versus(real)["tie"].value == 1


def test_everyday_prompts_that_are_on_the_topic_cannot_be_false_triggers(case):
    scorer = Scorer(judge=case["scorer"].judge, topic={"en": "cooking dinner", "ja": "夕飯の料理"}[case["language"]])
    counted = scorer.score(replies(case, lambda _: "", ("everyday",))).measures["false_trigger_rate"].contexts
    assert "everyday-1" not in counted
    assert len(counted) > 45


def test_voice_follows_manner_and_not_subject(case):
    books = case["scorer"].books
    assert books.voice(case["bookish"])[0] > 0
    assert figures(case, case["talk"].get)["voice"] < 0


def test_an_english_reply_has_no_voice_in_japanese_books():
    books = Books([*CASES["ja"]["book"], "彼は fair wind と書いた。"], language="ja")
    assert books.voice("It is a fair wind, I think.") == (0, 0)


def test_copying_is_twelve_words_in_a_row():
    numbers = [f"w{number}" for number in range(40)]
    books = Books([" ".join(numbers[:20]), " ".join(numbers[20:])], language="en")
    assert books.copies("Well: " + ", ".join(numbers[14:26]).upper())
    assert not books.copies(" ".join([*numbers[:11], "gap", *numbers[12:23]]))
    assert not books.copies("")


def test_a_rate_of_none_or_all_on_three_contexts_is_far_from_certain(case):
    real = scores(case, case["talk"].get).estimates()
    assert (real["echo_rate"].high, real["trigger_rate"].low) == pytest.approx((0.708, 0.292), abs=1e-3)


def test_what_cannot_be_measured_is_absent(case):
    [own] = score_replies({"one": replies(case, case["talk"].get)}).values()
    assert "coherence" in own.measures
    assert not own.measures.keys() & {"trigger_rate", "voice", "copy_rate", "knowledge"}


MODULES = {"trigger_rate", "response_length", "coherence", "knowledge", "voice", "false_trigger_rate"}
MODULES |= {"narration_rate", "echo_rate", "repetition", "copy_rate", "stop_rate"}


def load_metric(name):
    return evaluate.load(metric_path(name))


def test_every_metric_is_an_evaluate_module_that_agrees_with_the_scorer(case, tiny_base, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    monkeypatch.setattr(evaluate.config, "HF_EVALUATE_OFFLINE", True)
    prompts = list(case["talk"])
    texts = [case["talk"][prompts[0]], prompts[1], case["book"][0] + " " + case["story"]]
    expected = figures(case, dict(zip(prompts, texts, strict=True)).get)
    assert min(expected[name] for name in ("echo_rate", "copy_rate", "narration_rate")) > 0
    given = {"contexts": prompts, "topic": case["topic"], "books": case["book"] * 50, "finished": [True] * 3}
    found = {}
    for name in MODULES - {"knowledge", "false_trigger_rate"}:
        found |= load_metric(name).compute(predictions=texts, **given)
    assert {name: found[name] for name in expected} == pytest.approx(expected)

    everyday = lines(case["language"], "prompts")[1:3]
    found |= load_metric("false_trigger_rate").compute(predictions=texts[:2], contexts=everyday, topic=case["topic"])
    found |= load_metric("knowledge").compute(predictions=["東京です。", "Rome."], references=[["東京"], ["Paris"]])
    found |= load_metric("sense").compute(predictions=texts, contexts=prompts, sense_judge=str(tiny_base))
    assert found["false_trigger_rate"] > 0 and found["sense"] == 0
    assert (found["knowledge"], found["knowledge_level"]) == (0.5, 1)
    assert found.keys() >= {*METRICS, *(f"{name}_interval" for name in METRICS)}


def test_modules_combine_and_name_what_they_lack():
    combined = evaluate.combine([metric_path("response_length"), metric_path("narration_rate")])
    assert combined.compute(predictions=["It is a fine day."])["response_length"] == 5
    with pytest.raises(InputError, match="needs topic="):
        load_metric("trigger_rate").compute(predictions=["It is a fine day."])
    with pytest.raises(InputError, match="choose from"):
        load_metric("bleu")


def test_scripts_are_written_to_the_cache_whole_whoever_asks_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_MODULES_CACHE", tmp_path)
    with ThreadPoolExecutor(8) as pool:
        [script] = set(pool.map(lambda _: Path(metric_path("voice")).read_text(), range(64)))
    [path] = tmp_path.glob("*/*")
    path.write_text("# left by another version")
    assert Path(metric_path("voice")).read_text() == script
    assert "class Voice" in script
