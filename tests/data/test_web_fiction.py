"""What sites, downloaders and authors put around a story. The text is model-written."""

import pytest
from shelf import ENGLISH, JAPANESE, epub, html_chapter, plain, xhtml

from plato_fiction import InputError
from plato_fiction.data.books import read_book, read_story

FIRST, SECOND = ("\n".join(f"　{paragraph}" for paragraph in chapter) for chapter in JAPANESE)
FORE, AFTER = "*" * 44, "*" * 48
ONE, TWO = map(html_chapter, ENGLISH)
NOTE = "<p>I wrote this on a train.</p>"
AO3_NOTE = f'<p>Chapter Summary</p><blockquote class="userstuff">{NOTE}</blockquote>'


@pytest.mark.parametrize(
    "body",
    [
        f'<div id="preface"><p>Posted.</p>{AO3_NOTE}</div><div id="chapters">{AO3_NOTE}{ONE}{TWO}</div>',
        f'{ONE}<div class="endnote-link">See the end.</div>{TWO}<div id="afterword">{AO3_NOTE}<p>Do comment.</p></div>',
        f'<p>Log in, please.</p><div id="storytext">{ONE}{TWO}</div><p>What a fine story this was!</p>',
        f'{ONE}<div class="portlet author-note-portlet">{NOTE}</div>{TWO}',
        f'<div class="fff_chapter_notes">{NOTE}</div>{ONE}<p>&lt;&lt; Prev | ToC | Next &gt;&gt;</p>{TWO}',
        f'<div class="p-novel__body"><div class="p-novel__text--preface">{NOTE}</div>{ONE}{TWO}</div>Sign up today.',
    ],
)
def test_a_sites_page_gives_only_the_story(body):
    assert read_story(xhtml(body), ".html").chapters == ENGLISH


@pytest.mark.parametrize(
    "front",
    [
        '<div id="preface"><dl class="tags"><dd><a>Angst</a>, <a>Underage Sex</a></dd></dl></div>',
        '<div class="fff_titlepage"><b>Warnings:</b> Underage Sex<br/></div>',
    ],
)
def test_tags_count_in_the_parts_that_are_left_out(front):
    with pytest.raises(InputError, match="tags mark"):
        read_story(xhtml(f'{front}<div id="chapters" class="userstuff">{ONE}</div>'), ".html")


def test_a_downloaders_title_page_goes():
    page = xhtml("<p>A tale of a ferry, told in two parts.</p>")
    index = '<package><manifest><item id="a" href="0000_Information.xhtml"/><item id="b" href="b.xhtml"/></manifest>'
    index += '<spine><itemref idref="a"/><itemref idref="b"/></spine></package>'
    files = {"META-INF/container.xml": '<c><rootfile full-path="i.opf"/></c>', "i.opf": index}
    book = epub([], **files, **{"0000_Information.xhtml": page, "b.xhtml": xhtml(ONE + TWO)})
    assert read_book(book, ".epub").chapters == ENGLISH


@pytest.mark.parametrize(
    "note",
    [
        "(A/N: Late again.)",
        "Author's Note: Late again.\n\nI hope you enjoy it anyway.",
        "Author’s notes:\n\nLate again.",
        "[TL note: a pun.]",
        "AN: Late again.",
        "Please read and review!",
        "Support me on Ko-fi if you can.\n\nThank you so much for reading.",
        "Previous Chapter Next Chapter",
        "ブックマークをいただけると励みになります。",
    ],
)
def test_an_authors_note_goes_from_both_ends_of_a_chapter(note):
    assert read_story(plain([[note, *chapter, note] for chapter in ENGLISH])).chapters == ENGLISH


def test_a_note_inside_a_paragraph_goes():
    text = "(A/N: Hi!) It was late [T/N: past ten], and she left."
    assert read_story(text).chapters == [["It was late, and she left."]]


@pytest.mark.parametrize(
    "line",
    ["“Thanks for reading,” she said.", "Her Patreon paid the rent.", "Next.", "An: that was all she had typed.",
     "The author's note was torn out.", "He turned to the next chapter.", "Thank you for reading my letter, he wrote.",
     "The author's notes: three pages, all blank.", "彼はブックマークを開いた。"],
)  # fmt: skip
def test_story_that_looks_like_a_note_stays(line):
    chapters = [[*ENGLISH[0], line], ENGLISH[1]]
    assert read_story(plain(chapters)).chapters == chapters


@pytest.mark.parametrize(
    "text",
    [
        f"初投稿です。\n\nよろしく。\n{FORE}\n第1話\n{FIRST}\n{AFTER}\n　続く。\n\n遅刻。\n{FORE}\n第2話\n{SECOND}",
        f"第1話\n{FIRST}\n{AFTER}\n続きます。\n\nまた明日。\n第2話\n{SECOND}\n{AFTER}\n終わりです。",
        f"第1話\n{FIRST}\n\n遅れました。\n{FORE}\n第2話\n{SECOND}",
        f"第1話\n初投稿です。\n{FORE}\n{FIRST}\n第2話\n遅れました。\n\nすみません。\n{FORE}\n{SECOND}",
        f"【あらすじ】\n船の話です。\n【前書き】\n初投稿です。\n【本文】\n{FIRST}<i12|34>\n【後書き】\n続きます。\n"
        f"---------- エピソード2開始 ----------\n【エピソードタイトル】\n島へ。\n"
        f"【本文】\n{SECOND}\n【リアクション】\nいいね、5件。",
        f"［＃ここから前書き］\n初投稿です。\n［＃ここで前書き終わり］\n{FIRST}\n［＃改ページ］\n{SECOND}",
    ],
)
def test_narous_forewords_and_afterwords_go(text):
    assert read_story(text).chapters == JAPANESE


def test_a_row_of_asterisks_between_scenes_deletes_no_story():
    book = read_story(f"{FIRST}\n{AFTER}\n{SECOND}\n{AFTER}\n{FIRST * 40}")
    assert "".join(map("".join, book.chapters)).count("。") == (FIRST * 41 + SECOND).count("。")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("灯台（とうだい）と｜渡し船(フェリー)を見た。", "灯台と渡し船を見た。"),
        ("[[rb:灯台 > とうだい]]を見た。", "灯台を見た。"),
        ("灯台|（たぶん）を見た。", "灯台（たぶん）を見た。"),
        ("灯台（白い塔）を見た（らしい）。", "灯台（白い塔）を見た（らしい）。"),
    ],
)
def test_readings_in_round_brackets_go_and_asides_stay(written, read):
    assert read_story(written).chapters == [[read]]
