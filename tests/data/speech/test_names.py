import itertools
import time

import numpy as np
import pytest

from plato_fiction.data.speech import mine_speech
from plato_fiction.data.speech.turn_taking import Evidence, infer

BREAK = "* * *"


def speakers(*paragraphs, language="en"):
    return [speaker for _, turns in mine_speech([paragraphs], language) for speaker, _ in turns]


def names(*paragraphs, language="en"):
    return {each.name: {*each.aliases} for each in mine_speech([paragraphs], language).people.values()}


def talk(one, other, to="", times=4):
    """A scene in which `other` addresses `one` as `to`."""
    return [f'"Tea?" said {one}.', f'"Please{", " * bool(to)}{to}," said {other}.'] * times + [BREAK]


def test_the_narrator_is_whoever_answers_to_a_name_that_the_narration_lacks():
    story = talk("I", "Sarah Vane", to="Dr. Pell")
    assert speakers(*story)[:2] == ["Dr. Pell", "Sarah Vane"]
    assert names(*story)["Dr. Pell"] == {"Narrator"}
    bystander = ["Dr. Pell came in.", "Dr. Pell sat down."] * 3
    assert speakers(*bystander, *story)[:2] == ["Narrator", "Sarah Vane"]


def test_pet_names_and_short_forms_join_their_bearer():
    assert names(*talk("Elizabeth", "Bob", to="Duckling"))["Elizabeth"] == {"Duckling"}
    story = ['"Tea?" said Philippa.', '"Yes," said Bob.', '"Milk?" said Phil.', '"No," said Bob.'] * 2
    assert len({*speakers(*story)}) == 2


def test_a_father_is_not_his_son_unless_he_answers_to_the_same_name():
    son = ["Frederick Hale came home.", "Frederick Hale sat down."]
    assert {"Frederick", "Mr. Hale"} <= {*speakers(*son, *talk("Frederick", "Ann"), *talk("Mr. Hale", "Ann"))}
    assert "Mr. Hale" in names(*son, *talk("Frederick", "Ann", to="Mr. Hale"))["Frederick Hale"]


def test_those_who_talk_to_each_other_are_never_one():
    assert speakers(*talk("Mr. Knight", "Mr. John Knight"))[:2] == ["Mr. Knight", "Mr. John Knight"]
    assert speakers(*talk("Ann", "Annabel"))[:2] == ["Ann", "Annabel"]


def test_a_description_joins_the_name_whose_place_it_takes():
    story = ['"Tea?" said Jones.', '"Yes," said Ann.', '"Milk?" said the detective.', '"No," said Ann.'] * 3
    assert speakers(*story) == ["Jones", "Ann"] * 6
    assert speakers(*talk("Jones", "the detective"))[:2] == ["Jones", "The detective"]


@pytest.mark.parametrize(("tag", "speaker"), [("said the doctor", "Dr. Kemp"), ("said her mother", "Mrs. Hall")])
def test_a_title_or_a_relation_stands_for_a_name(tag, speaker):
    story = *talk("Dr. Kemp", "Mrs. Hall"), '"Look," said Miss Lee.', f'"Where?" {tag}.'
    assert speakers(*story)[-1] == speaker


def test_a_pronoun_is_whoever_the_narration_is_about():
    story = *talk("Mr. Hall", "Mr. Lee"), '"Who is it?" said Ann.'
    for name in ("Mr. Hall", "Mr. Lee"):
        assert speakers(*story, f"{name} came in from the rain.", '"Only me," he said.')[-1] == name
    assert speakers(*story, "A tall, thin man came in from the rain.", '"Only me," he said.')[-1] == "Speaker 1"


def test_the_person_addressed_answers_and_does_not_say_it():
    story = *talk("Ann", "Bob"), *talk("Cy", "Bob"), '"Good day," said Ann.', '"And to you," said Bob.'
    assert speakers(*story, '"What brings you here, Cy?" said Ann.', '"The rain, Ann."')[-1] == "Cy"


