import pytest

from plato_fiction.data.speech import mine_speech

OPENING = ["「おはよう」と太郎が言った。", "「早いのね」と花子は笑った。"]
OPENED = [("太郎", "おはよう。"), ("花子", "早いのね。")]


def talks(*paragraphs):
    return [turns for _, turns in mine_speech([paragraphs], "ja")]


@pytest.mark.parametrize("marks", ["「」『』", "『』「」", "“”「」"])
def test_any_brackets_give_the_same_speech(marks):
    style = str.maketrans("「」『』", marks)
    story = [*OPENING, "「『海』を読んだかい？」", "「まだよ。」"]
    assert talks(*(paragraph.translate(style) for paragraph in story)) == [
        [*OPENED, ("太郎", "『海』を読んだかい？".translate(style)), ("花子", "まだよ。")]
    ]


@pytest.mark.parametrize(
    "paragraphs",
    [
        ["「海へ行こう」と、太郎は窓を開けながら言った。"],
        ["太郎は窓を開けて、「海へ行こう」と言った。"],
        ["太郎は窓を開けて、", "「海へ行こう」"],
        ["太郎は立ち上がった。そして窓を開けて、", "「海へ行こう」と言った。"],
        ["太郎は、花子が黙ったので、", "「海へ行こう」と言った。"],
        ["太郎はこう言った。", "「海へ行こう」"],
        ["「海へ行こう」", "と太郎が言った。"],
        ["「海へ行こう」", "太郎はそう言って立った。"],
        ["「海へ行こう」と太郎君が言うと、花子は黙った。"],
    ],
)
def test_a_tag_may_stand_before_or_after(paragraphs):
    (talk,) = talks(*OPENING, "風が吹いた。", *paragraphs)
    assert talk == [*OPENED, ("太郎", "海へ行こう。")]


@pytest.mark.parametrize(
    "narration",
    [
        "太郎は「海」という本を開いた。",
        "「海」は太郎の好きな本だ。",
        "「困ったな」と太郎は思った。",
        "太郎の札には「立入禁止」と書いてある。",
        "太郎は「海」と「山」を比べた。",
    ],
)
def test_quoted_words_are_not_speech(narration):
    assert talks(*OPENING, narration) == [OPENED]


def test_a_broken_speech_is_rejoined():
    assert talks(*OPENING, "「そうだ」と太郎は言って、「海へ行こう」")[0][2:] == [("太郎", "そうだ。海へ行こう。")]
    assert talks(*OPENING, "「でも、」と太郎は言った。「行こう、」")[0][2:] == [("太郎", "でも、行こう。")]


@pytest.mark.parametrize("paragraph", ["「行くかい」「行くわ」", "「行くかい」と聞くと、「行くわ」と言った。"])
def test_two_speakers_in_one_paragraph_are_kept_apart(paragraph):
    assert talks(*OPENING, paragraph) == [[*OPENED, ("太郎", "行くかい。"), ("花子", "行くわ。")]]


def test_a_speech_runs_over_paragraphs_until_its_bracket_closes():
    assert talks(*OPENING, "「船が出た。", "嵐が来た。", "船は戻った」")[0][2:] == [
        ("太郎", "船が出た。嵐が来た。船は戻った。")
    ]


def test_a_bracket_that_never_closes_swallows_no_narration():
    assert talks(*OPENING, "「船が出た。", "風が吹いた。", "* * *", "嵐が来た」") == [OPENED]
    assert talks(*OPENING, "「船が出た」", "「私は見た。", "私は泣いた。", "「そうね」") == [
        [*OPENED, ("太郎", "船が出た。")]
    ]


def test_the_narrator_and_strangers_get_japanese_labels():
    assert talks("「どちらへ」と私は聞いた。", "「東京」と声がした。") == [
        [("語り手", "どちらへ。"), ("話者1", "東京。")]
    ]
