"""Pages, PDF, screenplays, and the corners of Word, EPUB and Aozora Bunko. The text is model-written."""

import textwrap
import zlib

import pytest
from shelf import ENGLISH, convert, docx, plain, said, story, write, xhtml, zipped

from plato_fiction import InputError, errors
from plato_fiction.data.books import pdf as pdf_reader
from plato_fiction.data.books import read_book, read_story
from plato_fiction.data.files import archives

SENTENCES = story(1, 60).split("\n\n")
PARAGRAPHS = [" ".join(SENTENCES[at : at + 3]).replace("é", "e") for at in range(0, 60, 3)]


def paragraphs(book):
    return [paragraph for chapter in book.chapters for paragraph in chapter]


def pages(length=13):
    lines = [line for text in PARAGRAPHS for line in textwrap.wrap(text, 58, initial_indent="    ")]
    return [lines[at : at + length] for at in range(0, len(lines), length)]


def pdf(contents, info=""):
    """A PDF with a page for each stream. PDFium finds the objects without a table of them."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(contents)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(contents)}>>".encode()]
    objects.append(f"<<{info}>>".encode())
    for n, content in enumerate(map(zlib.compress, contents)):
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {5 + 2 * n} 0 R>>".encode())
        objects.append(b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(content), content))
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R/Info 3 0 R>>\n%%EOF"


def typeset(lines):
    places = ((50 + 6 * (len(line) - len(line.lstrip())), 750 - 12 * n, line.strip()) for n, line in enumerate(lines))
    escaped = ((x, y, text.replace("(", r"\(").replace(")", r"\)")) for x, y, text in places if text)
    return "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n" for x, y, text in escaped).encode()


@pytest.mark.parametrize("feed", ["\f", ""])
@pytest.mark.parametrize(
    "layout",
    [
        "{text}\n\n- {n} -\n",
        "The Ferry\n\n{text}\n\nPage {n} of 99\n",
        "{n}     {side}\n\n{text}\n",
        "{n}\n{side}\n{text}\n",
    ],
)
def test_page_furniture_goes_and_paragraphs_join(layout, feed):
    text = feed.join(
        layout.format(text="\n".join(page), n=n, side=("A. WRITER", "THE FERRY")[n % 2])
        for n, page in enumerate(pages(), 8)
    )
    assert paragraphs(read_story(text)) == PARAGRAPHS


@pytest.mark.parametrize(("heading", "feed"), [("{}", "\n\n"), ("Chapter {}", "\n\n"), ("Chapter {}", "\f")])
def test_numbered_chapters_are_not_pages(heading, feed):
    text = feed.join(f"{heading.format(n)}\n\n{text}\n\n“Yes.”\n" for n, text in enumerate(PARAGRAPHS[:2], 1))
    assert read_story(text).chapters == [[text, "“Yes.”"] for text in PARAGRAPHS[:2]]


def test_the_book_shows_which_hyphens_are_its_own():
    text = "The lamp-post stood by the har-\nbour, and the other lamp-\n\fpost stood by a well-\nworn ﬂight."
    assert paragraphs(read_story(text)) == [
        "The lamp-post stood by the harbour, and the other lamp-post stood by a well-worn flight."
    ]


def test_a_pdf_gives_its_paragraphs():
    contents = [typeset(["     THE FERRY", "", *page, "", f"        {n}"]) for n, page in enumerate(pages(), 1)]
    contents.append(typeset(["    She looked once more across the water to the har-", "bour and went in."]))
    last = "She looked once more across the water to the harbour and went in."
    assert paragraphs(read_book(pdf(contents), ".pdf")) == [*PARAGRAPHS, last]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf([b""]), "OCR"),
        (pdf([b" " * (archives.ALWAYS_UNPACKED + 1)]), "unpacks to more"),
        (pdf([b""] * 4), "limit of 3 pages"),
        (pdf([typeset(pages()[0])], "/Keywords(Underage Sex)"), "tags mark"),
    ],
    ids=["scan", "bomb", "long", "tags"],
)
def test_a_pdf_that_is_not_read_says_why(data, cause, monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 3)
    with pytest.raises(InputError, match=cause):
        read_book(data, ".pdf")


def test_a_pdf_names_its_extra(monkeypatch):
    monkeypatch.setattr(errors, "is_installed", lambda _: False)
    with pytest.raises(InputError, match=r"\[pdf\]"):
        read_book(pdf([b""]), ".pdf")


FOUNTAIN = """Title: The Ferry
Author:
    A. Writer

