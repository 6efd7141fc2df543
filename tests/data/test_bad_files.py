import gzip
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest
from shelf import ENGLISH, convert, docx, epub, html_chapter, jsonl, plain, story, write, xhtml, zipped

from plato_fiction import InputError
from plato_fiction.data.files import archives

DRM = '<encryption><CipherReference URI="OPS/text/part%209.xhtml"/></encryption>'
BOMB = b"a" * (archives.ALWAYS_UNPACKED + 1)
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))

BAD = {
    "empty.txt": (b"", "empty"),
    "blank.txt": (b" \r\n\r\n", "no story text"),
    "noise.txt": (random.Random(0).randbytes(4000), "binary"),
    "cut.epub": (epub()[:300], "corrupt"),
    "text.epub": (b"Hello", "corrupt EPUB"),
    "drm.epub": (epub(**{"META-INF/encryption.xml": DRM}), "DRM"),
    "locked.docx": (b"\xd0\xcf\x11\xe0 and so on", "password"),
    "laughs.docx": (docx([["&e9;"]], doctype=f'<!DOCTYPE d [<!ENTITY e0 "ha">{LAUGHS}]>'), "corrupt|no story"),
    "cut.txt.gz": (gzip.compress(plain().encode())[:-20], "corrupt"),
    "bomb.txt.gz": (gzip.compress(BOMB), "limit"),
    "bomb.zip": (zipped({"a.txt": BOMB}), "limit"),
    "bomb.docx": (zipped({"word/document.xml": BOMB}), "limit"),
    "deep.zip": (zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped({"e.txt": plain()})})})}), "nested"),
    "deep.html": ("<div>" * 5000 + "Hello there.", "nested"),
    "deep.json": ("[" * 100_000, "nested"),
    "cut.json": ('[\n{"text": "Hello', "not valid JSON"),
    "cut.parquet": (b"PAR1 and no more", "corrupt Parquet"),
    "quote.csv": ('text\n"Never closed.\nAnother story.\n', "quote"),
    "columns.csv": ("name,year\nEmma,1815\n", "--text-column"),
    "book.pdf": (b"%PDF-1.4", "corrupt PDF"),
    "book.mobi": (b"BOOKMOBI", "not a supported format"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_cause(name):
    content, cause = BAD[name]
    with pytest.raises(InputError, match=f"{name}.*({cause})") as raised:
        convert(write(name, content))
    assert "\n" not in str(raised.value)
    sessions, reports = convert([name, write("good.txt", story(1))])
    assert {session["source"] for session in sessions} == {"good.txt"}
    assert any(report.name.startswith(name) and report.warning() for report in reports.values())


def test_a_huge_file_is_refused_unread():
    with Path("huge.txt").open("wb") as file:
        file.truncate(archives.MAX_SIZE + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        convert("huge.txt")


def test_xml_cannot_read_other_files():
    secret = Path(write("secret", "The password is swordfish.")).resolve()
    doctype = f'<!DOCTYPE d [<!ENTITY leak SYSTEM "{secret.as_uri()}">]>'
    chapters = [["A long day at sea. &leak;"]]
    files = [write("a.docx", docx(chapters, doctype)), write("a.xhtml", doctype + xhtml(html_chapter(chapters[0])))]
    sessions, _ = convert(files, keep_duplicates=True)
    assert len(sessions) == 2
    assert "swordfish" not in str(sessions)


def test_an_archive_writes_nothing_and_its_names_stay_text():
    sessions, _ = convert(write("in/a.zip", zipped({"../out.txt": story(1), "/abs\x1b[31m.txt": story(2)})))
    assert [path.name for path in Path().rglob("*.*")] == ["a.zip"]
    assert {session["source"] for session in sessions} == {"a.zip/../out.txt", "a.zip/abs\\x1b[31m.txt"}


def test_odd_entries_in_a_folder_are_reported():
    write("books/a.txt", story(1))
    write("books/.git/HEAD", "ref")
    Path("books/loop").symlink_to(".")
    Path("books/broken.txt").symlink_to("gone")
    os.mkfifo("books/pipe.txt")
    _, reports = convert("books")
    assert {name: report.skipped for name, report in reports.items()} == {
        ".git": "hidden",
        "a.txt": "",
        "broken.txt": "not a regular file",
        "pipe.txt": "not a regular file",
    }


SAMPLES = {
    "a.txt": plain().encode(),
    "a.md": plain().encode(),
    "a.html": xhtml(html_chapter(ENGLISH[0])).encode(),
    "a.epub": epub(),
    "a.docx": docx(),
    "a.zip": zipped({"a.txt": plain()}),
    "a.jsonl": jsonl([{"messages": [{"role": "user", "content": "Hi"}] * 2, "text": "A day."}] * 2).encode(),
    "a.csv": b"conv_id,speaker,text\n1,Ann,Hi\n1,Bob,Hello\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_gives_sessions_or_a_clear_error(name):
    dice = random.Random(0)
    for _ in range(40):
        data = bytearray(SAMPLES[name])
        for _ in range(3):
            data[dice.randrange(len(data))] = dice.choice(b'\0\xff"<[{,\n 1')
        for style in ("narration", "dialogue"):
            with suppress(InputError):
                assert all(session["turns"] for session in convert(write(name, bytes(data)), style=style)[0])
