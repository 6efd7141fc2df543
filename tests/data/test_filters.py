import pytest
from shelf import JAPANESE, convert, docx, epub, html_chapter, jsonl, plain, story, write, xhtml

from plato_fiction import InputError
from plato_fiction.data.selection.tags import check_tags


def sources(sessions):
    return list(dict.fromkeys(session["source"] for session in sessions))


def test_another_edition_is_dropped_and_another_book_is_not():
    book = story(1, 200).split("\n\n")
    edition = [
        text.replace("ferry", "ferryboat") if at % 10 == 0 else text.upper()[:-1] + "!" for at, text in enumerate(book)
    ]
    files = [write("a.txt", "\n\n".join(book)), write("b.epub", epub([edition])), write("c.txt", story(2, 200))]
    sessions, reports = convert(files)
    assert sources(sessions) == ["a.txt", "c.txt"]
    assert reports["b.epub"].skipped == "a duplicate of a.txt"
    assert sources(convert(files, keep_duplicates=True)[0]) == files


def test_an_omnibus_keeps_what_is_new():
    files = [write("one.txt", story(1, 80)), write("both.txt", plain([[story(1, 80)], [story(2, 80)]]))]
    _, reports = convert(files)
    assert (reports["both.txt"].sessions, reports["both.txt"].dropped) == (10, {"duplicate": 10})


def test_repeated_conversations_are_dropped_across_files():
    first = write("a.jsonl", jsonl([{"dialog": ["Hi there.", "Hello!"]}, {"dialog": ["はい。", "いいえ。"]}]))
    second = write(
        "b.jsonl", jsonl({"dialog": d} for d in [["hi there", "hello"], ["はい", "いいえ"], ["Hi", "there hello"]])
    )
    assert [s["id"] for s in convert([first, second], style="dialogue")[0]] == [
        "a.jsonl#1.0",
        "a.jsonl#2.0",
        "b.jsonl#3.0",
    ]


def test_listed_words_drop_their_sessions():
    texts = ["The CAT's bowl.", "A catalogue.", "An old  salt!", "Old and salt.", "黒猫がいた。", "犬がいた。"]
    corpus = write("a.jsonl", jsonl({"dialog": [text, "Yes."]} for text in texts))
    words = write("words.txt", "\ufeff# yes\r\ncat\r\n\r\nold salt \r\n猫\r\n")
    sessions, reports = convert(corpus, style="dialogue", exclude=words)
    assert [session["turns"][0]["text"] for session in sessions] == texts[1::2]
    assert reports["a.jsonl"].dropped == {"with excluded words": 3}


@pytest.mark.parametrize(
    "line", ["damn  # mild oath", "damn# mild, oath", "くそ　＃ oath", "blast; damn", "くそ，畜生"]
)
def test_a_comment_or_a_second_word_does_not_hide_the_first(line):
    corpus = write("a.jsonl", jsonl({"dialog": [text, "Yes."]} for text in ["Damn. くそ。", "A mild oath."]))
    [session], _ = convert(corpus, style="dialogue", exclude=write("words.txt", line))
    assert session["turns"][0]["text"] == "A mild oath."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.epub", epub(metadata="<dc:subject>Underage Sex</dc:subject>")),
        ("a.docx", docx(**{"docProps/core.xml": "<core><keywords>underage</keywords></core>"})),
        ("a.txt", "Rating: Mature\nArchive Warning: Underage\n\n" + plain()),
        ("a.txt", "Archive Warnings:\n  No Archive Warnings Apply,\n  Underage\n\n" + plain()),
        ("a.txt", "タグ：R-18, 未成年\n\n" + plain(JAPANESE)),
        ("a.md", "---\ntags:\n  - boats\n  - underage\n---\n" + plain()),
        ("a.html", xhtml('<dl class="tags"><dt>Warning:</dt><dd><a>Underage</a></dd></dl>' + html_chapter([story(1)]))),
        ("a.html", xhtml(html_chapter([story(1)]), head='<meta name="keywords" content="underage"/>')),
        ("a.jsonl", jsonl([{"text": story(1), "Tags": ["boats", "underage"]}])),
        ("a.jsonl", jsonl([{"text": story(1), "metadata": {"Archive Warning": "Underage"}}])),
        ("a.csv", "text,warnings\nThe boat came in.,Underage\n"),
    ],
)
def test_a_work_tagged_as_sexual_content_with_minors_is_skipped(name, content):
    sessions, reports = convert([write(name, content), write("fine.txt", story(9))], keep_duplicates=True)
    assert sources(sessions) == ["fine.txt"]
    assert "sexual content involving minors" in reports[name].warning()


def test_the_rule_holds_for_conversations():
    with pytest.raises(InputError, match="involving minors"):
        convert(write("a.jsonl", jsonl([{"dialog": ["Hi.", "Hello."], "tags": "underage"}])), style="dialogue")


@pytest.mark.parametrize(
    "tags",
    [
        ["Underage Drinking"],
        ["Children's stories", "Sea stories"],
        ["Explicit", "Minor Character Death"],
        ["Explicit", "Minors DNI", "no underage"],
        ["Sex role -- Fiction", "Children -- Fiction"],
        ["高校生", "青春", "カロリー", "フロリダ", "ピエロ"],
    ],
)
def test_other_tags_pass(tags):
    assert check_tags(tags) is None


def test_the_story_itself_is_not_judged():
    assert convert(write("a.txt", "He was underage, so the navy sent him home.\n\n" + story(1)))[0]
