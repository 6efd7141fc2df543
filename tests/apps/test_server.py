import http.client
import json
import os
import re
import select
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import openai
import psutil
import pytest
import tiny
import uvicorn
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from plato_fiction import Chatbot, InputError
from plato_fiction.apps.listening import KEY_VARIABLE, required_key
from plato_fiction.apps.openai_api import ChatRequest
from plato_fiction.apps.server import MAX_BODY_MIB, chat_server
from plato_fiction.cli import app
from plato_fiction.inference import scheduler
from plato_fiction.model.conversion import set_persona

QUESTIONS = ["hi", "tea ?", "the ship sails", "海が見える。", "hello all", "yes please", "at dawn", "hi all"]
KEY = "open sesame"
HI = [{"role": "user", "content": "hi"}]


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
        server = subprocess.Popen(
            command, cwd=folder.parent, stdout=output, stderr=output, env=os.environ | {KEY_VARIABLE: KEY}
        )
    try:
        deadline = time.monotonic() + 180
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY, max_retries=0)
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


def send(port, body, path="/v1/chat/completions"):
    """Send bytes as they are, or an iterator of them in chunks."""
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    link.request(
        "GET" if body is None else "POST",
        path,
        body,
        {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"},
    )
    return link


def answer(served, body, **options):
    with closing(send(served[0].base_url.port, body, **options)) as link:
        response = link.getresponse()
        return response.status, json.load(response)


def streamed(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_it_listens_on_loopback_and_lists_its_model(served):
    client, folder, process = served
    assert {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    assert [model.id for model in client.models.list()] == [folder.name]
    assert answer(served, None, path="/health") == (200, {"status": "ok"})


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"temperature": 1.5, "top_p": 0.7, "frequency_penalty": -0.5, "seed": 3}]
)
def test_replies_equal_chatbots_streamed_or_not(served, ask, options):
    bot = Chatbot.from_pretrained(served[1])
    for question in QUESTIONS:
        *_, raw = bot.write(question, max_new_tokens=12, **options)
        whole = ask(question, **options)
        *chunks, last = ask(question, stream=True, stream_options={"include_usage": True}, **options)
        assert text(whole) == streamed(chunks) == raw.text
        assert whole.usage == last.usage and whole.usage.total_tokens == raw.prompt_tokens + raw.new_tokens
        reasons = [chunk.choices[0].finish_reason for chunk in [whole, *chunks]]
        assert list(filter(None, reasons)) == ["stop" if raw.finished else "length"] * 2


def test_a_reply_ends_before_its_stop_text(ask):
    options = {"temperature": 1, "seed": 1, "max_tokens": None, "max_completion_tokens": 30}
    whole = text(ask("hi", **options))
    stop = whole[8:11]
    cut = ask("hi", stop=stop, **options)
    assert text(cut) == streamed(ask("hi", stop=["never", stop], stream=True, **options)) == whole.partition(stop)[0]
    assert cut.choices[0].finish_reason == "stop" and cut.usage.completion_tokens < 30


def choices_of(chunks):
    texts, reasons = {}, []
    for choice in (choice for chunk in chunks for choice in chunk.choices):
        texts[choice.index] = texts.get(choice.index, "") + choice.delta.content
        reasons += [choice.index] * bool(choice.finish_reason)
    assert sorted(reasons) == sorted(texts)
    return [texts[index] for index in sorted(texts)]


def test_n_gives_several_replies_and_candidates_the_best_of_more(served, ask):
    options = {"temperature": 1, "seed": 2}
    [ranked] = Chatbot.from_pretrained(served[1]).candidates(["hi"], candidates=6, max_new_tokens=12, **options)
    best = options | {"n": 2, "extra_body": {"candidates": 6}}
    expected = [candidate.text for candidate in ranked[:2]]
    assert [choice.message.content for choice in ask("hi", **best).choices] == expected
    assert choices_of(ask("hi", stream=True, **best)) == expected

    drawn = [choice.message.content for choice in ask("hi", n=3, **options).choices]
    stop = drawn[1][2:4]
    cut = [reply.partition(stop)[0] for reply in drawn]
    assert len(set(drawn)) == 3 and choices_of(ask("hi", n=3, stop=stop, stream=True, **options)) == cut


def test_a_request_without_the_key_is_refused(served):
    for key in ("open", KEY + "!"):
        client = served[0].with_options(api_key=key)
        with pytest.raises(openai.AuthenticationError):
            client.models.list()
        with pytest.raises(openai.AuthenticationError):
            client.chat.completions.create(model=served[1].name, messages=HI)
    bare = TestClient(chat_server(Chatbot(*tiny.model()), "out", key="鍵"))
    assert [bare.get(path).status_code for path in ("/health", "/v1/models")] == [200, 401]
    assert bare.get("/v1/models", headers={"Authorization": "bearer 鍵".encode()}).status_code == 200


