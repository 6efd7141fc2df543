"""What teachers have written, kept by the content of what they were asked. A killed or repeated run starts from it."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import xxhash
from huggingface_hub import constants

from .prompts import Request
from .teachers import Teacher, Written


class Notebook:
    def __init__(self) -> None:
        self.path = Path(constants.HF_HOME, "plato-fiction", "teachers.sqlite")
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def remember(self, question: Any, answer: Callable[[], Any]) -> Any:
        """The stored answer to a question, or else a new one. Both are plain data."""
        [found] = self._answers([question], lambda _: [answer()])
        return found

    def ask(self, teacher: Teacher, requests: Sequence[Request], **options: Any) -> list[Written]:
        """What the teacher writes. A request that is made twice here gets two answers."""
        seen: Counter[str] = Counter()
        questions = []
        for request in requests:
            seen[text := json.dumps(request)] += 1
            questions.append([teacher.identity, text, seen[text], options])
        answers = self._answers(questions, lambda places: teacher.write([requests[at] for at in places], **options))
        return [Written(*answer) for answer in answers]

    def _answers(self, questions: list[Any], answer: Callable[[list[int]], Sequence[Any]]) -> list[Any]:
        keys = [xxhash.xxh3_128_digest(json.dumps(question, sort_keys=True).encode()) for question in questions]
        with closing(sqlite3.connect(self.path, timeout=60)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer TEXT) WITHOUT ROWID")

            def stored(key: bytes) -> tuple[str] | None:
                return db.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()

            if missing := [at for at, key in enumerate(keys) if not stored(key)]:
                rows = [(keys[at], json.dumps(new)) for at, new in zip(missing, answer(missing), strict=True)]
                with db:
                    db.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?)", rows)
            return [json.loads(row[0]) for row in map(stored, keys) if row]
