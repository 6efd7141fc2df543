"""A Chatbot behind OpenAI's chat API."""

import asyncio
import hmac
import json
import os
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..errors import InputError
from ..inference.chatbot import Chatbot
from ..inference.sampling import Sampling
from ..inference.scheduler import BusyError, Job, Scheduler
from .openai_api import ChatRequest, Completion

#: Several novels, even in Japanese with every character escaped.
MAX_BODY_MIB = 4
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error"}


def chat_server(
    bot: Chatbot, name: str, *, candidates: int = 1, system: str | None = None, key: str | None = None
) -> FastAPI:
    """An app that answers for the model called `name`.

    Args:
        candidates: How many replies to rank, for a request that does not say.
        system: A prompt to put before any that a request has.
        key: What every request under /v1 must bear.
    """
    bot.prompt("", system, Sampling(candidates=candidates))  # Bad settings stop the command, not each request.
    scheduler = Scheduler(bot)
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "plato-fiction"}

    async def check_key(request: Request) -> None:
        scheme, _, given = request.headers.get("Authorization", "").encode("latin-1").partition(b" ")
        if key and not (scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), os.fsencode(key))):
            raise HTTPException(401, "The API key is missing or wrong.", {"WWW-Authenticate": "Bearer"})

    app, api = FastAPI(openapi_url=None), APIRouter(prefix="/v1", dependencies=[Depends(check_key)])
    for kind in (HTTPException, InputError, ValidationError, BusyError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _refuse)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @api.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @api.post("/chat/completions")
    async def complete(request: Request) -> Response:
        asked = ChatRequest.model_validate_json(await _body(request))
        if asked.model not in (None, name):
            raise HTTPException(404, f"This server has the model {name!r}, not {asked.model!r:.80}.")
        asked.candidates = asked.candidates or candidates
        messages = [message.plain() for message in asked.messages]
        job = scheduler.submit(messages, asked.sampling(), system=system, stop=asked.stop)
        # After the body, the only news is that the client has left.
        asyncio.ensure_future(request.receive()).add_done_callback(lambda _: scheduler.cancel(job))
        async for progress in job:
            if asked.stream:  # Only now, so that a refusal still has its status.
                return StreamingResponse(_events(job, Completion(asked, name)), media_type="text/event-stream")
            if progress.ranked:
                return JSONResponse(Completion(asked, name).whole(progress))
        raise ClientDisconnect

    app.include_router(api)
    return app


async def _body(request: Request) -> bytearray:
    """Counted as it arrives, since a chunked body declares no length."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_MIB * 2**20:
            raise HTTPException(413, f"A request may hold at most {MAX_BODY_MIB} MiB. Leave out its oldest messages.")
    return body


async def _events(job: Job, completion: Completion) -> AsyncIterator[str]:
    async for progress in job:
        if events := "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in completion.chunks(progress)):
            yield events
    yield "data: [DONE]\n\n"


async def _refuse(_: Request, error: Exception) -> Response:
    status, message, field, headers = 400, str(error), None, None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or None
        message = f"{field or 'request'}: {first['msg'].removeprefix('Value error, ')}."
    elif isinstance(error, BusyError):
        status = 429
    elif not isinstance(error, InputError | ClientDisconnect):
        status, message = 500, "The model failed. The server's log has the cause."
    body = {"message": message, "type": _ERROR_TYPES.get(status, "invalid_request_error"), "param": field, "code": None}
    return JSONResponse({"error": body}, status, headers)
