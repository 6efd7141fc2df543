"""A chat page, for one model or two side by side."""

import html
from collections.abc import Iterator, Mapping
from typing import Any

import gradio as gr

from ..inference.chatbot import Chatbot
from ..inference.lookup import Passage
from ..inference.ranking import Candidate
from ..sessions import ASSISTANT, USER, Message

_CSS = ".plain-text { white-space: pre-wrap; overflow-wrap: anywhere; } .ranked td { vertical-align: top; }"


def chat_page(
    bots: Mapping[str, Chatbot],
    *,
    candidates: int,
    max_new_tokens: int,
    system: str | None = None,
    seed: int | None = None,
    **options: Any,
) -> gr.Blocks:
    """Each model gets the same messages and keeps its own conversation. The options are `Chatbot`'s."""

    def answer(
        text: str, speaker: str, system: str, candidates: int, max_new_tokens: int, chats: list[list[Message]]
    ) -> Iterator[list[Any]]:
        if not text.strip():
            return
        said: Message = {"role": USER, "name": speaker.strip(), "content": text}
        chats = [[*chat, said] for chat in chats]
        tables, sources = [""] * len(bots), [""] * len(bots)
        settings = options | {"system": system, "seed": seed, "max_new_tokens": int(max_new_tokens)}
        yield [chats, *map(_bubbles, chats), *tables, *sources, ""]
        for side, bot in enumerate(bots.values()):
            asked = chats[side]
            sources[side] = _sources(bot.sources(asked, system=system))
            for reply, ranked in _replies(bot, asked, int(candidates), settings):
                chats[side], tables[side] = [*asked, {"role": ASSISTANT, "content": reply}], _table(ranked)
                yield [chats, *map(_bubbles, chats), *tables, *sources, gr.skip()]

    def clear() -> list[Any]:
        return [[[] for _ in bots], *[[]] * len(bots), *[""] * 2 * len(bots), ""]

    with gr.Blocks(title="plato-fiction chat", analytics_enabled=False) as page:
        chats = gr.State([[] for _ in bots])
        with gr.Row():
            plainly = {
                "render_markdown": False,
                "latex_delimiters": [],
                "buttons": [],
                "group_consecutive_messages": False,
            }
            windows = [gr.Chatbot(label=name, height="55vh", **plainly) for name in bots]
        with gr.Row(equal_height=True):
            text = gr.Textbox(
                "", label="Message", show_label=False, placeholder="Say something", autofocus=True, scale=6
            )
            send, reset = gr.Button("Send", variant="primary"), gr.Button("Start again")
        with gr.Row():
            cited = [gr.HTML(elem_classes="sources") for _ in bots]
        with gr.Accordion("Settings", open=False), gr.Row():
            controls = [
                gr.Textbox("", label="Your name", info="Change it to speak as someone else."),
                gr.Textbox(system or "", label="System prompt"),
                gr.Slider(1, max(candidates, 40), candidates, step=1, label="Candidates", info="One is streamed."),
                gr.Slider(1, max(max_new_tokens, 1024), max_new_tokens, step=1, label="Longest reply, in tokens"),
            ]
        with gr.Accordion("Ranked candidates"), gr.Row():
            rankings = [gr.HTML(elem_classes="ranked") for _ in bots]
        shown = [chats, *windows, *rankings, *cited, text]
        private = {"api_visibility": "private", "show_progress": "minimal"}
        asking = gr.on([text.submit, send.click], answer, [text, *controls, chats], shown, **private)
        gr.on([reset.click, *(window.clear for window in windows)], clear, None, shown, cancels=[asking], **private)
    return page


def launch(page: gr.Blocks, *, host: str = "127.0.0.1", port: int | None = None, **options: Any) -> None:
    """Serve the page with the system's own fonts, so that it fetches nothing from elsewhere."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    page.launch(
        server_name=host,
        server_port=port,
        share=False,
        show_error=True,
        footer_links=[],
        theme=theme,
        css=_CSS,
        **options,
    )


def _replies(
    bot: Chatbot, messages: list[Message], candidates: int, settings: dict[str, Any]
) -> Iterator[tuple[str, list[Candidate]]]:
    """The reply as it grows, and the candidates that it was chosen from."""
    if candidates > 1:
        [ranked] = bot.candidates([messages], candidates=candidates, **settings)
        yield ranked[0].text, ranked
        return
    yield (reply := ""), []
    for piece in bot.stream(messages, **settings):
        reply += piece
        yield reply, []


def _bubbles(messages: list[Message]) -> list[dict[str, str]]:
    return [
        {"role": turn["role"], "content": _plain(": ".join(filter(None, [turn.get("name"), turn["content"]])))}
        for turn in messages
    ]


def _table(ranked: list[Candidate]) -> str:
    rows = "".join(
        f"<tr><td>{place}</td><td>{_plain(candidate.text)}</td><td>{candidate.score:.2f}</td>"
        f"<td>{candidate.flaw or ''}</td></tr>"
        for place, candidate in enumerate(ranked, 1)
    )
    return rows and f"<table><tr><th>Rank</th><th>Reply</th><th>Score</th><th>Flaw</th></tr>{rows}</table>"


def _sources(passages: list[Passage]) -> str:
    return "".join(f"<p><b>{_plain(passage.place)}</b><br>{_plain(passage.text)}</p>" for passage in passages)


def _plain(text: str) -> str:
    return f'<span class="plain-text">{html.escape(text)}</span>'
