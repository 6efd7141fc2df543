"""The part of OpenAI's chat API that we answer: what a request may hold, and what its reply looks like."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from ..inference.ranking import Candidate
from ..inference.sampling import MAX_CANDIDATES, MAX_TOKENS, Sampling, default_length
from ..inference.scheduler import Progress
from ..sessions import ASSISTANT, SYSTEM, Message

#: Fields that would change no reply, and settings of others that ask for nothing. So do null, false, 0 and [].
_IGNORED = {"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "parallel_tool_calls"}
_NEUTRAL = [("tool_choice", "none"), ("tool_choice", "auto"), ("response_format", {"type": "text"})]
_SETTINGS = {"temperature", "top_k", "top_p", "frequency_penalty", "presence_penalty", "seed"}


class _Fields(BaseModel, extra="allow"):
    @model_validator(mode="after")
    def _refuse_what_would_be_ignored(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            if value and name not in _IGNORED and (name, value) not in _NEUTRAL:
                raise ValueError(f"{name:.80} is not supported")
        return self


class _Part(BaseModel):
    type: Literal["text"]
    text: str


class _Message(_Fields):
    role: str
    name: str | None = None
    content: Annotated[
        list[_Part], BeforeValidator(lambda text: [{"type": "text", "text": text}] if isinstance(text, str) else text)
    ]

    def plain(self) -> Message:
        role = SYSTEM if self.role == "developer" else self.role
        return {"role": role, "name": self.name or "", "content": " ".join(part.text for part in self.content)}


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(_Fields):
    messages: list[_Message] = Field(min_length=1, fail_fast=True)
    model: str | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: int | None = Field(None, ge=1, le=MAX_CANDIDATES)
    candidates: int | None = Field(None, ge=1, le=MAX_CANDIDATES)
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    seed: int | None = None
    stop: Annotated[
        list[Annotated[str, Field(min_length=1)]],
        BeforeValidator(lambda stop: [stop] if stop and isinstance(stop, str) else stop or []),
    ] = Field([], max_length=16)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None

    @property
    def is_ranked(self) -> bool:
        return (self.candidates or 1) > 1

    def sampling(self) -> Sampling:
        drawn = max(self.n or 1, self.candidates or 1)
        longest = self.max_completion_tokens or self.max_tokens or default_length(self.is_ranked)
        settings = self.model_dump(include=_SETTINGS, exclude_none=True)
        return Sampling(candidates=drawn, max_new_tokens=min(longest, MAX_TOKENS // drawn), **settings)


class Completion:
    """The bodies that answer one request."""

    def __init__(self, asked: ChatRequest, model: str) -> None:
        self._asked = asked
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
        #: For each choice that a stream has begun, the characters sent, or None once it has ended.
        self._sent: dict[int, int | None] = {}

    def whole(self, progress: Progress) -> dict[str, Any]:
        choices = [
            {"index": index, "message": {"role": ASSISTANT, "content": reply.text}, "finish_reason": reason}
            for index, reply, reason in self._choices(progress)
        ]
        return self._head | {"object": "chat.completion", "choices": choices} | _usage(progress) | _sources(progress)

    def chunks(self, progress: Progress) -> Iterator[dict[str, Any]]:
        """What a stream has not yet sent."""
        for index, reply, reason in self._choices(progress):
            if index not in self._sent:
                self._sent[index] = 0
                yield self._chunk({"index": index, "delta": {"role": ASSISTANT, "content": ""}, "finish_reason": None})
            if (sent := self._sent[index]) is not None and (reply.text[sent:] or reason):
                self._sent[index] = None if reason else len(reply.text)
                choice = {"index": index, "delta": {"content": reply.text[sent:]}, "finish_reason": reason}
                yield self._chunk(choice) | (_sources(progress) if reason else {})
        if progress.ranked and self._asked.stream_options and self._asked.stream_options.include_usage:
            yield self._chunk() | _usage(progress)

    def _choices(self, progress: Progress) -> Iterator[tuple[int, Candidate, str | None]]:
        """Each reply so far, and why it is over, if it is."""
        replies = progress.ranked[: self._asked.n or 1] if self._asked.is_ranked else progress.drawn
        for index, reply in enumerate(replies):
            yield index, reply, "stop" if reply.finished else "length" if progress.ranked else None

    def _chunk(self, *choices: dict[str, Any]) -> dict[str, Any]:
        return self._head | {"object": "chat.completion.chunk", "choices": choices}


def _usage(progress: Progress) -> dict[str, Any]:
    counts = {"prompt_tokens": len(progress.prompt.tokens), "completion_tokens": progress.new_tokens}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


def _sources(progress: Progress) -> dict[str, Any]:
    """A field of our own, for a reply that was written from passages."""
    return {"sources": list(map(asdict, progress.prompt.sources))} if progress.prompt.sources else {}
