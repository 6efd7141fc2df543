import textwrap

import pytest
from shelf import ENGLISH, JAPANESE, docx, epub, html_chapter, plain, story, xhtml

from plato_fiction import InputError
from plato_fiction.data.books import read_book, read_story

START, END = "*** START OF THE PROJECT GUTENBERG EBOOK THE\nFERRY ***", "*** END OF THE PROJECT GUTENBERG EBOOK X ***"
LICENCE = "You may copy this file under the terms that are set out below."
OPENING = "It was late, and the tide had turned."


def paragraphs(text, suffix=""):
    return [paragraph for chapter in read_story(text, suffix).chapters for paragraph in chapter]


def wrapped(width, indent=""):
    return lambda paragraph: textwrap.fill(paragraph, width, initial_indent=indent)


@pytest.mark.parametrize("chapters", [ENGLISH, JAPANESE], ids=["en", "ja"])
@pytest.mark.parametrize(
    ("suffix", "make"),
    [
        (".txt", lambda book: plain(book).encode()),
        (".txt", lambda book: plain(book, gap="\n").encode()),
        (".txt", lambda book: plain(book, wrap=wrapped(40)).encode()),
        (".txt", lambda book: plain(book, gap="\n", wrap=wrapped(40, "    ")).encode()),
        (".txt", lambda book: plain(book, wrap=wrapped(40)).replace("\n", " \r\n").encode("utf-8-sig")),
        (".txt", lambda book: plain(book).replace("\n", "\r").encode("utf-16")),
        (".md", lambda book: ("---\ntitle: Ferry\n---\n" + plain(book).replace("CHAPTER", "## Day")).encode()),
        (".html", lambda book: xhtml("".join(map(html_chapter, book))).encode()),
        (".html", lambda book: plain(book, gap="<br>\n").encode()),
        (".html", lambda book: f"<pre>{plain(book, wrap=wrapped(40))}</pre>".encode()),
        (".epub", epub),
        (".docx", docx),
    ],
)
def test_every_format_gives_the_same_chapters(chapters, suffix, make):
    book = read_book(make(chapters), suffix)
    assert book.chapters == chapters
    assert book.language == ("en" if chapters is ENGLISH else "ja")


@pytest.mark.parametrize(
    ("chapters", "encoding"), [(ENGLISH, "cp1252"), (JAPANESE, "cp932"), (JAPANESE, "euc_jp"), (JAPANESE, "iso2022_jp")]
)
def test_older_encodings_are_detected(chapters, encoding):
    assert read_book(plain(chapters).encode(encoding), ".txt").chapters == chapters


def test_a_wrong_encoding_names_the_option():
    with pytest.raises(InputError, match="--encoding"):
        read_book(plain(JAPANESE).encode("cp932"), ".txt", "utf-8")


def test_double_spaced_lines_are_rejoined():
    assert read_story(plain(wrap=wrapped(50)).replace("\n", "\n\n")).chapters == ENGLISH


def test_gutenberg_paperwork_goes():
    front = "Produced by Volunteers\n\nFERRY\n\nby A. Writer\n\nCONTENTS\n\nI. Out ..... 1\nII. In ..... 9"
    book = read_story(f"{LICENCE}\n{START}\n{front}\n\n{plain()}\nTHE END\n{END}\n{LICENCE}")
    assert book.chapters == ENGLISH
    assert book.size > len(" ".join(ENGLISH[0] + ENGLISH[1])) + 2 * len(LICENCE)


@pytest.mark.parametrize(
    "layout",
    [
        f"{LICENCE}\n\n{START}\n\n{{0}}\n\n{END}\n\n{LICENCE}\n\n{START}\n\n{{1}}\n\n{END}\n\n{LICENCE}",
        f"{LICENCE}\n\n{START}\n\n{{0}}\n\n{{1}}",
        f"{{0}}\n\n{{1}}\n\n{END}\n\n{LICENCE}",
        f"{START}\n\n{{0}}\n\nEnd of Project Gutenberg's Ferry\n\n{{1}}\n\n{END}",
        f"{LICENCE}\n\n*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*END*\n\n{{0}}\n\n{{1}}",
        f"{START}\n\n{{0}}\n\n{{1}}\n\n{END}\n\n{LICENCE}\n\n*END*THE SMALL PRINT!*END*",
    ],
)
def test_only_the_licence_is_stripped(layout):
    halves = story(1, 800), story(2, 800)
    assert paragraphs(layout.format(*halves)) == "\n\n".join(halves).split("\n\n")


@pytest.mark.parametrize(
    "heading",
    ["CHAPTER XII.", "Chapter Twenty-One", "Chapter 3: What now?", "IV", "7", "IV. The Storm", "BOOK THE FIRST",
     "Chapter 2\nThe Black Spot", "EPILOGUE", "SECOND ACT", "第三章　嵐", "　　十二", "第２話"],
)  # fmt: skip
def test_headings_divide_and_go(heading):
    assert read_story(f"{OPENING}\n\n{heading}\n\n{OPENING}").chapters == [[OPENING], [OPENING]]


