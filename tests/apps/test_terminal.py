import pytest
from typer.testing import CliRunner

from plato_fiction import Chatbot, InputError
from plato_fiction.cli import app


def chat(*arguments, typed=""):
    return CliRunner().invoke(app, ["chat", *map(str, arguments)], input=typed, catch_exceptions=False).stdout


@pytest.mark.parametrize("candidates", [1, 3])
def test_each_line_gets_the_chatbots_reply(tiny_checkpoint, candidates):
    reply = Chatbot.from_pretrained(tiny_checkpoint).reply("海", candidates, 20, seed=4, system="tea")
    options = ["--candidates", candidates, "--max-new-tokens", 20, "--seed", 4, "--system", "tea"]
    shown = chat(tiny_checkpoint, *options, typed="海\n")
    assert shown.endswith("\n") and any(map(str.isalnum, reply))
    assert list(filter(str.isalnum, shown)) == list(filter(str.isalnum, reply))


def test_history_names_and_commands(tiny_checkpoint, monkeypatch):
    asked = []

    def reply(self, messages, candidates, **options):
        asked.append([(message.get("name") or message["role"], message["content"]) for message in messages])
        if messages[-1]["content"] == "oops":
            raise KeyboardInterrupt
        return "aye"

    monkeypatch.setattr(Chatbot, "reply", reply)
    chat(tiny_checkpoint, "--candidates", 2, typed="hi\n\noops\n/as Ann\ntea?\n/help\n/reset\nagain\n/quit\nunheard\n")
    start = [("user", "hi"), ("assistant", "aye")]
    assert asked == [start[:1], [*start, ("user", "oops")], [*start, ("Ann", "tea?")], [("Ann", "again")]]


def test_a_reply_cannot_drive_the_terminal(tiny_checkpoint, monkeypatch):
    monkeypatch.setattr(Chatbot, "stream", lambda *args, **options: ["[bold]a\x1b[2J", "\x9bb\r\nc"])
    assert chat(tiny_checkpoint, typed="hi\n") == "[bold]a[2Jb\nc\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["./nowhere"], "no model folder"), (["a", "b"], "two with --web"), (["a", "--candidates", 0], "candidates")],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        chat(*arguments)
