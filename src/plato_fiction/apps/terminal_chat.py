"""Chat in the terminal."""

import re
import sys
from contextlib import suppress
from typing import Any

from rich.console import Console

from ..inference.chatbot import Chatbot
from ..inference.lookup import Passage
from ..sessions import ASSISTANT, USER, Message

HELP = "/as NAME speaks as someone else, /reset starts again, and /quit or Ctrl-D leaves."
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def chat(bot: Chatbot, *, streams: bool, **options: Any) -> None:
    """Answer each line of standard input. Only the replies go to standard output. The options are `Chatbot`'s."""
    notes = Console(stderr=True, markup=False, highlight=False, style="dim")
    if interactive := sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` line editing and history)
        notes.print(HELP)
    messages: list[Message] = []
    speaker = ""
    while True:
        try:
            line = input(f"\n{speaker or 'you'}> " if interactive else "").strip()
        except EOFError, KeyboardInterrupt:
            return
        command, _, argument = line.partition(" ")
        if command in ("/quit", "/exit"):
            return
        if command == "/reset":
            messages = []
        elif command == "/as":
            speaker = argument.strip()
        elif re.fullmatch(r"/[a-z]+", command):
            notes.print(HELP)
        elif line:
            asked: list[Message] = [*messages, {"role": USER, "name": speaker, "content": line}]
            sources = []
            with suppress(KeyboardInterrupt):  # Ctrl-C takes back the message.
                messages = [*asked, {"role": ASSISTANT, "content": _answer(bot, asked, streams, options, notes)}]
                sources = bot.sources(asked, system=options.get("system"))
            print(flush=True)
            _show(sources, notes)


def _answer(bot: Chatbot, messages: list[Message], streams: bool, options: dict[str, Any], notes: Console) -> str:
    if streams:
        pieces = bot.stream(messages, **options)
    else:
        with notes.status(f"Writing {options['candidates']} replies"):
            pieces = iter([bot.reply(messages, **options)])
    reply = ""
    for piece in pieces:
        reply += piece
        print(_CONTROL.sub("", piece), end="", flush=True)
    return reply


def _show(sources: list[Passage], notes: Console) -> None:
    for number, passage in enumerate(sources, 1):
        notes.print(_CONTROL.sub("", f"[{number}] {passage.place}: {passage.text}"), emoji=False)