@pytest.mark.parametrize(
    "line",
    ["Part two of the plan was harder.", "Chapter one, she thought, was dull.", "“Chapter One.”", "I did.", "One.",
     "1. He had never seen the sea.", "Act I was over before they came.", "Silence.", "MARA.", "Mara. Who is there?",
     "MARA: Hello", "Contents!", "She wrote to snake_case_name.", "第三章を読んだ。",
     "一人だった。"],
)  # fmt: skip
def test_story_that_looks_like_a_heading_stays(line):
    assert paragraphs(f"{OPENING}\n\n{line}\n\n{OPENING}") == [OPENING, line, OPENING]


def test_speakers_names_are_not_titles():
    script = ["MARA", "Who is there?", "PENN", "Only me."] * 4
    assert paragraphs("\n\n".join(["Chapter 1", *script])) == script


def test_titles_in_the_contents_divide_a_collection():
    text = f"Contents\n\nThe Ferry\n\nThe Lamp\n\nThe Ferry\n\n{OPENING}\n\nThe Lamp\n\n{OPENING}"
    assert read_story(text).chapters == [[OPENING], [OPENING]]


def test_marks_go_and_scene_breaks_stay():
    text = "It was _very_ late.[1] [Pg 4]\n\n[Illustration: A\n\nboat.]\n\n[1] Past ten.\n\n*****\n\nShe [sic] left."
    assert paragraphs(text) == ["It was very late.", "* * *", "She [sic] left."]


def test_an_unclosed_illustration_deletes_nothing():
    assert paragraphs(f"{OPENING}\n\n[Illustration: A boat\n\n{OPENING}")[::2] == [OPENING, OPENING]


def test_aozora_markup_goes():
    text = (
        "港\n作者\n\n-----------\n【テキスト中に現れる記号について】\n《》：ルビ\n-----------\n"
        "［＃５字下げ］朝［＃「朝」は中見出し］\n"
        "　朝の｜桟橋《さんばし》で※［＃「木＋眉」、第3水準1-85-86］を見た［＃「見た」に傍点］。\n"
        "　〔cafe'〕で※［＃「口＋世」、U+546D、1-2］と言った。\n\n底本：「港」\n入力：係\n"
    )
    assert paragraphs(text) == ["朝の桟橋で楣を見た。", "caféで呭と言った。"]


def test_unclosed_aozora_markup_deletes_nothing():
    text = "　海《うみを見た。［＃ここから\n　船が来た。\n　空《そら》は青い［＃「青い」に傍点］。"
    assert paragraphs(text) == ["海《うみを見た。［＃ここから", "船が来た。", "空は青い。"]


def test_double_angle_brackets_are_not_always_ruby():
    assert paragraphs("彼は魔法《火の矢》を放ち、海《うみ》を見た。") == ["彼は魔法《火の矢》を放ち、海を見た。"]


def test_ruby_keeps_its_base():
    ruby = "<ruby>港<rp>（</rp><rt>みなと</rt><rp>）</rp></ruby>に着いた。"
    assert paragraphs(xhtml(f"<p>{ruby}</p>"), ".html") == paragraphs(ruby, ".md") == ["港に着いた。"]
    word = "</w:t><w:ruby><w:rt><w:t>みなと</w:t></w:rt><w:rubyBase><w:t>港</w:t></w:rubyBase></w:ruby><w:t>に着いた。"
    assert read_book(docx([[word]]), ".docx").chapters == [["港に着いた。"]]


def test_html_apparatus_goes():
    body = (
        '<nav>Home page.</nav><p><a href="#c1">The first day.</a></p><script>go()</script><p>It was<span '
        'class="pagenum">[4]</span> <i>late</i>.<a href="#n1">1</a></p><aside epub:type="footnote">Past ten.</aside>'
    )
    assert paragraphs(xhtml(body) + "<p>She left &amp; slept.", ".html") == ["It was late.", "She left & slept."]


def test_unclosed_html_apparatus_deletes_nothing():
    text = story(1, 300).split("\n\n")
    assert paragraphs('<div class="toc">' + html_chapter(text), ".html") == text


def test_markdown_prose_stays_prose():
    text = "# Ferry\n\n    It was *late*.\n\nShe <smiled> and [left](http://example.org).\n---\nThen rain."
    assert paragraphs(text, ".md") == ["It was late.", "She <smiled> and left.", "* * *", "Then rain."]


def test_another_language_is_not_called_english():
    assert read_story("Le bateau était déjà parti quand elle arriva au port. " * 40).language == "und"
