"""The one path from inputs to sessions, behind `load_dataset`, `convert` and `train`."""

import logging
import multiprocessing
import os
import pickle
import signal
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import InputError, check_count
from ..sessions import Session, Style
from .cast import Character, as_assistant, count_cast, find_character
from .documents.folding import fold_rows
from .documents.from_files import holds_metadata, read_input
from .documents.kinds import Document
from .documents.to_sessions import Result, convert_documents
from .files.finding import Input, Paths, find_inputs
from .options import Options
from .output.summary import FileReport, explain_nothing
from .selection.duplicates import Seen
from .selection.exclusion import WordList
from .speech import Person

logger = logging.getLogger(__name__)

_BATCH_SIZE = 1 << 18
#: Files of fewer bytes in all are read in a few seconds.
_WORTH_PROCESSES = 8e6
#: A stream must start before its end has been read, so its conversations are folded this many rows at a time.
_STREAMED_ROWS = 50_000

#: Sessions, each with the name of its file.
_Filed = Iterator[tuple[str, Session]]


def load_cast(paths: Paths, style: Style = "speech", *, num_proc: int | None = None, **options: Any) -> list[Character]:
    """Who speaks in books, plays or named dialogue, the most talkative first. The arguments are `load_sessions`'s."""
    conversion = Conversion(find_inputs(paths), Options.from_keywords(style=style, **options), num_proc=num_proc)
    cast = count_cast(conversion, conversion.people)
    log_warnings(conversion.reports.values())
    return cast


def most_processes() -> int:
    """One process filters all that the others convert, and it keeps up with about four."""
    return min(os.process_cpu_count() or 1, 4)


def processes_for(paths: Paths) -> int:
    """How many to convert with when the caller has not said. Only forked ones are safe without a main guard."""
    files = (Path(given.location) for given in find_inputs(paths) if not given.is_remote)
    is_large = sum(file.stat().st_size for file in files if file.is_file()) > _WORTH_PROCESSES
    return most_processes() if is_large and sys.platform == "linux" else 1


def log_warnings(reports: Iterable[FileReport]) -> None:
    for warning in filter(None, map(FileReport.warning, reports)):
        logger.warning("%s", warning)


def gives_metadata(inputs: list[Input], options: Options, *, streaming: bool = False) -> bool:
    return bool(options.character) or holds_metadata(inputs, options, streaming=streaming)


class Conversion:
    """Iterating yields the sessions in reading order, and fills in `reports` and `people`.

    Documents are converted in any number of processes, but filtered in this one and in order. That is why the rows
    do not depend on `num_proc`, and why a duplicate is found wherever it is.
    """

    def __init__(
        self, inputs: list[Input], options: Options, *, num_proc: int | None = None, streaming: bool = False
    ) -> None:
        if num_proc is not None:
            check_count("num_proc", num_proc)
        self.inputs, self.options, self.num_proc, self.streaming = inputs, options, num_proc or 1, streaming
        self.reports: dict[str, FileReport] = {}
        #: For each book of speech, who is behind each `speaker`.
        self.people: dict[str, dict[str, Person]] = {}
        self.inputs_read = 0
        self._excluded = WordList(options.exclude) if options.exclude else None

    def __iter__(self) -> Iterator[Session]:
        self.reports.clear()
        sessions = self._filtered()
        if self.options.character:
            sessions = self._in_character(sessions, self.options.character)
        if self.options.topic:
            sessions = self._on_topic(sessions, self.options.topic)
        try:
            for file, session in sessions:
                report = self.reports[file]
                report.sessions += 1
                report.kept += sum([len(turn["text"]) for turn in session["turns"]])
                yield session
        except BrokenProcessPool:
            raise OSError("a converting process was killed, perhaps for lack of memory; try num_proc 1") from None
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot write to the temporary folder: {error}") from None
        if not any(report.sessions for report in self.reports.values()):
            raise InputError(explain_nothing(self.reports.values()))

    def _documents(self) -> Iterator[Document]:
        for given in self.inputs:
            yield from read_input(given, self.options, streaming=self.streaming)
            self.inputs_read += 1

    def _batches(self) -> Iterator[list[Document]]:
        batch, size = [], 0
        for document in fold_rows(self._documents(), _STREAMED_ROWS if self.streaming else None):
            batch.append(document)
            size += document.size + 200
            if size >= _BATCH_SIZE:
                yield batch
                batch, size = [], 0
        yield batch

    def _results(self) -> Iterator[list[Result]]:
        if self.num_proc == 1:
            yield from (convert_documents(batch, self.options) for batch in self._batches())
            return
        # Linux's default, a fork server, would run the caller's script again unless it had a main guard.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
        with ProcessPoolExecutor(self.num_proc, context, _follow_parent) as pool:
            convert = partial(convert_documents, options=self.options)
            yield from pool.map(convert, self._batches(), buffersize=2 * self.num_proc)

    def _filtered(self) -> _Filed:
        with closing(Seen()) as seen:
            for result in chain.from_iterable(self._results()):
                report = self._report(result)
                if result.sketch and (original := seen.add_book(result.source, result.sketch)):
                    result.skipped = f"a duplicate of {original}" if result.row is None else "a duplicate story"
                if result.skipped:
                    report.skip(result.skipped, result.row)
                    continue
                if result.people:
                    self.people[result.source] = result.people
                report.drop("turns with slurs", result.turns_with_slurs)
                for at, session in enumerate(result.sessions):
                    if self._excluded and self._excluded.found_in(session):
                        report.drop("with excluded words")
                    elif result.keys and not seen.add_key(result.keys[at]):
                        report.drop("duplicate")
                    else:
                        session["id"], report.was_read = seen.unique_id(session["id"]), True
                        yield result.file, session

    def _report(self, result: Result) -> FileReport:
        if result.file not in self.reports:
            self.reports[result.file] = FileReport(result.file)
        report = self.reports[result.file]
        report.size += result.size
        report.folded += result.folded
        report.private |= result.private
        report.encoding = report.encoding or result.encoding
        if result.language and result.language not in report.languages:
            report.languages.append(result.language)
        return report

    def _in_character(self, sessions: _Filed, name: str) -> _Filed:
        with _spooled(sessions) as (count, replay):
            if not count:
                return
            character = find_character(count_cast((session for _, session in replay()), self.people), name)
            for file, session in replay():
                if theirs := as_assistant(session, character):
                    yield file, theirs
                else:
                    self.reports[file].drop(f"without {character.name}")

    def _on_topic(self, sessions: _Filed, topic: str) -> _Filed:
        from .selection.topic import nearest

        with _spooled(sessions) as (count, replay):
            chosen = nearest(lambda: (session for _, session in replay()), count, topic, keep=self.options.keep)
            for (file, session), wanted in zip(replay(), chosen, strict=True):
                if wanted:
                    yield file, session
                else:
                    self.reports[file].drop("off topic")


@contextmanager
def _spooled(sessions: Iterable[tuple[str, Session]]) -> Iterator[tuple[int, Callable[[], _Filed]]]:
    """For a choice that needs every session seen first: their number, and a way to replay them from disk."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for pair in sessions:
            pickle.dump(pair, spool)
            count += 1

        def replay() -> _Filed:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(count))

        yield count, replay


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and exit when it does. After a kill, a worker would wait for work for ever."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
