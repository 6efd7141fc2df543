"""The models that write for us: one on this machine, or one behind OpenAI's chat API."""

import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..errors import InputError, check_extra
from ..inference import Chatbot
from ..inference.quick import quick_chatbot
from ..inference.text import whole_sentences
from ..model import load_config
from ..model.adapters import revision_of
from ..runs.record import without_places
from ..support.hardware import best_device, memory_of
from .prompts import Request, wording

#: Both are Apache-licensed. The smaller does not speak Japanese.
SMALL, LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B"
#: Requests that a server has at once, retries of each, and seconds that one may take.
CONCURRENCY, RETRIES, TIMEOUT = 8, 5, 180
_TOP_K = 20
_LARGE_NEEDS = 14e9


class Written(NamedTuple):
    text: str
    #: False if the token limit stopped it.
    finished: bool
    #: The mean log-probability of its tokens. A server does not say.
    score: float = 0.0

    @property
    def whole(self) -> str:
        """The text without a sentence that was broken off."""
        return self.text if self.finished else whole_sentences(self.text)


class Teacher(Protocol):
    #: Sessions and cards credit this.
    name: str
    #: What it writes is cached under this.
    identity: str

    def write(
        self, requests: Sequence[Request], *, max_tokens: int, temperature: float, seed: int
    ) -> list[Written]: ...


def default_teacher(language: str) -> str:
    """The larger, unless English lets a CPU or a small GPU make do with the quicker one."""
    device = best_device()
    has_room = device.type == "cuda" and memory_of(device) > _LARGE_NEEDS
    return LARGE if has_room or language != "en" else SMALL


def open_teacher(name: str | None, url: str | None, language: str) -> Teacher:
    begin_with = wording(language)["begin_with"]
    return ServerTeacher(url, name, begin_with) if url else LocalTeacher(name or default_teacher(language))


class LocalTeacher:
    """A transformers model. It is loaded when first asked, so a run that is all in the cache never waits for it."""

    def __init__(self, name: str) -> None:
        load_config(name)  # A wrong name should not wait for the books.
        self._place, self.name = name, Path(name).resolve().name if Path(name).is_dir() else name
        self.identity = f"{self.name} {revision_of(name)}"

    @cached_property
    def _bot(self) -> Chatbot:
        return quick_chatbot(self._place)

    def write(self, requests: Sequence[Request], *, max_tokens: int, temperature: float, seed: int) -> list[Written]:
        # Drafts of one request are drawn as its candidates, which read one copy of it.
        drafts = math.gcd(*(len(list(same)) for _, same in groupby(requests)))
        chats, openings = zip(*requests[::drafts], strict=True)
        options: Any = {"candidates": drafts, "max_new_tokens": max_tokens, "temperature": temperature, "top_k": _TOP_K}
        drawn = self._bot.candidates(chats, openings=openings, seed=seed, **options)
        return [
            Written(candidate.text, candidate.finished, candidate.score) for ranked in drawn for candidate in ranked
        ]


class ServerTeacher:
    """Any OpenAI-compatible server. The key comes from OPENAI_API_KEY, and the name by default from the server."""

    def __init__(self, url: str, name: str | None, begin_with: str) -> None:
        check_extra("teacher", "openai")
        import openai

        self._client = openai.OpenAI(base_url=url, api_key=_key(), max_retries=RETRIES, timeout=TIMEOUT)
        self._begin_with = begin_with
        self._model = name or self._only_model()
        self.name = without_places(self._model)  # llama.cpp names a model by its path.
        self.identity = f"{self._model} {self._client.base_url.host}"

    def _only_model(self) -> str:
        with _explained():
            names = [model.id for model in self._client.models.list()]
        if len(names) != 1:
            raise InputError(f"Name one of the server's models with --teacher: {', '.join(names[:10])}.")
        return names[0]

    def write(self, requests: Sequence[Request], *, max_tokens: int, temperature: float, seed: int) -> list[Written]:
        from openai import InternalServerError

        def ask(number: int, request: Request) -> Written:
            messages: list[Any] = [dict(message) for message in request.messages]
            if request.opening:  # The API has no way to begin a reply for the model.
                messages[-1]["content"] += f"\n\n{self._begin_with.format(request.opening)}"
            options: Any = {"max_tokens": max_tokens, "temperature": temperature, "seed": (seed + number) % 2**31}
            try:
                answer = self._client.chat.completions.create(model=self._model, messages=messages, **options)
            except InternalServerError as error:
                if "Failed to parse" not in str(error):  # llama.cpp says this of a reply with stray bytes, every time.
                    raise
                return Written("", finished=True)
            if not answer.choices:
                return Written("", finished=True)
            return Written(answer.choices[0].message.content or "", answer.choices[0].finish_reason != "length")

        with _explained(), ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(ask, range(len(requests)), requests))


@contextmanager
def _explained() -> Iterator[None]:
    import openai

    try:
        yield
    except openai.AuthenticationError, openai.PermissionDeniedError:
        raise InputError("The teacher's server refused the key. Set OPENAI_API_KEY.") from None
    except openai.OpenAIError as error:
        cause = str(error).replace(_key(), "(the key)")
        raise OSError(f"The teacher's server failed: {cause} What it has written is kept, so run this again.") from None


def _key() -> str:
    return os.environ.get("OPENAI_API_KEY") or "no-key"
