"""Turning one document into sessions. This is the part that runs in parallel."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from ...errors import InputError
from ...sessions import SYSTEM, Session, Style, Utterances, make_turns, session_id, split_prompt
from ...text.sentences import split_long
from ...text.words import detect_language
from ..books import Book, read_book, read_story, strip_invisible
from ..dialogue import untokenize
from ..files.decoding import with_newlines
from ..narration import NARRATOR, narrate
from ..options import Options
from ..selection.duplicates import Sketch, session_key, sketch_book
from ..selection.slurs import without_slurs
from ..speech import Person, mine_speech
from .kinds import BookFile, Conversation, Document, Folded, Skipped, Stored, Story

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(kw_only=True)
class Result:
    file: str
    row: int | None
    encoding: str
    #: Characters of text in the document, before anything was removed.
    size: int = 0
    language: str = ""
    sessions: list[Session] = field(default_factory=list)
    #: Who is behind each `speaker`, in a book of speech.
    people: dict[str, Person] = field(default_factory=dict)
    #: What duplicates are known by: a key for each session, and a sketch of a book.
    keys: list[int] = field(default_factory=list)
    sketch: Sketch | None = None
    skipped: str = ""
    folded: bool = False
    private: bool = False
    turns_with_slurs: int = 0

    @property
    def source(self) -> str:
        """The name of a book."""
        return self.file if self.row is None else f"{self.file}:{self.row}"


def convert_documents(documents: list[Document], options: Options) -> list[Result]:
    results = []
    for document in documents:
        result = Result(file=document.file, row=document.row, encoding=document.encoding, size=document.size)
        try:
            _convert(document, result, options)
        except InputError as error:
            result.skipped = str(error)
        if not options.keep_slurs:
            cut = [without_slurs(session) for session in result.sessions]
            result.sessions = [session for sessions, _ in cut for session in sessions]
            result.turns_with_slurs = sum(count for _, count in cut)
        if not options.keep_duplicates:
            result.keys = [session_key(session) for session in result.sessions]
        results.append(result)
    return results


def _convert(document: Document, result: Result, options: Options) -> None:
    match document:
        case Skipped():
            result.skipped = document.reason
        case Folded():
            result.folded = True
        case Stored():
            if _NOT_TEXT.search(json.dumps(document.session, ensure_ascii=False)):
                raise InputError("holds half of a surrogate pair, which is not text")
            result.language, result.sessions = document.session["language"], [document.session]
        case Conversation():
            result.private = document.private
            _convert_conversation(document, result, options)
        case Story():
            _convert_book(read_story(with_newlines(_NOT_TEXT.sub("", document.text))), result, options)
        case BookFile():
            _convert_book(read_book(document.data, document.suffix, options.encoding), result, options)


def _convert_conversation(document: Conversation, result: Result, options: Options) -> None:
    texts = untokenize([tidy(text) for _, text in document.utterances])
    speakers = [_NOT_TEXT.sub("", speaker) for speaker, _ in document.utterances]
    utterances = [(speaker, text) for speaker, text in zip(speakers, texts, strict=True) if text]
    if sum(speaker != SYSTEM for speaker, _ in utterances) < 2:
        raise InputError("fewer than two turns")
    result.language, result.size = detect_language(" ".join(texts)), sum(map(len, texts))
    prompt, said = split_prompt(utterances)
    if options.max_words:
        said = _capped(said, options.max_words)
    part = document.row or 0
    _add_sessions(
        result, document.file, ((part, prompt + run) for run in _runs(said, options.turn_limit)), options.style
    )


def tidy(text: str) -> str:
    """An utterance without the invisible characters and no-break spaces that pasting leaves."""
    if text.isprintable():
        return text.strip()
    return with_newlines(strip_invisible(_NOT_TEXT.sub("", text))).replace("\xa0", " ").strip()


def _convert_book(book: Book, result: Result, options: Options) -> None:
    result.encoding, result.language, result.size = book.encoding or result.encoding, book.language, book.size
    talks = _speech(book, result, options) if options.style == "speech" else _narration(book, options)
    runs = ((chapter + 1, run) for chapter, talk in talks for run in _runs(talk, options.turn_limit))
    _add_sessions(result, result.source, runs, options.style)
    if not result.sessions:
        raise InputError("no conversation was found in it" if options.style == "speech" else "no story text")
    if not options.keep_duplicates:
        result.sketch = sketch_book(book.chapters)


def _narration(book: Book, options: Options) -> Iterator[tuple[int, Utterances]]:
    for number, chapter in enumerate(book.chapters):
        texts = narrate(chapter, book.language, min_words=options.min_words, max_words=options.word_limit)
        yield number, [(NARRATOR, text) for text in texts]


def _speech(book: Book, result: Result, options: Options) -> Iterator[tuple[int, Utterances]]:
    speech = mine_speech(book.chapters, "ja" if book.language == "ja" else "en", options.word_limit)
    result.people = speech.people
    for number, talk in speech:
        yield number, _capped(talk, options.word_limit)


def _capped(utterances: Utterances, max_words: int) -> Utterances:
    return [(speaker, piece) for speaker, text in utterances for piece in split_long(text, max_words)]


def _runs(utterances: Utterances, max_turns: int | None) -> Iterator[Utterances]:
    """Cut into runs of `max_turns`. A lone last turn would answer nothing, so the run before it gives one up."""
    start = 0
    while left := len(utterances) - start:
        size = min(left, max_turns or left)
        if left - size == 1 and size > 2:
            size -= 1
        yield utterances[start : start + size]
        start += size


def _add_sessions(result: Result, source: str, runs: Iterable[tuple[int, Utterances]], style: Style) -> None:
    for part, group in groupby(runs, key=itemgetter(0)):
        for index, (_, run) in enumerate(group):
            name, turns = session_id(source, part, index), make_turns(run)
            result.sessions.append(Session(id=name, source=source, style=style, language=result.language, turns=turns))
