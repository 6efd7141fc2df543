"""What the models are asked, and what they answer. Both are plain data, so each step can run on its own machine."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict

from ..errors import InputError
from ..sessions import SYSTEM, USER, Message
from ..text.words import detect_language
from .judges import ENCODERS
from .probe_files import Question, read_quiz
from .texts import TEXTS, lines

Kind = Literal["topic", "everyday", "quiz"]

#: Coherence sets every reply against every context, so its cost grows with the square of this.
MAX_CONTEXTS = 5000


class Probe(TypedDict):
    id: str
    kind: Kind
    messages: list[Message]
    answers: list[str]


class Reply(Probe):
    sample: int
    reply: str
    finished: bool


def build_probes(
    contexts: Sequence[str | list[Message]], *, quiz: Sequence[Question] | None = None, language: str | None = None
) -> list[Probe]:
    """The topic's `contexts`, then everyday prompts and a quiz in `language`, by default their own."""
    if not 0 < len(contexts) <= MAX_CONTEXTS:
        raise InputError(f"evaluation takes 1 to {MAX_CONTEXTS:,} contexts, not {len(contexts):,}")
    probes = _probes("topic", ((context, []) for context in contexts))
    language = language or language_of(probes)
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


def language_of_texts(texts: Iterable[str]) -> str:
    language = detect_language(" ".join(texts))
    if language not in ENCODERS:
        raise InputError("the metrics work in English and Japanese, and these texts are in neither")
    return language
