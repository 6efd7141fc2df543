import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import psutil
import pytest
import tiny

from plato_fiction import Chatbot

QUESTIONS = ["hi", "tea ?", "the ship sails", "海が見える。", "hello all", "yes please", "at dawn", "hi all"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A GPT-2, which fails outright past its last position, behind `plato-fiction serve`."""
    folder = tmp_path_factory.mktemp("served") / "海 model"
    for part in tiny.model("gpt2"):
        part.save_pretrained(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = folder.parent / "log"
    command = [sys.executable, "-m", "plato_fiction", "serve", folder.name, "--port", str(port)]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder.parent, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 180
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", max_retries=0)
        yield client, folder, psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture
def ask(served):
    client, folder, _ = served

    def ask(messages, **options):
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        options = {"temperature": 0, "max_tokens": 12} | options
        return client.chat.completions.create(model=folder.name, messages=messages, **options)

    return ask


def text(completion):
    return completion.choices[0].message.content


def streamed(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_it_listens_on_loopback_and_lists_its_model(served):
    client, folder, process = served
    assert {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    assert [model.id for model in client.models.list()] == [folder.name]


def test_replies_equal_chatbots_streamed_or_not(served, ask):
    bot = Chatbot.from_pretrained(served[1])
    for question in QUESTIONS:
        assert text(ask(question)) == streamed(ask(question, stream=True))
        assert text(ask(question)).strip() == bot.reply(question, 1, 12, temperature=0)


def test_eight_clients_at_once_get_the_replies_that_one_does(ask):
    alone = [text(ask(question)) for question in QUESTIONS]
    assert len(set(alone)) > 2
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(lambda question: text(ask(question)), QUESTIONS)) == alone
        assert list(clients.map(lambda question: streamed(ask(question, stream=True)), QUESTIONS)) == alone


def test_temperature_samples_and_a_seed_repeats(ask):
    first, again, other = (text(ask("hi", temperature=1, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_names_tell_speakers_apart(ask):
    chats = [[{"role": "user", "name": name, "content": "hi"} for name in names] for names in ("AA", "BB", "AB")]
    one, same, two = (text(ask(chat, temperature=1, seed=0, max_tokens=40)) for chat in chats)
    assert one == same != two


def test_a_long_history_and_reply_stay_within_the_context(ask):
    history = [{"role": ("assistant", "user")[turn % 2], "content": "the ship sails"} for turn in range(200)]
    completion = ask([{"role": "developer", "content": [{"type": "text", "text": "tea"}]}, *history], max_tokens=5000)
    assert (completion.usage.total_tokens, completion.choices[0].finish_reason) == (256, "length")


def test_the_manuals_example_runs(served, pytestconfig):
    client, folder, _ = served
    manual = (pytestconfig.rootpath / "docs" / "chat.md").read_text(encoding="utf-8")
    example = re.findall("```python(.*?)```", manual, re.DOTALL)[1]
    exec(example.replace(":8000", f":{client.base_url.port}").replace('"out"', repr(folder.name)), scope := {})
    assert scope["answer"].usage.completion_tokens > 0


def test_a_bad_request_is_the_clients_error(ask):
    with pytest.raises(openai.BadRequestError) as caught:
        ask([{"role": "tool", "content": "hi"}])
    assert "system, user or assistant" in caught.value.response.text
