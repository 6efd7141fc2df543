import pytest

from plato_fiction.data.speech import mine_speech

LINES = [
    ("Jack", "Good morning."),
    ("Mrs. Hall", "Is it? I had not noticed."),
    ("Jack", "It was."),
    ("Mrs. Hall", "Tea, then."),
    ("Jack", "Thank you."),
    ("First Servant", "There is none, madam."),
]
JAPANESE = [("太郎", "おはよう。"), ("花子", "早いのね。"), ("太郎", "海へ行こう。"), ("花子", "ええ。")]


def talks(paragraphs, language="en"):
    return [turns for _, turns in mine_speech([paragraphs], language)]


def script(layout, lines):
    return "\n".join(layout.format(name=name, NAME=name.upper(), text=text) for name, text in lines).split("\n")


@pytest.mark.parametrize(
    "layout",
    [
        "{name}. {text}",
        "{NAME}. {text}",
        "{NAME}: {text}",
        "{name}: {text}",
        "_{name}._ {text}",
        "{NAME} {text}",
        "{NAME}\n{text}",
        "{NAME}.\n{text}",
        "{name}\n{text}",
        "{NAME} (rising): {text}",
        "{NAME} [to the cat]. {text}",
        "{NAME} [rising] {text}",
        "{name}. [Rising.] {text} [Sits down.]",
        "{name}. (_Rising_.) {text}",
        "{name}. {text} [Exit.",
        "{NAME}\n(rising)\n{text}",
        "{name}. {text}\n[A bell rings.]\nEnter a cat.\nJack looks at it.",
    ],
)
def test_english_layouts(layout):
    assert talks(["A drawing-room, at dawn.", *script(layout, LINES)]) == [LINES]


@pytest.mark.parametrize(
    "layout",
    [
        "{name}「{text}」",
        "{name}（笑って）「{text}」",
        "{name}　{text}",
        "{name} （立つ）{text}",
        "{name}：{text}",
        "{name}「{text}」\n波の音が聞こえる。",
    ],
)
def test_japanese_layouts(layout):
    assert talks(script(layout, JAPANESE), "ja") == [JAPANESE]


def test_a_speech_goes_on_past_a_direction_and_keeps_its_own_brackets():
    paragraphs = [*script("{name}. {text} [Sits.]", LINES), "[He turns.]", "There is (I think) some milk."]
    assert talks(paragraphs)[0][-1] == ("First Servant", "There is none, madam. There is (I think) some milk.")


def test_a_scene_heading_ends_the_conversation_and_the_cast_list_is_none():
    cast = ["Jack. A sailor", "Mrs. Hall. A widow", "Tom. Her son", "Sue. Her maid"]
    scene = script("{name}. {text}", LINES)
    assert talks([*cast, "ACT I", *scene, "SCENE II. The garden.", *scene]) == [LINES, LINES]


@pytest.mark.parametrize("quote", ["“{}”", '"{}"', "‘{}’"])
def test_a_novel_whose_lines_start_alike_is_no_script(quote):
    lines = ["I will go.", "You will not.", "I must go.", "You must not."] * 3
    assert [speaker for speaker, _ in talks([quote.format(line) for line in lines])[0]] == [
        "Speaker 1",
        "Speaker 2",
    ] * 6


def test_narration_whose_paragraphs_start_alike_is_no_script():
    assert talks(["I went out.", "A dog barked.", "Mr. Hall slept.", "Mrs. Hall did not."] * 4) == []
    assert talks(["太郎は「海」", "花子は「山」"] * 4, "ja") == []


def test_a_name_in_capitals_is_the_same_speaker():
    assert talks(script("{NAME}: {text}", LINES[:3]) + script("{name}: {text}", LINES[3:])) == [LINES]
