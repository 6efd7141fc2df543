"""Requests that come and go at any time, against the same requests alone."""

import asyncio

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from plato_fiction import Chatbot, InputError
from plato_fiction.inference import Candidate, scheduler
from plato_fiction.inference.sampling import Sampling
from plato_fiction.inference.scheduler import Scheduler, before_stop, certain

REQUESTS = [
    ("hi", Sampling(max_new_tokens=60, temperature=0)),
    ("the ship sails at dawn " * 4, Sampling(max_new_tokens=9, candidates=4, seed=1, frequency_penalty=1)),
    ("海が見える。", Sampling(max_new_tokens=14, temperature=2, top_k=50, top_p=0.9, seed=2)),
    ("tea ?", Sampling(max_new_tokens=1, seed=3)),
    ("hello all", Sampling(max_new_tokens=20, candidates=3, seed=4, presence_penalty=-1)),
]


async def last(job):
    return [progress async for progress in job][-1]


@pytest.fixture
def batches(monkeypatch):
    """The number of requests in each step."""
    sizes, step = [], scheduler.step_together
    monkeypatch.setattr(scheduler, "step_together", lambda *args: sizes.append(len(args[0])) or step(*args))
    return sizes


@pytest.mark.parametrize("backbone", ["llama", "gpt2", "gemma3_text"])
def test_latecomers_join_and_each_gets_what_it_would_alone(backbone, batches):
    bot = Chatbot(*tiny.model(backbone))
    alone = [bot.candidates([text], **vars(sampling))[0] for text, sampling in REQUESTS]

    async def together():
        shared = Scheduler(bot)
        first = shared.submit(*REQUESTS[0])
        await anext(aiter(first))
        return await asyncio.gather(last(first), *(last(shared.submit(*request)) for request in REQUESTS[1:]))

    for progress, expected in zip(asyncio.run(together()), alone, strict=True):
        assert [(each.text, each.finished) for each in progress.ranked] == [(x.text, x.finished) for x in expected]
        assert [each.score for each in progress.ranked] == pytest.approx([x.score for x in expected], abs=1e-4)
    assert max(batches) == 1 if backbone == "gemma3_text" else max(batches) > 2


def test_requests_wait_for_memory_and_a_bad_one_fails_alone(batches, monkeypatch):
    monkeypatch.setattr(scheduler, "bytes_allowed", lambda _: 1)

    async def run():
        shared = Scheduler(Chatbot(*tiny.model()))
        jobs = [shared.submit(*REQUESTS[2], system=system) for system in (None, "海" * 999, None)]
        return await asyncio.gather(*map(last, jobs), return_exceptions=True)

    first, bad, third = asyncio.run(run())
    assert isinstance(bad, InputError) and first == third and set(batches) == {1}


@given(reply=st.text("ab海", max_size=12), stops=st.lists(st.text("ab海", min_size=1, max_size=3), max_size=2))
def test_a_stream_never_takes_back_text_for_a_stop(reply, stops):
    sent = ""
    for end in range(len(reply) + 1):
        so_far = certain(before_stop(Candidate(reply[:end], 0, end == len(reply)), stops), stops)
        assert so_far.text.startswith(sent)
        sent = so_far.text
        if so_far.finished:
            break
    assert not any(stop in sent for stop in stops)
    assert reply == sent or reply[len(sent) :].startswith(tuple(stops))
