"""A Chatbot behind OpenAI's chat API."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..errors import InputError
from ..inference.chatbot import Chatbot, RawReply
from ..inference.sampling import MAX_TOKENS
from .openai_api import ChatRequest, Completion

#: Several novels, even in Japanese with every character escaped.
MAX_BODY_MIB = 4
_DEFAULT_MAX_TOKENS = 1024


def chat_server(bot: Chatbot, name: str) -> FastAPI:
    """An app that answers for the model called `name`, one request at a time."""
    app = FastAPI(openapi_url=None)
    for kind in (HTTPException, InputError, ValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    worker = ThreadPoolExecutor(1)
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "plato-fiction"}

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @app.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        asked = ChatRequest.model_validate_json(await _body(request))
        if asked.model not in (None, name):
            raise HTTPException(404, f"This server has the model {name!r}, not {asked.model!r:.80}.")
        options = asked.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True)
        longest = min(asked.max_completion_tokens or asked.max_tokens or _DEFAULT_MAX_TOKENS, MAX_TOKENS)
        messages = [message.plain() for message in asked.messages]
        writing = await asyncio.to_thread(bot.write, messages, max_new_tokens=longest, **options)
        states = _write_on(worker, writing, asked, request)
        if asked.stream:
            return StreamingResponse(_events(states, asked, Completion(name)), media_type="text/event-stream")
        async for raw in states:
            text, reason = asked.read(raw)
            if reason:
                return JSONResponse(Completion(name).whole(text, reason, raw))
        raise ClientDisconnect

    return app


async def _body(request: Request) -> bytearray:
    """Counted as it arrives, since a chunked body declares no length."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_MIB * 2**20:
            raise HTTPException(413, f"A request may hold at most {MAX_BODY_MIB} MiB. Leave out its oldest messages.")
    return body


async def _write_on(
    worker: Executor, writing: Iterator[RawReply], asked: ChatRequest, request: Request
) -> AsyncIterator[RawReply]:
    """The worker never waits for the client, and stops within a token if it leaves, so none can hold the model."""
    loop, states = asyncio.get_running_loop(), asyncio.Queue[RawReply | None]()
    client_left = asyncio.ensure_future(request.receive())  # After the body, that is the only news.

    def work() -> None:
        while not client_left.done():
            raw = next(writing)
            loop.call_soon_threadsafe(states.put_nowait, raw)
            if asked.read(raw)[1]:
                break

    job = loop.run_in_executor(worker, work)
    job.add_done_callback(lambda _: states.put_nowait(None))
    while raw := await states.get():
        yield raw
    await job


async def _events(states: AsyncIterator[RawReply], asked: ChatRequest, completion: Completion) -> AsyncIterator[str]:
    def event(body: dict[str, Any]) -> str:
        return f"data: {json.dumps(body)}\n\n"

    yield event(completion.chunk(role="assistant", content=""))
    sent = 0
    async for raw in states:
        text, reason = asked.read(raw)
        if text[sent:] or reason:
            yield event(completion.chunk(reason, content=text[sent:]) | (completion.sources(raw) if reason else {}))
            sent = max(sent, len(text))
        if reason and asked.stream_options and asked.stream_options.include_usage:
            yield event(completion.usage(raw))
    yield "data: [DONE]\n\n"


async def _refuse(_: Request, error: Exception) -> Response:
    status, message, field = 400, str(error), None
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or None
        message = f"{field or 'request'}: {first['msg'].removeprefix('Value error, ')}."
    body = {"message": message, "type": "invalid_request_error", "param": field, "code": None}
    return JSONResponse({"error": body}, status)
