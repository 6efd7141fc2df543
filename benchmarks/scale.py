"""Time every command and stage on one book, on a usual shelf, and on ten such shelves.

    python benchmarks/scale.py --fiction romance/ --dialogue dialogues_train.txt --topic "love and marriage"

Books of 600 kB are dealt from the given ones, a scene at a time, and conversations from the given turns, so that a
large corpus is not just duplicates. Each row is a fresh process with no sessions or lessons cached; models are.
A command's time includes Python's start. The stages of the last row share one process.
"""

import argparse
import csv
import html
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from huggingface_hub import constants

BOOK_BYTES, SCENE, CONVERSATIONS_A_BOOK = 600_000, 20, 1400
BOOK_FORMATS, TABLE_FORMATS = ("txt", "md", "html", "epub", "docx"), ("zip", "jsonl", "csv", "parquet")
BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
STAGE = "finished: "
Chapters = list[list[str]]


def deal_book(paragraphs: list[str], dice: random.Random) -> Chapters:
    chapters, size = [], 0
    while size < BOOK_BYTES:
        starts = [dice.randrange(len(paragraphs)) for _ in range(5)]
        chapters.append([paragraph for start in starts for paragraph in paragraphs[start : start + SCENE]])
        size += len("".join(chapters[-1]).encode())
    return chapters


def lay_out(chapters: Chapters, heading: str, paragraph: str, escape: Callable[[str], str] = str) -> list[str]:
    return [
        heading.format(f"CHAPTER {number}") + "".join(paragraph.format(escape(text)) for text in chapter)
        for number, chapter in enumerate(chapters, 1)
    ]


