import pytest

from plato_fiction.data.speech import mine_speech

# < > are the outer marks, { } the inner ones and ^ an apostrophe.
STORY = [
    "The boys^ boat lay by the <Blue Anchor> inn, where ^twas always moored.",
    "<I don^t know where the boys^ hats are,> said Ann. <Ask ^em.>",
    "<^Tis nothin^ to me, an^ I^m goin^, sou^-west or no,> said Bob.",
    "<He said {never,} didn^t he?>",
    "<Ay, in ^98. It^s the Joneses^. Look>—he pointed—<out o^ the window.",
    "<There she goes!>",
    "<Good>, said Ann.",
    "<Will you mak^ the tea?> he asked, <un^ be quick?>",
]
SAID = [
    ("Ann", "I don^t know where the boys^ hats are. Ask ^em."),
    ("Bob", "^Tis nothin^ to me, an^ I^m goin^, sou^-west or no."),
    ("Ann", "He said {never,} didn^t he?"),
    ("Bob", "Ay, in ^98. It^s the Joneses^. Look out o^ the window. There she goes!"),
    ("Ann", "Good."),
    ("Bob", "Will you mak^ the tea? un^ be quick?"),
]


@pytest.mark.parametrize("marks", ["“”‘’’", "‘’“”’", "\"\"'''", "''\"\"'", "«»“”’"])
def test_every_style_gives_the_same_speech(marks):
    style = str.maketrans("<>{}^", marks)
    found = list(mine_speech([[paragraph.translate(style) for paragraph in STORY]], "en"))
    assert found == [(0, [(speaker, text.translate(style)) for speaker, text in SAID])]


def test_single_quotes_nest_but_a_dropped_h_opens_nothing():
    chapter = ["'He cried, 'Stop!' and ran,' said Ann.", "'Ask 'Enery,' said Bob, 'not me.'"]
    assert list(mine_speech([chapter], "en")) == [
        (0, [("Ann", "He cried, 'Stop!' and ran."), ("Bob", "Ask 'Enery, not me.")])
    ]


def test_the_stories_of_an_anthology_may_differ_in_style():
    double, single = ['"Tea?"', '"Please."'] * 5, ["'Tea?'", "'Please.'"] * 4
    assert [len(turns) for _, turns in mine_speech([double, single], "en")] == [10, 8]


def test_a_lost_opening_mark_does_not_turn_narration_into_speech():
    chapter = ['"Tea?" said Ann.', 'Please," said Bob, "with milk."']
    assert not any("said" in text for _, turns in mine_speech([chapter], "en") for _, text in turns)


@pytest.mark.parametrize("dash", ["—", "― ", "– ", "--", "- "])
def test_a_dash_opens_speech(dash):
    chapter = [
        "The tide had turned — and so had the wind.",
        "{}Is it far? Ann asked, pulling on her boots. I am tired.",
        "{}Well, he said it was a mile, said Bob gloomily, and uphill.",
        "{}Then we ride —said Ann—. Fetch the pony.",
        "{}It is lame — or so I hear.",
    ]
    assert list(mine_speech([[paragraph.format(dash) for paragraph in chapter]], "en")) == [
        (
            0,
            [
                ("Ann", "Is it far? I am tired."),
                ("Bob", "Well, he said it was a mile, and uphill."),
                ("Ann", "Then we ride. Fetch the pony."),
                ("Bob", "It is lame — or so I hear."),
            ],
        )
    ]


def test_a_list_is_no_speech():
    assert not list(mine_speech([["She packed.", "- Two coats", "- One lamp", "- Some bread"]], "en"))
