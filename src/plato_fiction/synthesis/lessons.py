"""The whole job of `synthesize`: books in, conversations out."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from datasets import Dataset
from tqdm.auto import tqdm

from ..data import load_sessions
from ..data.files.finding import Paths
from ..errors import InputError, check_count
from ..sessions import Session
from .conversations import Writer
from .notebook import Notebook
from .prompts import wording
from .shelf import PASSAGE_WORDS, Passage, Shelf
from .teachers import LocalTeacher, ServerTeacher, Teacher, default_teacher

COUNT = 150
#: About a third of the passages come to nothing. A small run still draws from this many, for variety.
FEWEST_PASSAGES = 360


@dataclass(frozen=True)
class Lessons:
    sessions: list[Session]
    teacher: str
    #: How much of the teacher's writing was left out, by cause.
    dropped: Counter[str]

    def __str__(self) -> str:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.dropped.most_common())
        return f"{self.teacher} wrote {len(self.sessions):,} conversations. Left out: {causes or 'nothing'}."


def synthesize(
    books: Paths,
    *,
    topic: str | None = None,
    teacher: str | None = None,
    teacher_url: str | None = None,
    count: int = COUNT,
    seed: int = 0,
    **options: Any,
) -> Lessons:
    """Have a teacher write conversations from books: a modern message, and a reply in their voice, for each passage.

    What the teacher writes is cached as it comes, so a second run, or one after a kill, repeats none of it.

    Args:
        teacher: A chat model's folder or Hub name or, with `teacher_url`, its name on that server.
        teacher_url: An OpenAI-compatible server. Without one, no word of the books leaves this machine.
        count: Passages to write from. Some share a conversation, so there are about a tenth fewer of those.
        **options: How the books are read, as in `load_sessions`.
    """
    check_count("count", count)
    shelf = _read(books, options)
    begin_with = wording(shelf.language)["begin_with"]
    model: Teacher = (
        ServerTeacher(teacher_url, teacher, begin_with)
        if teacher_url
        else LocalTeacher(teacher or default_teacher(shelf.language))
    )
    wanted = max(FEWEST_PASSAGES, count * 3 // 2)
    question = ["passages", shelf.digest(), topic, wanted]
    found = Notebook().remember(question, lambda: list(map(asdict, shelf.passages(topic, wanted))))
    writer = Writer(model, shelf, topic, count=count, seed=seed)
    with tqdm(total=count, desc=f"Writing with {model.name}", unit="passage", disable=None, smoothing=0.7) as bar:
        sessions = writer.write([Passage(**passage) for passage in found], lambda done: bar.update(done - bar.n))
    lessons = Lessons(sessions, model.name, writer.filters.dropped)
    if not sessions:
        raise InputError(f"{lessons} Try another teacher.")
    return lessons


def read_prose(books: Paths, **options: Any) -> Dataset:
    options["min_words"] = PASSAGE_WORDS[0]
    return load_sessions(books, "narration", **options)


def _read(books: Paths, options: dict[str, Any]) -> Shelf:
    sessions = read_prose(books, **options).to_list()
    with suppress(InputError):  # Books with no speech still have a voice.
        sessions += load_sessions(books, "speech", **options).to_list()
    return Shelf(sessions)
