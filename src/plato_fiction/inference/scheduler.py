"""Answering many callers at once. A request joins between two tokens, and leaves as soon as it is over."""

import asyncio
import functools
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import torch

from ..sessions import Message
from .batching import bytes_allowed, bytes_needed
from .chatbot import Chatbot
from .decoder import Decoder, View, step_together
from .prompts import Conversation, Prompt, checked
from .ranking import Candidate
from .sampling import Drawing, Sampling

MAX_RUNNING, MAX_WAITING = 32, 64


class BusyError(RuntimeError):
    """Too many requests are waiting."""


@dataclass(frozen=True)
class Progress:
    """The replies to a request so far. Text once `drawn` is never taken back, and `ranked` is empty until the end."""

    prompt: Prompt
    drawn: list[Candidate]
    ranked: list[Candidate]
    new_tokens: int


class Job:
    """A request. Iterating gives its latest `Progress`, so a slow reader skips some, and the model never waits."""

    def __init__(self, messages: list[Message], sampling: Sampling, stop: Sequence[str]) -> None:
        self.messages, self.sampling, self.stop = messages, sampling, stop
        self.ended = False
        self._latest: Progress | Exception | None = None
        self._loop, self._changed = asyncio.get_running_loop(), asyncio.Event()

    def tell(self, news: Progress | Exception | None) -> None:
        """From any thread. None ends the job with nothing more to say."""
        if not self.ended:
            self._latest = news
            if not isinstance(news, Progress) or news.ranked:
                self.ended = True
            try:
                self._loop.call_soon_threadsafe(self._changed.set)
            except RuntimeError:  # The loop has closed, so nobody is listening.
                self.ended = True

    async def __aiter__(self) -> AsyncIterator[Progress]:
        while True:
            self._changed.clear()
            ended, news = self.ended, self._latest
            if isinstance(news, Exception):
                raise news
            if news:
                yield news
            if ended or (news and news.ranked):
                return
            await self._changed.wait()


class Scheduler:
    """Gives each request the replies that `bot` would give it alone. The bot's weights must not change meanwhile."""

    def __init__(self, bot: Chatbot) -> None:
        self._bot, self._view = bot, functools.cache(bot.view)
        self._budget = bytes_allowed(bot.model)
        self._waiting: deque[Job] = deque()
        self._worker = ThreadPoolExecutor(1)
        self._shift: Future[None] | None = None

    def submit(
        self, messages: Conversation, sampling: Sampling, *, system: str | None = None, stop: Sequence[str] = ()
    ) -> Job:
        """Queue a request, from inside an event loop. Each of its replies ends before the first `stop` in it."""
        job = Job(checked(messages, system), sampling, stop)
        if len(self._waiting) >= MAX_WAITING:
            raise BusyError(f"{MAX_WAITING} requests are already waiting. Try again shortly.")
        self._waiting.append(job)
        if not self._shift or self._shift.running() or self._shift.done():  # One that is running may be about to end.
            self._shift = self._worker.submit(self._work)
        return job

    def cancel(self, job: Job) -> None:
        """Free its place: in the queue at once, and in the batch after the token that is being drawn."""
        job.tell(None)
        with suppress(ValueError):
            self._waiting.remove(job)

    @torch.inference_mode()
    def _work(self) -> None:
        running: list[_Writing] = []
        while running or self._waiting:
            self._admit(running)
            live = [each for each in running if not each.job.ended]
            together = [each for each in live if each.drawing.decoder.joins]
            for batch in filter(None, [together, *([each] for each in live if each not in together)]):
                _step(batch)
            running = [each for each in live if not each.job.ended]

    def _admit(self, running: list[_Writing]) -> None:
        while len(running) < MAX_RUNNING and sum(each.bytes for each in running) < self._budget:
            try:
                job = self._waiting.popleft()
            except IndexError:
                return
            with _failing([job]):
                running.append(_Writing(job, self._bot, self._view))


class _Writing:
    """A job whose prompt has been read."""

    def __init__(self, job: Job, bot: Chatbot, view: View) -> None:
        self.job, self._bot, sampling = job, bot, job.sampling
        self._prompt = bot.prompt(job.messages, None, sampling)
        size = len(self._prompt.tokens)
        steps = sampling.steps(bot.encoder.max_length - size)
        self.bytes = bytes_needed(bot.model, size, 0, steps, sampling.candidates)
        decoder = Decoder(bot.model, view, [self._prompt.tokens], sampling.candidates, steps - 1)
        self.drawing = Drawing(decoder, sampling.quantiles([0], steps), sampling, bot.model.generation_config)
        self._drawn, self._new_tokens = [Candidate("", 0.0, finished=False)] * sampling.candidates, 0
        self.report()

    def report(self) -> None:
        """After each token."""
        for place, draft in enumerate(self.drawing.drafts[0]):
            if not self._drawn[place].finished:
                self._new_tokens += 1
                self._drawn[place] = before_stop(self._bot.read(draft, self._prompt), self.job.stop)
                draft.finished = self._drawn[place].finished
        if self.drawing.over:
            drawn, ranked = self._drawn, self._bot.rank(self._drawn, self._prompt)
        else:
            drawn, ranked = [certain(candidate, self.job.stop) for candidate in self._drawn], []
        self.job.tell(Progress(self._prompt, drawn, ranked, self._new_tokens))


def _step(batch: list[_Writing]) -> None:
    with _failing([each.job for each in batch]):
        tokens = [each.drawing.unread() for each in batch]
        for each, logits in zip(batch, step_together([each.drawing.decoder for each in batch], tokens), strict=True):
            with _failing([each.job]):
                each.drawing.extend(logits)
                each.report()


@contextmanager
def _failing(jobs: list[Job]) -> Iterator[None]:
    """An error goes to the callers of these jobs, and the others go on."""
    try:
        yield
    except Exception as error:
        for job in jobs:
            job.tell(error)


def before_stop(candidate: Candidate, stop: Sequence[str]) -> Candidate:
    found = [candidate.text.index(text) for text in stop if text in candidate.text]
    return replace(candidate, text=candidate.text[: min(found)], finished=True) if found else candidate


def certain(candidate: Candidate, stop: Sequence[str]) -> Candidate:
    """Without the end that may turn out to begin a stop text."""
    doubtful = 0 if candidate.finished else max(map(len, stop), default=1) - 1
    return replace(candidate, text=candidate.text[:-doubtful]) if doubtful else candidate
