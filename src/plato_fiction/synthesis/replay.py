"""The base's own answers to ordinary messages. Trained beside the rest, they keep it able to give them."""

from ..inference.disclaimers import is_disclaimer
from ..sessions import ASSISTANT, USER, Session, make_turns, session_id
from .notebook import Notebook
from .prompts import Request, plain_prompts
from .teachers import Teacher

#: For each kind of message, the temperature and the tokens of an answer. A fact is best answered briefly and soberly.
_DRAWING = {"everyday": (0.7, 64), "factual": (0.3, 28)}
#: A small model disclaims in about a third of its answers, and replaying those would spread the habit.
DRAFTS = 2


def replay(base: Teacher, language: str, seed: int, *, facts_only: bool = False) -> list[Session]:
    """Lessons with small talk of their own take `facts_only`, since that should not sound like the base's."""
    sessions: list[Session] = []
    for kind in ["factual"] if facts_only else _DRAWING:
        temperature, tokens = _DRAWING[kind]
        messages = plain_prompts(language, kind)
        requests = [Request([{"role": USER, "content": message}]) for message in messages for _ in range(DRAFTS)]
        options = {"max_tokens": tokens * (2 if language == "ja" else 1), "temperature": temperature, "seed": seed}
        exchanges = (
            (messages[number // DRAFTS], written.whole)
            for number, written in enumerate(Notebook().ask(base, requests, **options))
            if not is_disclaimer(written.text)
        )
        sessions += [
            {
                "id": session_id(kind, messages.index(message), number),
                "source": kind,
                "style": "dialogue",
                "language": language,
                "turns": make_turns([(USER, message), (ASSISTANT, reply)]),
            }
            for number, (message, reply) in enumerate(dict.fromkeys(exchanges))
            if reply
        ]
    return sessions