# Act one

= They meet.

.ON DECK

!GULLS
circle the mast.

MARA (V.O.)
(shivering)
Is it *always* this cold? [[too flat?]]

/* PENN
Cut line. */

@McPenn ^
Only on the water.
(beat)
Have some bread.

> LATER

ext. quay - day

@美咲
着いた。

DECKHAND #2
~Mind the gap.
"""
PRINTED = [
    *["1  EXT. DECK - DAY  1", "", "Gulls circle the mast.", ""],
    *[" " * 20 + "MARA", " " * 15 + "(shivering, to", " " * 15 + "herself)", " " * 10 + "Is it always this cold?"],
    *["He looks up.", "", " " * 20 + "PENN", " " * 10 + "Only on the water.", " " * 20 + "(MORE)", ""],
    *[" " * 20 + "Penn (CONT.)", " " * 10 + "Have some bread.", "", " " * 40 + "FADE TO:"],
]


def speech(name, content):
    return [said(session) for session in convert(write(name, content), style="speech")[0]]


def test_fountain():
    assert speech("a.fountain", FOUNTAIN) == [
        [("Mara", "Is it always this cold?"), ("McPenn", "Only on the water. Have some bread.")],
        [("美咲", "着いた。"), ("Deckhand #2", "Mind the gap.")],
    ]
    assert read_story(FOUNTAIN).chapters[0][:2] == ["GULLS circle the mast.", "Mara: Is it always this cold?"]


def test_a_screenplay_as_printed():
    talk = [("Mara", "Is it always this cold?"), ("Penn", "Only on the water. Have some bread.")]
    assert speech("a.txt", "\n".join(PRINTED)) == speech("a.pdf", pdf([typeset(PRINTED)])) == [talk]
    lines = [line for name, text in talk for line in (name.upper(), text, "A wave breaks.")]
    assert speech("a.docx", docx([["The ferry leaves.", "EXT. DECK - DAY", *lines * 2]])) == [talk * 2]


def word(body, styles="", main="word/document.xml"):
    def links(kind, target):
        return f'<Relationships><Relationship Type="urn:x/{kind}" Target="{target}"/></Relationships>'

    folder, name = main.split("/")
    files = {
        "_rels/.rels": links("officeDocument", main),
        f"{folder}/_rels/{name}.rels": links("styles", "looks.xml"),
        f"{folder}/looks.xml": f'<w:styles xmlns:w="urn:w">{styles}</w:styles>',
        main: f'<w:document xmlns:w="urn:w">{body}</w:document>',
    }
    return read_book(zipped(files), ".docx").chapters


def run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>"


def test_word_follows_its_relationships_and_styles():
    styles = (
        '<w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:styleId="b"><w:basedOn w:val="a"/></w:style>'
        '<w:style w:styleId="c"><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>'
        '<w:style w:styleId="d"><w:basedOn w:val="c"/></w:style>'
        '<w:style w:styleId="loop"><w:basedOn w:val="loop"/></w:style>'
    )
    texts = [
        ("loop", run("It was late") + run(" (fix this)", '<w:rStyle w:val="b"/>') + run(".")),
        ("d", run("What she saw there.")),
        ("b", run("Cut this. ") + run("She left.", '<w:vanish w:val="false"/>')),
    ]
    body = "".join(f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>' for style, runs in texts)
    assert word(body, styles, "text/main.xml") == [["It was late."], ["She left."]]


def test_ruby_in_a_word_field_keeps_its_base():
    def field(*codes):
        code = "".join(f"<w:r><w:instrText>{part}</w:instrText></w:r>" for part in codes)
        return f'<w:r><w:fldChar w:fldCharType="begin"/></w:r>{code}<w:r><w:fldChar w:fldCharType="end"/></w:r>'

    harbour = field(r'EQ \* jc2 \* "Font:ＭＳ 明朝" \* hps10 \o\ad(\s\up 9(', "みなと", "),港)")
    ship = r'<w:fldSimple w:instr="EQ \o(\s\up 9(ふね);船)"/>'
    assert word(f"<w:p>{harbour}{run('に')}{ship}{field('PAGE')}{run('が着いた。')}</w:p>") == [["港に船が着いた。"]]


def test_a_page_break_loses_its_number_and_nothing_else():
    body = (
        '<p>It was <span role="doc-pagebreak">[xiv]</span>late<a class="page-break">Page 7</a>.</p>'
        '<div class="pagebreak"><p>She left at 8.</p></div>'
    )
    assert paragraphs(read_story(xhtml(body), ".html")) == ["It was late.", "She left at 8."]


@pytest.mark.parametrize(
    ("markup", "character"),
    [
        ('<img class="gaiji" alt="𠮷" src="a.png"/>', "𠮷"),
        ('<img alt="葛\U000e0100" src="a.png"/>', "葛\U000e0100"),
        ('<img alt="※(「木＋眉」、第3水準1-85-86)" src="a.png"/>', "楣"),
        ('<img class="gaiji" alt="※(アキュートアクセント付きE小文字)" src="../gaiji/1-09/1-09-63.png"/>', "é"),
        ('※<span class="notes">［＃「口＋世」、U+546D、1-2］</span>', "呭"),
        ('<img alt="港の絵" src="a.png"/>', ""),
    ],
)
def test_a_character_given_as_a_picture_is_read(markup, character):
    assert paragraphs(read_story(xhtml(f"<p>字は{markup}だ。</p>"), ".html")) == [f"字は{character}だ。"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("船※［＃始め二重山括弧、1-1-52］うみどり※［＃終わり二重山括弧］に乗る。", "船《うみどり》に乗る。"),
        ("※［＃縦線、1-1-35］の印と港《みなと》。", "｜の印と港。"),
        ("※［＃始め角括弧、1-1-46］※［＃井げた、1-1-84］注※［＃終わり角括弧、1-1-47］と書く。", "［＃注］と書く。"),
        ("〔Franc,ois, donc, qu'il a l'AE&gir〕だ。", "François, donc, qu'il a l'Ægirだ。"),
        ("〔Stras&e, To_kyo_, Bjo/rn〕だ。", "Straße, Tōkyō, Bjørnだ。"),
        ("〔注〕と〔Paris〕だ。", "〔注〕と〔Paris〕だ。"),
    ],
)  # fmt: skip
def test_aozoras_escapes_and_accents(written, read):
    legend = "-----------\n【テキスト中に現れる記号について】\n《》：ルビ\n-----------\n"
    assert paragraphs(read_story(legend + written)) == [read]


@pytest.mark.parametrize("heading", ["ADVENTURE IV. THE WHITE HOUSE", "Story 2: The Lamp", "CASE XI--THE LAMP"])
def test_a_collections_headings_divide_it(heading):
    assert read_story(plain().replace("CHAPTER 2", heading)).chapters == ENGLISH


def test_a_terminals_colours_are_not_binary():
    coloured = plain(wrap=lambda text: " ".join(f"\x1b[38;5;{len(word)}m{word}\x1b[0m\x1b[K" for word in text.split()))
    assert read_book(coloured.encode(), ".txt").chapters == ENGLISH
