"""How many plot questions a model answers from memory, with plain BM25's top three passages, and with our lookup.

    python benchmarks/lookup.py answers lookup_questions/test.csv BOOK... [--model NAME] [--replies FILE]
    python benchmarks/lookup.py everyday BOOK...
    python benchmarks/lookup.py speed lookup_questions/test.csv BOOK...

Without --model, `answers` only counts the questions whose passages hold an accepted answer, which is what to tune on.
"""

import argparse
import copy
import time
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import bm25s
import numpy as np
import torch

from plato_fiction.evaluation import read_quiz
from plato_fiction.evaluation.book_quiz import Answer, answer_quiz
from plato_fiction.evaluation.texts import TEXTS, lines
from plato_fiction.inference import Chatbot, Library, Passage
from plato_fiction.support.files import write_rows
from plato_fiction.text.words import has_japanese, join_text


class PlainBM25:
    """bm25s as it comes, over passages of about 100 words: each is two of ours. Japanese is cut into bigrams."""

    def __init__(self, library: Library) -> None:
        self.passages = []
        for (book, chapter), group in groupby(library.passages(), lambda passage: (passage.book, passage.chapter)):
            texts = [passage.text for passage in group]
            self.passages += [Passage(book, chapter, join_text(texts[at : at + 2])) for at in range(0, len(texts), 2)]
        self.bm25 = bm25s.BM25()
        self.bm25.index(self.tokenize([passage.text for passage in self.passages]), show_progress=False)

    def tokenize(self, texts: list[str]):
        spaced = [
            " ".join(map(str.__add__, text, text[1:], strict=False)) if has_japanese(text) else text for text in texts
        ]
        return bm25s.tokenize(spaced, show_progress=False)

    def look_up(self, messages: Sequence[dict], persona: str = "") -> list[Passage]:
        [best] = self.bm25.retrieve(self.tokenize([messages[-1]["content"]]), k=3, show_progress=False).documents
        return [self.passages[at] for at in best]


def asked(text: str) -> list[dict]:
    return [{"role": "user", "content": text}]


def answers(args: argparse.Namespace) -> None:
    quiz, library = read_quiz(args.quiz), Library.from_books(args.books)
    bot = args.model and Chatbot.from_pretrained(args.model)
    rows = []
    for name, finder in {"lookup": library, "plain BM25": PlainBM25(library), "from memory": None}.items():
        if bot:
            arm = copy.copy(bot)
            arm.library = finder
            given = answer_quiz(arm, quiz, max_new_tokens=32)
        else:
            given = [Answer(*item, "", finder.look_up(asked(item[0])) if finder else []) for item in quiz]
        right = f", {sum(answer.right for answer in given)} right" if bot else ""
        held, looked = sum(answer.in_sources for answer in given), sum(bool(answer.sources) for answer in given)
        print(f"{name}: of {len(quiz)}, {looked} got passages, {held} held the answer{right}", flush=True)
        rows += [{"arm": name, "right": answer.right, **asdict(answer)} for answer in given]
        if args.replies:
            write_rows(args.replies, rows)


def everyday(args: argparse.Namespace) -> None:
    library = Library.from_books(args.books)
    quiz = [question for question, _ in read_quiz(TEXTS / args.language / "quiz.tsv")]
    for name, messages in {"everyday prompts": lines(args.language, "prompts"), "general questions": quiz}.items():
        wrong = [message for message in messages if library.look_up(asked(message), args.persona)]
        print(f"{name}: {len(wrong)} of {len(messages)} got passages {wrong}")


def speed(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    library = Library.from_books(args.books)
    print(f"opened in {time.perf_counter() - start:.1f} s")
    library.load_rerankers()
    seconds = []
    for question, _ in read_quiz(args.quiz):
        start = time.perf_counter()
        library.look_up(asked(question))
        seconds.append(time.perf_counter() - start)
    median, slow, slowest = np.percentile(seconds, [50, 95, 100])
    print(f"{torch.get_num_threads()} threads: median {median:.3f} s, 95% {slow:.3f} s, slowest {slowest:.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for run in (answers, everyday, speed):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        if run is everyday:
            command.add_argument("--language", choices=["en", "ja"], default="en")
            command.add_argument("--persona", default="")
        else:
            command.add_argument("quiz", type=Path)
        command.add_argument("books", nargs="+")
        if run is answers:
            command.add_argument("--model")
            command.add_argument("--replies", type=Path)
    args = parser.parse_args()
    args.run(args)
