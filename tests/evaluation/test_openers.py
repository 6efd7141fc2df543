import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction.evaluation.openers import write_openers
from plato_fiction.evaluation.texts import lines


@pytest.mark.parametrize(
    ("topic", "language", "parts"),
    [
        ("The sea, ships and sailing", "en", ["the sea", "ships", "sailing"]),
        ("love; courtship, or marriage", "en", ["love", "courtship", "marriage"]),
        ("rock and roll", "en", ["rock and roll"]),
        ("20,000 leagues", "en", ["20,000 leagues"]),
        ("海、船と航海", "ja", ["海", "船", "航海"]),
        ("おとぎ話、ひとり旅", "ja", ["おとぎ話", "ひとり旅"]),
        ("シャーロック・ホームズ", "ja", ["シャーロック・ホームズ"]),
        (None, "ja", lines("ja", "subjects")),
    ],
)
def test_the_parts_of_a_topic_take_turns(topic, language, parts):
    expected = [line.replace("{}", parts[row % len(parts)]) for row, line in enumerate(lines(language, "openers"))]
    assert write_openers(topic, language) == expected


@pytest.mark.parametrize(
    ("topic", "language", "start"),
    [
        ("a detective solves murders in London", "en", "A detective solves murders in London. I've been reading"),
        ("What is justice?", "en", "What is justice? I've been reading"),
        ("whales, and their songs", "en", "Whales, and their songs. I've been reading"),
        ("猫が眠る", "ja", "猫が眠る。最近、"),
    ],
)
def test_a_sentence_is_said_whole_and_not_put_inside_another(topic, language, start):
    assert write_openers(topic, language)[0].startswith(start)


@given(st.text("ab {}0%\\,.、海との\n") | st.text(), st.sampled_from(["en", "ja"]))
def test_any_topic_gives_a_hundred_different_lines(topic, language):
    openers = write_openers(topic, language)
    assert len(set(openers)) == len("\n".join(openers).splitlines()) == 100


def test_a_topic_is_text_and_not_a_template():
    assert all("{0.real} %s \\1" in opener for opener in write_openers("{0.real} %s \\1", "en"))
