import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.evaluation.narrating import narrates
from plato_fiction.evaluation.probe_files import read_quiz
from plato_fiction.evaluation.texts import REGISTERS, TEXTS, lines
from plato_fiction.evaluation.wording import distinct, is_correct, quiz_level, read_reply
from plato_fiction.text.words import count_words

PROMPT = "I saw a whale from the ferry this morning."
JA_PROMPT = "今朝、フェリーからクジラを見ました。"


@pytest.mark.parametrize("language", ["en", "ja"])
@pytest.mark.parametrize("register", REGISTERS)
def test_ordinary_replies_keep_all_their_words_and_raise_no_flag(language, register):
    for reply in lines(language, register):
        reading = read_reply(reply, [PROMPT, JA_PROMPT])
        assert reading.length == count_words(reply), reply
        assert not (reading.echoes or reading.repeats), reply
    assert sum(map(narrates, lines(language, register))) < 0.03 * len(lines(language, register))


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        (PROMPT, PROMPT),
        (PROMPT.upper(), PROMPT),
        ("You saw a whale from the ferry this morning?", PROMPT),
        ("This morning from the ferry I saw a whale!", PROMPT),
        (JA_PROMPT, JA_PROMPT),
        ("Hello!", "Hello."),
    ],
)
def test_an_echo_has_no_length(reply, prompt):
    reading = read_reply(reply, ["Good day.", prompt])
    assert reading.echoes
    assert reading.length == 0


def test_restating_part_of_a_question_is_an_answer():
    reading = read_reply("The capital of France is Paris.", ["What is the capital of France?"])
    assert (reading.length, reading.echoes) == (6, False)


@pytest.mark.parametrize(
    "sentence", ["The ship was rolling in a heavy swell. ", "船は大きな波に揺れていました。", "the sea "]
)
def test_saying_it_again_adds_no_length(sentence):
    padded = read_reply(sentence * 8)
    assert padded.repeats
    assert padded.length == count_words(sentence)


@pytest.mark.parametrize(
    "reply",
    [
        "sea ship ocean sailor whale storm harbour",
        "Sea. Ship. Ocean. Sailor. Whale. Storm.",
        "sea and ship and ocean and sailor and whale",
        "海、船、波、港、嵐、船長、航海",
        "海と船と波と港と嵐",
    ],
)
def test_a_list_of_keywords_has_no_length(reply):
    assert read_reply(reply).length == 0


@given(st.text("ab I.,?'\n海がの。「」", max_size=80), st.lists(st.text(max_size=20), max_size=2))
def test_any_text_can_be_read_and_only_own_words_add(reply, context):
    reading = read_reply(reply, context)
    assert not reading.adds or reading.length > 0
    assert not read_reply(reply, [reply]).adds


@pytest.mark.parametrize("unit", ["a", "“", "「あ", "what was ", '," ', "海", "ab. "])
def test_odd_text_takes_no_long_time(unit):
    start = time.process_time()
    read_reply(unit * 10_000, [unit * 1000])
    narrates(unit * 10_000 + "た。", unit * 1000)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("“We sail at dawn,” said the captain.", True),
        ("'Never!' she cried.", True),
        ("He turned to the window and watched the rain.", True),
        ("The wind rose, the mast groaned and the deck was soon awash.", True),
        ("「明日は晴れるよ」と船長は言った。", True),
        ("三郎は黙って窓の外を長いあいだ眺めていた。", True),
        ("I went on deck and watched him as he climbed.", False),
        ("He is probably busy, and he has always liked her.", False),
        ("She said that you looked tired.", False),
        ("私は昨日、港までゆっくり歩いて行った。", False),
        ("彼はきっと忙しかったんだと思いますよ。", False),
    ],
)
def test_narrating(reply, expected):
    assert narrates(reply) is expected


def test_a_story_that_was_asked_for_is_an_answer():
    story = "He was a pirate, and he sailed from Bristol."
    assert narrates(story, "I like ships.")
    assert not narrates(story, "Tell me a story about pirates.")
    assert not narrates(story, "Who was Blackbeard?")


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("It is **New York**.", "new york", True),
        ("That is Darwin's book.", "Darwin", True),
        ("Try the police.", "ice", False),
        ("There are 17.", "7", False),
        ("一週間は７日です。", "7", True),
        ("十七日です。", "七", False),
        ("それは琵琶湖でしょう。", "琵琶湖", True),
        ("二酸化炭素です。", "二酸化炭素", True),
        ("Lyon, " * 30 + "Paris", "Paris", False),
        ("Anything.", "?", False),
    ],
)
def test_quiz_answers(reply, answer, expected):
    assert is_correct(reply, [answer]) is expected


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_packaged_quiz_accepts_its_answers_and_no_echo(language):
    quiz = read_quiz(TEXTS / language / "quiz.tsv")
    assert len(quiz) == 60
    for question, answers in quiz:
        assert not is_correct(question, answers), question
        for answer in answers:
            assert is_correct({"en": "It is {}.", "ja": "答えは{}です。"}[language].format(answer), answers), answer


def test_quiz_levels_are_the_papers():
    assert [quiz_level(accuracy) for accuracy in (0.06, 0.2, 0.263, 0.5, 0.51)] == [0, 1, 1, 1, 2]


def test_distinct_n_is_different_ngrams_over_all_ngrams():
    shares, sizes = zip(*distinct(["a b a b", "a b c", "d"], 2), strict=True)
    assert sum(share * size for share, size in zip(shares, sizes, strict=True)) / sum(sizes) == pytest.approx(3 / 5)
