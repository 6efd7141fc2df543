import asyncio
import json
import shutil

import novella
import pytest
import tiny
from fastapi.testclient import TestClient
from huggingface_hub import constants
from typer.testing import CliRunner

from plato_fiction import Chatbot
from plato_fiction.apps.chat_page import chat_page
from plato_fiction.apps.server import chat_server
from plato_fiction.cli import app
from plato_fiction.inference import Library

ASKED = "What is Merrin's parrot called?"


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path / "cache")
    (path := tmp_path / "compass.txt").write_text(novella.ENGLISH.replace("Biscuit", "<i>Biscuit :bird:"))
    return path.rename(tmp_path / "<b>compass.txt")


def test_the_terminal_shows_sources_apart_from_the_replies(tiny_checkpoint, book):
    words = ["chat", str(tiny_checkpoint), "--books", str(book), "--max-new-tokens", "2"]
    result = CliRunner().invoke(app, words, input=f"{ASKED}\nHello.\n", catch_exceptions=False)
    assert result.stderr.count("[1] <b>compass.txt, chapter 1: ") == 1
    assert ":bird:" in result.stderr and "Biscuit" not in result.stdout


def test_a_runs_own_index_can_be_left_shut(tiny_checkpoint, book, tmp_path, monkeypatch):
    run = str(shutil.copytree(tiny_checkpoint, tmp_path / "run"))
    Library.from_books(book).save(tmp_path / "run" / "index")
    served = []
    monkeypatch.setattr("uvicorn.run", lambda server, **_: served.append(TestClient(server)))
    monkeypatch.setattr("plato_fiction.cli.inference.check_address", lambda *_: None)
    body = {"messages": [{"role": "user", "content": ASKED}], "max_tokens": 1}
    for flags in ([], ["--no-books"]):
        result = CliRunner().invoke(app, ["chat", run, "--max-new-tokens", "1", *flags], ASKED, catch_exceptions=False)
        CliRunner().invoke(app, ["serve", run, *flags], catch_exceptions=False)
        answer = served[-1].post("/v1/chat/completions", json=body).json()
        assert ("Biscuit" in result.stderr) == ("sources" in answer) == (not flags)


def test_the_page_shows_sources_as_text(book):
    page = chat_page([("out", Chatbot(*tiny.model(), books=book))], candidates=2, max_new_tokens=2)
    [answer] = {event.fn for event in page.fns.values() if event.name == "answer"}

    async def updates():
        return [update async for update in answer(ASKED, "", "", 2, 2, [[]], {})]

    *_, [*_, sources, _] = asyncio.run(updates())
    assert "&lt;b&gt;compass.txt, chapter 1" in sources and "Biscuit" in sources


def test_the_server_sends_sources_whole_or_streamed(book):
    bot = Chatbot(*tiny.model(), books=book)
    client = TestClient(chat_server(bot, "out"))

    def post(text, **fields):
        body = {"messages": [{"role": "user", "content": text}], "max_tokens": 3, **fields}
        return client.post("/v1/chat/completions", json=body)

    expected = [{"book": book.name, "chapter": 1, "text": bot.sources(ASKED)[0].text}]
    assert post(ASKED).json()["sources"] == expected and "sources" not in post("Hello.").json()
    chunks = [json.loads(line[6:]) for line in post(ASKED, stream=True).text.splitlines() if line.startswith("data: {")]
    assert [chunk.get("sources") for chunk in chunks] == [None] * (len(chunks) - 1) + [expected]
