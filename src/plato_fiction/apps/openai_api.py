"""The part of OpenAI's chat API that we answer: what a request may hold, and what its reply looks like."""

import time
import uuid
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from ..inference.chatbot import RawReply
from ..sessions import ASSISTANT, SYSTEM, Message

#: Fields that would change no reply, and settings of others that ask for nothing. So do null, false, 0 and [].
_IGNORED = {"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "parallel_tool_calls"}
_NEUTRAL = [("n", 1), ("tool_choice", "none"), ("tool_choice", "auto"), ("response_format", {"type": "text"})]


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
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: Annotated[
        list[Annotated[str, Field(min_length=1)]],
        BeforeValidator(lambda stop: [stop] if stop and isinstance(stop, str) else stop or []),
    ] = Field([], max_length=16)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None

    def read(self, raw: RawReply) -> tuple[str, str | None]:
        """The text that is certain so far, and why the reply is over, if it is."""
        if found := [raw.text.index(stop) for stop in self.stop if stop in raw.text]:
            return raw.text[: min(found)], "stop"
        if raw.finished or not raw.tokens_left:
            return raw.text, "stop" if raw.finished else "length"
        may_begin_a_stop = max(map(len, self.stop), default=1) - 1
        return raw.text[: max(0, len(raw.text) - may_begin_a_stop)], None


class Completion:
    """The bodies that answer one request."""

    def __init__(self, model: str) -> None:
        self._head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}

    def whole(self, text: str, reason: str | None, raw: RawReply) -> dict[str, Any]:
        choice = {"index": 0, "message": {"role": ASSISTANT, "content": text}, "finish_reason": reason}
        return self.usage(raw) | {"object": "chat.completion", "choices": [choice]} | self.sources(raw)

    def sources(self, raw: RawReply) -> dict[str, Any]:
        """A field of our own, for a reply that was written from passages."""
        return {"sources": [asdict(passage) for passage in raw.sources]} if raw.sources else {}

    def chunk(self, reason: str | None = None, **delta: str) -> dict[str, Any]:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}

    def usage(self, raw: RawReply) -> dict[str, Any]:
        counts = {"prompt_tokens": raw.prompt_tokens, "completion_tokens": raw.new_tokens}
        return self.chunk() | {"choices": [], "usage": counts | {"total_tokens": sum(counts.values())}}
