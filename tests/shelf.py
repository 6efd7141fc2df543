"""Small books and corpora for the tests of `plato_fiction.data`. The text is model-written."""

import io
import json
import random
import zipfile
from pathlib import Path

from plato_fiction.data.files.finding import find_inputs
from plato_fiction.data.options import Options
from plato_fiction.data.pipeline import Conversion

ENGLISH = [
    [
        "The ferry left at six, and Mara stood at the rail until the café on the quay was only a yellow dot in the "
        "mist. Nobody had come to see her off. She had asked them not to.",
        "“Is it always this cold?” she asked. “They told me in the town that the crossing would be a mild one.”",
        "“Only on the water,” said Mr. Penn. He gave her half of his bread and went below to look at the engine.",
    ],
    [
        "By noon the island had risen out of the sea, green on top and black at the foot, with one white house on it.",
        "She counted the windows twice. There were nine, and a lamp was burning in the highest of them all day long.",
    ],
]
JAPANESE = [
    [
        "朝の港には、まだ誰もいなかった。美咲は桟橋の先まで歩いて、遠くの灯台が消えるのを静かに眺めていた。",
        "「今日は船が出るのかしら」と美咲は尋ねた。老人は空を見上げてから、ゆっくりとうなずいた。",
    ],
    ["昼ごろになると、島が海の向こうに見えてきた。白い家が一軒だけ、丘の上に建っているのが分かった。"],
]


def plain(chapters=ENGLISH, gap="\n\n", wrap=str):
    blocks = [block for number, chapter in enumerate(chapters, 1) for block in [f"CHAPTER {number}", *chapter]]
    return gap.join(map(wrap, blocks)) + "\n"


def story(seed, sentences=60):
    """A story that shares no sentence with one of another seed."""
    pick = random.Random(seed).choices
    words = " ".join(ENGLISH[0][::2]).lower().translate(dict.fromkeys(map(ord, ".,“”"))).replace(" mr", "").split()
    return "\n\n".join(" ".join(pick(words, k=14)).capitalize() + "." for _ in range(sentences))


def xhtml(body, head="<title/>"):
    return f'<?xml version="1.0"?>\n<html xmlns="http://www.w3.org/1999/xhtml"><head>{head}</head><body>{body}</body></html>'


def html_chapter(paragraphs):
    return "<h2>A Title</h2>" + "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def epub(chapters=ENGLISH, metadata="", doctype="", **extra):
    """Neither the names nor the manifest are in the order of the spine, and the names need unquoting."""
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{n}" href="text/part%20{9 - n}.xhtml"/>' for n in reversed(numbers))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    return zipped(
        {
            "META-INF/container.xml": '<container><rootfile full-path="OPS/book.opf"/></container>',
            "OPS/book.opf": f'{doctype}<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="urn:dc">'
            f"<metadata>{metadata}</metadata><manifest>{items}</manifest><spine>{spine}</spine></package>",
            **{f"OPS/text/part {9 - n}.xhtml": xhtml(html_chapter(chapters[n])) for n in reversed(numbers)},
            **extra,
        }
    )


def docx(chapters=ENGLISH, doctype="", **extra):
    heading = '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>A Title</w:t></w:r></w:p>'
    body = "".join(heading + "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in c) for c in chapters)
    return zipped({"word/document.xml": f'{doctype}<w:document xmlns:w="urn:w">{body}</w:document>', **extra})


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def convert(paths, **options):
    """The sessions, and the report of each file."""
    conversion = Conversion(find_inputs(paths), Options(**options))
    return list(conversion), conversion.reports


def said(session):
    return [(turn["speaker"], turn["text"]) for turn in session["turns"]]