def test_a_speaker_is_known_by_habits_shown_in_other_chapters():
    salty, prim = "Arr, belay that, ye scurvy lubber! Avast, matey!", "Indeed; one really must protest, however mildly."
    shown = [f'"{salty}" said Bob.', f'"{prim}" said Tom.'] * 20
    for words, speaker in ((salty, "Bob"), (prim, "Tom")):
        last = ["Ann sat with Bob and Tom.", '"Well?" said Ann.', f'"{words}"']
        assert list(mine_speech([shown, last], "en"))[-1][1][-1][0] == speaker


def test_a_long_speech_is_divided_between_its_paragraphs():
    tale = ['"We sailed at dawn. It blew hard.', '"We sank at noon. It was cold."']
    ((_, turns),) = mine_speech([['"Well?" said Ann.', *tale]], "en", max_words=10)
    assert [text for _, text in turns[1:]] == [paragraph.strip('"') for paragraph in tale]


def test_japanese_names_lose_their_titles_and_name_the_narrator():
    story = ["「民さん、行こう」と僕は言った。", "「ええ、政夫さん」と民子は言った。"] * 4
    assert speakers(*story, language="ja")[:2] == ["政夫", "民子"]
    assert names(*story, language="ja") == {"政夫": {"政夫さん", "語り手"}, "民子": {"民さん"}}


@pytest.mark.parametrize(("words", "speaker"), [("あたしは行くわ", "花子"), ("僕は行くぜ", "次郎")])
def test_in_japanese_the_words_show_the_gender(words, speaker):
    known = ["「海だ」と次郎が言った。", "「海ね」と花子が言った。"] * 4
    assert speakers(*known, BREAK, "「行くか」と先生が聞いた。", f"「{words}」", language="ja")[-1] == speaker


def test_inference_agrees_with_summing_over_every_path():
    random, size, length = np.random.default_rng(0), 3, 3
    moves, presence = random.random((length, 4)), random.dirichlet(np.ones(size), length)
    fit = random.random((length, size, size))

    def step(at, before, after):
        """The weight of each kind of move, as `Moves` describes it."""
        (goes_on, replies, cuts_in, turns), (speaker, listener) = moves[at], after
        towards = [(1 - turns) * (listener == whom) + turns * presence[at, listener] for whom in before]
        third = cuts_in * presence[at, speaker] * (0.6 * towards[0] + 0.4 * towards[1] * (speaker != before[0]))
        stays = speaker == before[0]
        kinds = (
            stays * (goes_on * towards[1] + third),
            replies * (speaker == before[1]) * towards[0],
            third * (not stays),
        )
        return np.array(kinds) * fit[at][after]

    said, kinds = np.zeros((length, size)), np.zeros((length, 3))
    for path in itertools.product(itertools.product(range(size), repeat=2), repeat=length + 1):
        steps = np.array([step(at, *pair) for at, pair in enumerate(itertools.pairwise(path))])
        weight = presence[0, path[0][0]] * presence[0, path[0][1]] * steps.sum(1).prod()
        said[range(length), [speaker for speaker, _ in path[1:]]] += weight
        kinds += weight * steps / steps.sum(1, keepdims=True)
    beliefs, total = infer(Evidence(moves, presence, fit)), said[0].sum()
    assert beliefs.speakers == pytest.approx(said / total)
    assert np.stack([beliefs.goes_on, beliefs.replies], 1)[1:] == pytest.approx(kinds[1:, :2] / total)


def test_a_huge_cast_takes_linear_time():
    people = [f"Z{''.join(letters)} Hall" for letters in itertools.product("bcdfghjklmnpq", repeat=3)]
    lines = [f'"Hello, {other}," said {one}.' for one, other in itertools.pairwise(people)]
    started = time.process_time()
    assert len({*speakers(*lines)}) > 2000
    assert time.process_time() - started < 10
