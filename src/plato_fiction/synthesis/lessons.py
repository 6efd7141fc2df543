"""The whole job of `synthesize`: books in, conversations out."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from datasets import Dataset
from tqdm.auto import tqdm

from ..data import load_sessions
from ..data.files.finding import Paths
from ..data.pipeline import processes_for
from ..data.selection.exclusion import WordList
from ..data.selection.slurs import holds_slur
from ..errors import InputError, check_count
from ..inference import Library
from ..runs.personas import read_persona
from ..sessions import Session, Style
from .character import draft_persona, write_character
from .conversations import EVERYDAY, Writer
from .desk import Desk
from .filters import Filters
from .notebook import Notebook
from .prompts import Prompts
from .shelf import PASSAGE_WORDS, Passage, Shelf
from .teachers import open_teacher

COUNT = 240
#: Each message takes the nearest of at least this many passages.
FEWEST_PASSAGES = 600


@dataclass(frozen=True)
class Lessons:
    sessions: list[Session]
    teacher: str
    #: The system prompt to train them under.
    persona: str
    #: How much of the teacher's writing was left out, by cause.
    dropped: Counter[str]

    @property
    def has_small_talk(self) -> bool:
        return any(session["source"] == EVERYDAY for session in self.sessions)

    def __str__(self) -> str:
        causes = ", ".join(f"{cause} ({count:,})" for cause, count in self.dropped.most_common())
        return f"{self.teacher} wrote {len(self.sessions):,} conversations. Left out: {causes or 'nothing'}."


def synthesize(
    books: Paths,
    *,
    topic: str | None = None,
    character: str | None = None,
    persona: str | None = None,
    teacher: str | None = None,
    teacher_url: str | None = None,
    count: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Lessons:
    """Have a teacher write conversations from books: modern messages, and replies that draw on passages.

    What the teacher writes is cached as it comes, so a second run, or one after a kill, repeats none of it.

    Args:
        character: Whose voice the replies are in. They also get introductions, small talk and questions on the plot.
        persona: Who replies, as a system prompt or a character card's file. For a character the teacher drafts one.
        teacher: A chat model's folder or Hub name or, with `teacher_url`, its name on that server.
        teacher_url: An OpenAI-compatible server. Without one, no word of the books leaves this machine.
        count: The most replies on the topic: 240, or half that for a character. Some share a conversation.
        **options: How the books are read, as in `load_sessions`.
    """
    check_count("count", count := default_count(character) if count is None else count)
    persona = persona and read_persona(persona)
    shelf = read_shelf(books, character, **options)
    model = open_teacher(teacher, teacher_url, shelf.language)
    passages, subjects = _choose(shelf, topic, max(FEWEST_PASSAGES, 2 * count))
    desk = Desk(model, shelf, passages, Prompts(shelf.language, topic, persona), Filters(shelf, count), seed)
    with tqdm(total=count, desc=f"Writing with {model.name}", unit="reply", disable=None, smoothing=0.7) as bar:
        if name := shelf.character:
            library = Library.from_books(books, encoding=options.get("encoding"))
            persona = desk.prompts.persona = persona or draft_persona(desk, library, name)
        desk.filters.allow_names(persona or "")
        sessions = Writer(desk, subjects, topic).write(count, _in_lines(count) if bar.disable else bar.update)
        if name:
            bar.set_description(f"Writing small talk and answers on the plot with {model.name}")
            sessions += write_character(desk, library, name, count)
    sessions = _allowed(sessions, options, desk.filters.dropped)
    lessons = Lessons(sessions, model.name, desk.prompts.persona, desk.filters.dropped)
    for session in sessions:
        session["metadata"]["persona"] = lessons.persona
    if not sessions:
        raise InputError(f"{lessons} Try another teacher.")
    return lessons


def _in_lines(count: int) -> Callable[[int], None]:
    """Progress for a log file, which would otherwise be silent for half an hour."""
    began, written = time.monotonic(), 0

    def say(more: int) -> None:
        nonlocal written
        written, spent = written + more, tqdm.format_interval(time.monotonic() - began)
        print(f"The teacher has written {written:,} of {count:,} replies after {spent}.", file=sys.stderr)

    return say


def _allowed(sessions: list[Session], options: dict[str, Any], dropped: Counter[str]) -> list[Session]:
    """The teacher's own words, and the passages that lookup finds, have not been through the reader's filters."""
    excluded = WordList(options["exclude"]) if options.get("exclude") else None
    kept = []
    for session in sessions:
        if excluded and excluded.found_in(session):
            dropped["conversations with excluded words"] += 1
        elif not options.get("keep_slurs") and any(holds_slur(turn["text"]) for turn in session["turns"]):
            dropped["conversations with a slur"] += 1
        else:
            kept.append(session)
    return kept


def read_lessons(path: str) -> Lessons:
    """What `synthesize` wrote to a file, as the user has left it."""
    sessions = load_sessions(path, "dialogue").to_list()
    notes = next((each["metadata"] for each in sessions if (each.get("metadata") or {}).get("teacher")), None)
    if not notes:
        raise InputError(f"{path} does not say that a teacher wrote it. Give other conversations with --dialogue.")
    return Lessons(sessions, notes["teacher"], notes.get("persona") or "", Counter())


def default_count(character: str | None) -> int:
    return COUNT // 2 if character else COUNT


def _read(books: Paths, style: Style, **options: Any) -> Dataset:
    options.setdefault("num_proc", processes_for(books))
    return load_sessions(books, style, **options)


def read_prose(books: Paths, **options: Any) -> Dataset:
    options["min_words"] = PASSAGE_WORDS[0]
    return _read(books, "narration", **options)


def read_shelf(books: Paths, character: str | None = None, **options: Any) -> Shelf:
    sessions = read_prose(books, **options).to_list()
    with suppress(*() if character else [InputError]):  # Books with no speech still have a voice.
        sessions += _read(books, "speech", character=character, **options).to_list()
    return Shelf(sessions)


def _choose(shelf: Shelf, topic: str | None, count: int) -> tuple[list[Passage], list[str]]:
    def choose() -> tuple[list[dict[str, Any]], list[str]]:
        passages = shelf.passages(topic, count)
        return list(map(asdict, passages)), shelf.subjects(passages, topic)

    passages, subjects = Notebook().remember(["passages", shelf.digest(), topic, count], choose)
    return [Passage(**passage) for passage in passages], subjects