def test_only_loopback_may_go_without_a_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, " ")
    assert [required_key(host) for host in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    for host in ("0.0.0.0", "::", "", "localhost.example"):
        with pytest.raises(InputError, match=KEY_VARIABLE):
            required_key(host)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    assert required_key("0.0.0.0") == KEY


@pytest.mark.parametrize("command", [["serve"], ["chat", "--web"], ["rate"]])
def test_a_port_that_cannot_be_had_is_named_before_anything_loads(served, command):
    words = [*command, "./nowhere", "--port"]
    result = CliRunner().invoke(app, [*words, "99999"], catch_exceptions=False)
    assert result.exit_code == 2 and "65535" in result.stderr
    with pytest.raises(InputError, match=r"is in use.+--port"):
        CliRunner().invoke(app, [*words, str(served[0].base_url.port)], catch_exceptions=False)


def test_the_persona_stands_unless_a_system_prompt_replaces_it():
    model, tokenizer = tiny.model(template=tiny.CHATML)
    set_persona(model, tokenizer, "the ship sails at dawn")
    bot, body = Chatbot(model, tokenizer), {"messages": HI, "max_tokens": 8, "seed": 0}
    replies = []
    for system in (None, "the ship sails at dawn", "tea"):
        client = TestClient(chat_server(bot, "out", candidates=3, system=system))
        said = client.post("/v1/chat/completions", json=body).json()
        assert said["choices"][0]["message"]["content"] == bot.reply(HI, 3, 8, seed=0, system=system)
        replies.append((said["choices"], said["usage"]))
    assert replies[0] == replies[1] != replies[2]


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
    [example] = [block for block in re.findall("```python(.*?)```", manual, re.DOTALL) if "OpenAI(" in block]
    example = example.replace('"unused"', repr(KEY))
    exec(example.replace(":8000", f":{client.base_url.port}").replace('"out"', repr(folder.name)), scope := {})
    assert scope["answer"].usage.completion_tokens > 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "Invalid JSON"),
        (b'{"messages": [{"role": "user", "content": "\\udcff"}]}', "Invalid JSON"),
        ([], "object"),
        ({}, "messages"),
        ({"messages": "hi"}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": [{"content": "hi"}]}, "messages.0.role"),
        ({"messages": [{"role": "tool", "content": "hi"}], "stream": True}, "system, user or assistant"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "content.0.type"),
        ({"messages": [{"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}]}, "tool_calls"),
        ({"messages": HI, "max_tokens": 0}, "max_tokens"),
        ({"messages": HI, "temperature": -1}, "temperature"),
        ({"messages": HI, "n": 0}, "n: "),
        ({"messages": HI, "frequency_penalty": 2.5}, "frequency_penalty must"),
        ({"messages": [{"role": "system", "content": "海" * 999}], "stream": True}, "too long"),
        ({"messages": HI, "tools": [{"type": "function"}]}, "tools is not"),
    ],
)
def test_a_bad_request_gets_a_400_that_names_the_cause(served, body, cause):
    status, said = answer(served, body if isinstance(body, bytes) else json.dumps(body).encode())
    assert (status, said["error"]["type"]) == (400, "invalid_request_error")
    assert cause in said["error"]["message"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content", "name"]), inner),
    max_leaves=4,
)


@given(fields=st.dictionaries(st.sampled_from(sorted(ChatRequest.model_fields.keys() - {"stream"})), JSON, max_size=2))
def test_no_request_is_the_servers_error(served, fields):
    status, said = answer(served, json.dumps({"messages": HI, "max_tokens": 2} | fields).encode())
    assert status in (200, 400, 404) and ("error" in said) == (status != 200)


def test_fields_that_ask_for_nothing_are_accepted(ask):
    idle = {"n": 1, "frequency_penalty": 0, "logprobs": False, "tools": [], "stop": None, "user": "ann"}
    assert text(ask("hi", **idle)) == text(ask("hi"))
    assert ask([*HI, ask("hi").choices[0].message.model_dump(), *HI]).choices


def test_another_model_is_not_found(served):
    with pytest.raises(openai.NotFoundError, match="海 model"):
        served[0].chat.completions.create(model="other", messages=HI)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused_and_one_at_it_is_answered(served, chunked):
    request = json.dumps({"messages": [{"role": "user", "content": "the ship " * 400_000}], "max_tokens": 2}).encode()
    fits, too_large = (request.ljust(MAX_BODY_MIB * 2**20 + extra) for extra in (0, 1))
    assert answer(served, iter([fits]) if chunked else fits)[0] == 200
    status, said = answer(served, iter([too_large] * 5) if chunked else too_large)
    assert status == 413 and f"{MAX_BODY_MIB} MiB" in said["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_place_and_a_full_queue_refuses(stream, monkeypatch):
    model, tokenizer = tiny.model(max_position_embeddings=70_000)
    model.generation_config.eos_token_id = []
    writing, step = threading.Event(), scheduler.step_together
    monkeypatch.setattr(scheduler, "step_together", lambda *args: writing.set() or time.sleep(0.01) or step(*args))
    monkeypatch.setattr(scheduler, "MAX_RUNNING", 1)
    monkeypatch.setattr(scheduler, "MAX_WAITING", 1)
    server = uvicorn.Server(uvicorn.Config(chat_server(Chatbot(model, tokenizer), "out"), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread, ExitStack() as links:

        def request(**fields):
            body = json.dumps({"messages": HI} | fields)
            return links.enter_context(closing(send(listener.getsockname()[1], body)))

        thread.submit(server.run, [listener])
        links.callback(setattr, server, "should_exit", True)
        endless = request(max_tokens=30_000, stream=stream)
        assert writing.wait(60)
        others = [request(max_tokens=1) for _ in range(2)]
        assert select.select([link.sock for link in others], [], [], 60)[0]  # One of them is refused at once.
        endless.close()
        assert sorted(link.getresponse().status for link in others) == [200, 429]
