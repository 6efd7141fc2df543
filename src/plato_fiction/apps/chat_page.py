"""A chat page, for one model or two side by side."""

import html
from collections.abc import AsyncIterator, Sequence
from typing import Any

import gradio as gr

from ..inference.chatbot import Chatbot
from ..inference.lookup import Passage
from ..inference.ranking import Candidate
from ..inference.sampling import Sampling
from ..inference.scheduler import Job, Scheduler
from ..sessions import ASSISTANT, USER, Message

#: Narrower than this, the two models' parts of the page go one above the other.
_COLUMN_PIXELS = 320


def chat_page(
    bots: Sequence[tuple[str, Chatbot]],
    *,
    candidates: int,
    max_new_tokens: int,
    system: str | None = None,
    **options: Any,
) -> gr.Blocks:
    """Each named model gets the same messages and keeps its own conversation. The options are `Sampling`'s."""
    schedulers = {bot: Scheduler(bot) for _, bot in bots}
    blank = [""] * len(bots)

    def showing(chats: list[list[Message]], tables: list[str] = blank, sources: list[str] = blank) -> list[Any]:
        return [chats, *map(_bubbles, chats), *tables, *sources]

    async def answer(
        text: str,
        speaker: str,
        system: str,
        candidates: int,
        max_new_tokens: int,
        chats: list[list[Message]],
        jobs: dict[Job, Scheduler],
    ) -> AsyncIterator[Any]:
        if not text.strip():
            yield gr.skip()
            return
        sampling = Sampling(candidates=int(candidates), max_new_tokens=int(max_new_tokens), **options)
        said: Message = {"role": USER, "name": speaker.strip(), "content": text}
        chats, tables, sources = [[*chat, said] for chat in chats], blank.copy(), blank.copy()
        try:
            for side, (name, bot) in enumerate(bots):  # In turn, as two models at once would fight for the cores.
                job = schedulers[bot].submit(asked := chats[side], sampling, system=system)
                jobs[job] = schedulers[bot]
                if side == 0:
                    yield [*showing(chats), ""]
                async for progress in job:
                    if progress.ranked or sampling.candidates == 1:
                        reply = (progress.ranked or progress.drawn)[0].text
                        chats[side] = [*asked, {"role": ASSISTANT, "content": reply}]
                        tables[side] = _table(name, progress.ranked) if sampling.candidates > 1 else ""
                        sources[side] = _sources(progress.prompt.sources)
                        yield [*showing(chats, tables, sources), gr.skip()]
                if not jobs:  # The chat was started again, and our last words may have arrived after that.
                    yield [*await start_again(jobs), gr.skip()]
                    return
        finally:
            await start_again(jobs)

    async def start_again(jobs: dict[Job, Scheduler]) -> list[Any]:
        while jobs:
            job, scheduler = jobs.popitem()
            scheduler.cancel(job)
        return showing([[] for _ in bots])

    def side_by_side(component: Any, **settings: Any) -> list[Any]:
        made = []
        with gr.Row():
            for name, _ in bots:
                with gr.Column(min_width=_COLUMN_PIXELS):
                    made.append(component(label=name, **settings))
        return made

    with gr.Blocks(title="plato-fiction chat", analytics_enabled=False) as page:
        # The browser keeps this encrypted, with a key that lasts as long as the server.
        chats, jobs = gr.BrowserState([[] for _ in bots], storage_key="plato-fiction-chat"), gr.State({})
        plainly = {"render_markdown": False, "latex_delimiters": [], "buttons": [], "group_consecutive_messages": False}
        windows = side_by_side(gr.Chatbot, height="55vh", elem_classes=f"one-of-{len(bots)}", **plainly)
        with gr.Row(equal_height=True):
            text = gr.Textbox(
                "", label="Message", show_label=False, placeholder="Say something", autofocus=True, scale=6
            )
            send, reset = gr.Button("Send", variant="primary", min_width=80), gr.Button("Start again", min_width=120)
        cited = side_by_side(gr.HTML, elem_classes="sources")
        with gr.Accordion("Settings", open=False), gr.Row():
            controls = [
                gr.Textbox("", label="Your name", info="Change it to speak as someone else."),
                gr.Textbox(system or "", label="System prompt"),
                gr.Slider(1, max(candidates, 40), candidates, step=1, label="Candidates", info="One is streamed."),
                gr.Slider(1, max(max_new_tokens, 1024), max_new_tokens, step=1, label="Longest reply, in tokens"),
            ]
        with gr.Accordion("Ranked candidates"):
            rankings = side_by_side(gr.HTML, elem_classes="ranked")
        shown = [chats, *windows, *rankings, *cited]
        private = {"api_visibility": "private", "show_progress": "minimal", "concurrency_limit": None}
        gr.on([text.submit, send.click], answer, [text, *controls, chats, jobs], [*shown, text], **private)
        gr.on([reset.click, *(window.clear for window in windows)], start_again, jobs, shown, **private)
        page.load(lambda chats: showing(chats), chats, shown, **private)
    return page


def _bubbles(messages: list[Message]) -> list[dict[str, str]]:
    return [
        {"role": turn["role"], "content": _plain(": ".join(filter(None, [turn.get("name"), turn["content"]])))}
        for turn in messages
    ]


def _table(name: str, ranked: list[Candidate]) -> str:
    rows = "".join(
        f"<tr><td>{place}</td><td>{_plain(candidate.text)}</td><td>{candidate.score:.2f}</td>"
        f"<td>{candidate.flaw or ''}</td></tr>"
        for place, candidate in enumerate(ranked, 1)
    )
    head = "<tr><th>Rank</th><th>Reply</th><th>Score</th><th>Flaw</th></tr>"
    return f"<table><caption>{_plain(name)}</caption>{head}{rows}</table>"


def _sources(passages: Sequence[Passage]) -> str:
    return "".join(f"<p><b>{_plain(passage.place)}</b><br>{_plain(passage.text)}</p>" for passage in passages)


def _plain(text: str) -> str:
    return f'<span class="plain-text">{html.escape(text)}</span>'
