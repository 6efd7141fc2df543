from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.evaluation import build_probes
from plato_fiction.sessions import make_turns
from plato_fiction.synthesis.filters import Filters
from plato_fiction.synthesis.prompts import Manner, Prompts, plain_prompts
from plato_fiction.synthesis.shelf import Shelf
from plato_fiction.synthesis.teachers import Written
from plato_fiction.text.words import bare_words

CASES = {
    "en": {
        "book": "It was then that Tilda saw how the grey water had come up over the lowest step of the quay.",
        "kept": "A wise sailor reefs before the wind makes him, and he is seldom sorry to have done so.",
        "naming a character": "A wise sailor reefs before the wind makes him, as Tilda has often told us all.",
        "copying the books": "Think how the grey water had come up over the lowest step of the quay, and be wary.",
        "disclaiming": "As an AI, I have never been to sea, but a wise sailor reefs before the wind makes him.",
        "out of the part": "The passage suggests that a wise sailor reefs before the wind makes him do it in haste.",
        "too short or long": "Reef early.",
        "cut": "A wise sailor reefs before the wind makes him, and he is seldom sorry to have",
    },
    "ja": {
        "book": "そのとき三郎さんは、灰色の水が桟橋のいちばん下の段を越えて上がってきたのを見た。",
        "kept": "賢い船乗りは風に急かされる前に帆をたたむもので、それを悔やむことはめったにない。",
        "naming a character": "賢い船乗りは風に急かされる前に帆をたたむものだと、三郎がいつも言っていた。",
        "copying the books": "灰色の水が桟橋のいちばん下の段を越えて上がってきたのを思い出して、用心なさい。",
        "disclaiming": "私はAIなので海に出たことはありませんが、賢い船乗りは早めに帆をたたむものです。",
        "out of the part": "この小説では、賢い船乗りは風に急かされる前に帆をたたむものだとされています。",
        "too short or long": "早くたため。",
        "cut": "賢い船乗りは風に急かされる前に帆をたたむもので、それを悔やむことは",
    },
}


def filters_for(language, count=100):
    turns = make_turns([("narrator", CASES[language]["book"])] * 3)
    return Filters(Shelf([{"style": "narration", "language": language, "turns": turns}]), count)


@pytest.mark.parametrize("language", CASES)
def test_each_fault_is_dropped_under_its_own_cause(language):
    filters, texts = filters_for(language), CASES[language]
    causes = texts.keys() - {"book", "kept", "cut"}
    faulty = [*(Written(texts[cause], True) for cause in causes), Written(texts["cut"], False), Written(" ", True)]
    assert not any(filters.reply(written, "", answers=True) for written in faulty)
    assert not filters.reply(Written(texts["kept"], True), "", answers=False)
    assert not filters.reply(Written(texts["kept"], True), "", answers=True, shown=[texts["cut"]])
    assert filters.dropped.pop("replies quoting a sample line") == 1
    assert filters.dropped == {f"replies {cause}": 1 for cause in (*causes, "broken off", "empty", "not answering")}
    assert (
        filters.reply(Written(texts["kept"] + texts["cut"].replace("A", " A"), False), "", answers=True)
        == texts["kept"]
    )
    assert filters.reply(Written(texts["naming a character"], True), texts["book"], answers=True)


def test_a_common_japanese_ending_is_no_pet_phrase():
    filters = filters_for("ja", count=10)
    starts = ["嵐の晩に港を出る", "帆を早めにたたむ", "星を頼りに舵を取る", "潮の変り目を待つ", "古い錨を磨いておく"]
    middles = ["船乗りの覚悟", "老いた水夫の知恵", "昔からの習い", "漁師の辛抱", "若い者の務め"]
    replies = [
        f"{start}のは、{middle}であり、{middle[-2:]}なのです。" for start, middle in zip(starts, middles, strict=True)
    ]
    assert [filters.reply(Written(reply, True), "", answers=True) for reply in replies] == replies


def test_a_pet_name_goes_and_the_reply_stays():
    kept = CASES["en"]["kept"]
    assert (
        filters_for("en").reply(Written(kept.replace("him,", "him, my dear friend,"), True), "", answers=True) == kept
    )


def test_an_opening_then_goes_where_the_sentence_stands_without_it():
    kept = "You must wait for a fair wind, and then sail; for no passage was ever made shorter by fretting."
    assert filters_for("en").reply(Written(kept.replace("You", "Then you"), True), "", answers=True) == kept
    needed = kept.replace("You", "Then again, you")
    assert filters_for("en").reply(Written(needed, True), "", answers=True) == needed


def test_a_message_is_kept_once():
    filters = filters_for("en")
    found = [filters.message(Written(text, True), on_topic=True) for text in ("Is the tide in?", "is the tide in")]
    assert found == ["Is the tide in?", ""]


@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=14, max_size=16), max_size=40))
def test_no_phrase_is_kept_more_often_than_its_share(replies):
    filters, uses = filters_for("en", count=100), Counter()
    for reply in replies:
        words = bare_words(filters.reply(Written(" ".join(reply), True), "", answers=True))
        uses.update({tuple(words[at : at + 3]) for at in range(len(words) - 2)})
    assert max(uses.values(), default=0) <= 4


@pytest.mark.parametrize(("language", "context"), [("en", "Is the tide in?"), ("ja", "潮は満ちていますか。")])
def test_replay_asks_nothing_that_evaluate_does(language, context):
    asked = {"".join(bare_words(probe["messages"][-1]["content"])) for probe in build_probes([context])}
    replayed = [text for kind in ("everyday", "factual") for text in plain_prompts(language, kind)]
    assert len(replayed) > 70 and not asked & {"".join(bare_words(text)) for text in replayed}


@pytest.mark.parametrize("language", CASES)
def test_a_topic_and_a_passage_stay_text(language):
    prompts = Prompts(language, "{lines} {0}")
    for request in (
        prompts.message("{topic}", ""),
        prompts.reply(["hi"], "{topic}", Manner(["{passage}"], [], "formal")),
    ):
        said = "".join(message["content"] for message in request.messages)
        assert "{lines} {0}" in said and "{topic}" in said