def write_zip(path: Path, members: dict[str, str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def write_book(folder: Path, name: str, chapters: Chapters) -> str:
    """Save a book in each format, and return its plain text."""
    pages = lay_out(chapters, "<h2>{}</h2>", "<p>{}</p>\n", html.escape)
    texts = {
        "txt": "".join(lay_out(chapters, "{}\n\n", "{}\n\n")),
        "md": "".join(lay_out(chapters, "# {}\n\n", "{}\n\n")),
        "html": f"<html><body>{''.join(pages)}</body></html>",
    }
    for suffix, text in texts.items():
        (folder / suffix / f"{name}.{suffix}").write_text(text, encoding="utf-8")
    items = "".join(f'<item id="c{at}" href="{at}.html"/>' for at in range(len(pages)))
    spine = "".join(f'<itemref idref="c{at}"/>' for at in range(len(pages)))
    index = {
        "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
        "book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    write_zip(folder / "epub" / f"{name}.epub", index | {f"{at}.html": page for at, page in enumerate(pages)})
    run = "<w:p><w:r><w:t>{}</w:t></w:r></w:p>"
    body = f'<w:document xmlns:w="urn:word">{"".join(lay_out(chapters, run, run, html.escape))}</w:document>'
    write_zip(folder / "docx" / f"{name}.docx", {"word/document.xml": body})
    return texts["txt"]


def write_corpus(folder: Path, books: int, paragraphs: list[str], turns: list[str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from plato_fiction.support.files import write_rows

    dice = random.Random(0)
    for suffix in (*BOOK_FORMATS, *TABLE_FORMATS):
        (folder / suffix).mkdir(parents=True)
    texts = [write_book(folder, str(number), deal_book(paragraphs, dice)) for number in range(books)]
    write_zip(folder / "zip/books.zip", {f"{number}.txt": text for number, text in enumerate(texts)})
    write_rows(folder / "jsonl/books.jsonl", ({"text": text} for text in texts))
    pq.write_table(pa.table({"text": texts}), folder / "parquet/books.parquet")
    with (folder / "csv/books.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
    chats = ({"dialog": dice.choices(turns, k=8)} for _ in range(books * CONVERSATIONS_A_BOOK))
    write_rows(folder / "chats.jsonl", chats)
    contexts = dice.sample([turn for turn in turns if "\n" not in turn], 12 * books)
    (folder / "contexts.txt").write_text("\n".join(contexts), encoding="utf-8")


def stages() -> Iterator[str]:
    """Work through the Python functions in the current folder, naming each stage as it ends."""
    from datasets import load_dataset
    from transformers import TrainingArguments

    from plato_fiction import Chatbot, PlatoKTrainer, load_model, load_sessions
    from plato_fiction.data import load_cast
    from plato_fiction.evaluation import Books
    from plato_fiction.hub import export
    from plato_fiction.inference import Library

    yield "imports"
    sessions = load_dataset("plato_fiction", data_files="txt", split="train")
    yield "load_dataset"
    load_sessions("txt")
    yield "load_dataset, cached"
    sum(1 for _ in load_dataset("plato_fiction", data_files="txt", split="train", streaming=True))
    yield "load_dataset, streamed"
    model, tokenizer = load_model(BASE)
    yield "load_model, converting"
    args = TrainingArguments("saved", use_cpu=True)
    trainer = PlatoKTrainer(model, args, train_dataset=sessions, processing_class=tokenizer)
    yield "tokenising and packing"
    trainer.save_model()
    yield "save_model"
    bot = Chatbot.from_pretrained("saved")
    yield "Chatbot.from_pretrained"
    bot.reply(sessions[0]["turns"][0]["text"], seed=0)
    yield "first reply"
    books = Books.load(["txt"])
    books.voice(reply := sessions[0]["turns"][0]["text"]), books.copies(reply)
    yield "Books, for voice and copying"
    library = Library.from_books("md")  # `chat --books` has left an index of the others.
    yield "Library.from_books"
    library.load_rerankers()
    yield "loading the reranker"
    library.search(reply)
    yield "Library.search"
    load_cast("txt")
    yield "load_cast"
    export("saved", "saved.gguf")
    yield "export"


def commands(topic: str) -> dict[str, list[str]]:
    def convert(path: str, *options: str) -> list[str]:
        return ["convert", path, *options, "--out", "sessions.jsonl", "--overwrite"]

    train = [
        "train",
        "--base",
        BASE,
        "--fiction",
        "txt",
        "--dialogue",
        "chats.jsonl",
        "--max-steps",
        "1",
        "--teacher=none",
    ]
    return {
        "--help": ["--help"],
        **{f"convert {suffix}": convert(suffix) for suffix in (*BOOK_FORMATS, *TABLE_FORMATS)},
        "convert --keep-duplicates": convert("txt", "--keep-duplicates"),
        "convert --num-proc 1": convert("txt", "--num-proc", "1"),
        "convert --style speech": convert("txt", "--style", "speech"),
        "convert --style dialogue": convert("chats.jsonl", "--style", "dialogue"),
        "convert --topic": convert("txt", "--topic", topic),
        "inspect": ["inspect", "txt"],
        "cast": ["cast", "txt"],
        "synthesize, 8 replies": ["synthesize", "txt", "--topic", topic, "--count", "8", "--out", "lessons.jsonl"],
        "init --preset": ["init", "--preset", "plato-k-tiny", "--corpus", "txt", "--out", "new"],
        "train, one step": [*train, "--no-compare", "--out", "out"],
        "chat, one reply": ["chat", "out", "--seed", "0"],
        "chat --books, one reply": ["chat", "out", "--books", "txt", "--seed", "0"],
        "export": ["export", "out", "--out", "model.gguf"],
        "evaluate": [
            "evaluate",
            "out",
            "--topic",
            topic,
            "--contexts",
            "contexts.txt",
            "--sense-judge=none",
            "--out",
            "report",
        ],
    }


def run(words: list[str], folder: Path) -> tuple[str, dict[str, float]]:
    """The time and peak memory of a Python process, and the seconds of each stage that it announces."""
    with tempfile.TemporaryDirectory() as cache:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        kept = {name: getattr(constants, name) for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE")}
        environment, printed, timed = os.environ | kept | {"HF_HOME": cache}, [], {}
        start = last = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-u", *words], cwd=folder, env=environment, **pipes)
        with process.stdin:
            print("What do you think about all day?", file=process.stdin)
        for line in process.stdout:
            printed.append(line)
            if line.startswith((STAGE, "fiction: ")):  # train prints its mix when it is ready.
                name = line.removeprefix(STAGE).strip() if STAGE in line else "of which, until it is ready"
                timed[name], last = time.perf_counter() - last, time.perf_counter()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit("".join(printed))
    return f"{seconds:.1f} s, {usage.ru_maxrss >> (20 if sys.platform == 'darwin' else 10):,} MB", timed


def prepare(args: argparse.Namespace) -> None:
    from plato_fiction import load_sessions
    from plato_fiction.data.books import read_book

    books = (read_book(path.read_bytes(), ".txt") for path in sorted(args.fiction.rglob("*.txt")))
    paragraphs = [paragraph for book in books for chapter in book.chapters for paragraph in chapter]
    turns = [turn["text"] for turns in load_sessions(args.dialogue, "dialogue")["turns"] for turn in turns]
    for count in args.books:
        write_corpus(args.prepare / str(count), count, paragraphs, turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fiction", type=Path, required=True, help="a folder of .txt books")
    parser.add_argument("--dialogue", type=Path, required=True)
    parser.add_argument("--topic", required=True)
    parser.add_argument("--books", type=int, nargs="+", default=[1, 8, 80], help="the sizes to try")
    parser.add_argument("--only", default="", help="a pattern for the commands to run; the stages are `python`")
    parser.add_argument("--prepare", type=Path, help="only write the corpora, in this folder")
    args = parser.parse_args()
    if args.prepare:
        return prepare(args)
    jobs = {name: ["-m", "plato_fiction", *words] for name, words in commands(args.topic).items()}
    jobs["python"] = [str(Path(__file__).resolve()), "--stages"]
    with tempfile.TemporaryDirectory() as scratch:
        run([__file__, *sys.argv[1:], "--prepare", scratch], Path())  # A child's peak memory starts at its parent's.
        print("| books |", " | ".join(map(str, args.books)), "|")
        for name in filter(re.compile(args.only).search, jobs):
            totals, timed = zip(*(run(jobs[name], Path(scratch, str(count))) for count in args.books), strict=True)
            print(f"| {name} |", " | ".join(totals), "|", flush=True)
            for stage in timed[0]:
                print(f"| {stage} |", " | ".join(f"{each[stage]:.1f} s" for each in timed), "|", flush=True)
    return None


if __name__ == "__main__":
    if sys.argv[1:] == ["--stages"]:
        for stage in stages():
            print(f"\n{STAGE}{stage}")
    else:
        main()
