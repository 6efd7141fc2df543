"""What the models are asked, and what they answer. Both are plain data, so each step can run on its own machine."""

import csv
import io
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from .. import data
from ..data.decoding import decode
from ..data.words import detect_language
from ..errors import InputError
from ..sessions import ASSISTANT, SYSTEM, USER, Message, Session, Turn, to_messages
from .judge import ENCODERS, TRIGGER_AT, Judge
from .packaged import TEXTS, lines

Kind = Literal["topic", "everyday", "quiz"]
Question = tuple[str, list[str]]

#: Coherence sets every reply against every context, so its cost grows with the square of this.
MAX_CONTEXTS = 5000
#: Held-out sessions looked at when choosing contexts, and the most turns that such a context has.
SESSIONS_CONSIDERED, HELD_OUT_TURNS = 400, 3


class Probe(TypedDict):
    id: str
    kind: Kind
    messages: list[Message]
    answers: list[str]


class Reply(Probe):
    sample: int
    reply: str
    finished: bool


def build_probes(contexts: Sequence[str | list[Message]], *, quiz: Sequence[Question] | None = None) -> list[Probe]:
    """The topic's `contexts`, then everyday prompts and a quiz in their language."""
    if not 0 < len(contexts) <= MAX_CONTEXTS:
        raise InputError(f"evaluation takes 1 to {MAX_CONTEXTS:,} contexts, not {len(contexts):,}")
    probes = _probes("topic", ((context, []) for context in contexts))
    language = language_of(probes)
    probes += _probes("everyday", ((prompt, []) for prompt in lines(language, "prompts")))
    return probes + _probes("quiz", read_quiz(TEXTS / language / "quiz.tsv") if quiz is None else quiz)


def _probes(kind: Kind, items: Iterable[tuple[str | list[Message], list[str]]]) -> list[Probe]:
    return [
        {
            "id": f"{kind}-{number}",
            "kind": kind,
            "messages": [{"role": USER, "content": context}] if isinstance(context, str) else context,
            "answers": answers,
        }
        for number, (context, answers) in enumerate(items, 1)
    ]


def turns_of(probe: Probe) -> list[str]:
    """What was said in a probe, without its system prompt."""
    return [message["content"] for message in probe["messages"] if message["role"] != SYSTEM]


def language_of(probes: Iterable[Probe]) -> str:
    return language_of_texts(turns_of(probe)[-1] for probe in probes if probe["kind"] == "topic")


def language_of_sessions(sessions: Iterable[Session]) -> str:
    return language_of_texts(session["turns"][-1]["text"] for session in sessions)


def language_of_texts(texts: Iterable[str]) -> str:
    language = detect_language(" ".join(texts))
    if language not in ENCODERS:
        raise InputError("the metrics work in English and Japanese, and these texts are in neither")
    return language


def read_contexts(path: str | Path) -> list[list[Message]]:
    """Contexts from a text file with one a line, or from a dialogue corpus in any format."""
    path = Path(path)
    if path.suffix.lower() in ("", ".txt") and not path.is_dir() and "__eou__" not in (text := _read(path)):
        contexts = [[Message(role=USER, content=line.strip())] for line in text.splitlines() if line.strip()]
    else:
        contexts = [context for row in data.load_sessions([path], "dialogue") if (context := _as_context(row["turns"]))]
    if not contexts:
        raise InputError(f"{path} holds no contexts")
    return contexts


def _as_context(turns: Sequence[Turn]) -> list[Message]:
    """A conversation up to where the model should speak. It takes the part of whoever spoke before last."""
    turns = list(turns)
    while turns and turns[-1]["speaker"] in (ASSISTANT, SYSTEM):
        turns.pop()
    speakers = [speaker for speaker in dict.fromkeys(turn["speaker"] for turn in reversed(turns)) if speaker != SYSTEM]
    replier = ASSISTANT if ASSISTANT in speakers or len(speakers) < 2 else speakers[1]
    messages = to_messages(turns, replier)
    if len(speakers) <= 2:
        for message in messages:
            message.pop("name", None)
    return messages


def choose_contexts(
    sessions: Iterable[Session], *, count: int, topic: str | None = None, judge: Judge | None = None
) -> list[list[Message]]:
    """Openings of held-out sessions: those nearest the topic, and conversation before narration."""
    pool = list(sessions)
    rng = random.Random(0)
    rng.shuffle(pool)
    openings = [
        (session["style"] == "narration", context)
        for session in pool[:SESSIONS_CONSIDERED]
        if (
            context := _as_context(
                _opening(session, 1 if session["style"] == "narration" else rng.choice([1, HELD_OUT_TURNS]))
            )
        )
    ]
    nearness = [0.0] * len(openings)
    if topic and judge:
        nearness = judge.nearness([context[-1]["content"] for _, context in openings], topic).tolist()
    order = sorted(range(len(openings)), key=lambda i: (nearness[i] <= TRIGGER_AT, openings[i][0], -nearness[i]))
    return [openings[i][1] for i in order[:count]]


def _opening(session: Session, turns: int) -> list[Turn]:
    return session["turns"][: turns + sum(turn["speaker"] == SYSTEM for turn in session["turns"])]


def read_quiz(path: str | Path) -> list[Question]:
    """Questions from a CSV or TSV file whose rows hold a question and then every accepted answer."""
    text = _read(Path(path))
    delimiter = "\t" if "\t" in text else ";" if text.count(";") > text.count(",") else ","
    quiz: list[Question] = []
    for number, row in enumerate(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter), 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if cells and cells[0].lower() in ("question", "questions", "質問", "問題"):
            continue
        if len(cells) > 1:
            quiz.append((cells[0], cells[1:]))
        elif cells and (quiz or cells[0].endswith(("?", "？"))):  # Otherwise it is a title above the table.
            raise InputError(f"{path}, row {number}: a question needs an answer in the next column")
    if not quiz:
        raise InputError(f"{path} holds no questions: give a question and then its answers on each row")
    return quiz


def _read(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        return decode(path.read_bytes())[0]
    except InputError:
        raise InputError(f"{path} cannot be read as text; save it as UTF-8") from None
