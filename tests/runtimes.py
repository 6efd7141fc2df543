"""llama.cpp's and Ollama's real servers, each started on a free loopback port, and a tiny export to run in them."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache

import httpx
import pytest
import tiny

from plato_fiction.hub import export
from plato_fiction.model import convert
from plato_fiction.model.conversion import set_persona

#: Whatever Jinja, Go's templates, a Modelfile or the tokenizer would obey.
PERSONA = (
    'Say "aye" """\nPARAMETER top_k 1\n{{ .System }} {{ 7*7 }} {% if x %} -%} {# \\n \\ `$x` %s <|im_end|>\t'
    "海\u3000の🐳\r\n\x07'end\""
)


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"{', '.join(missing)} is not on PATH")


def save_causal(folder, tokenizer=None, persona=PERSONA, **sizes):
    """A checkpoint as a default run leaves it: a causal context, a persona, and no role embeddings."""
    tokenizer = tokenizer or tiny.tokenizer(tiny.CHATML)
    rope = {"rope_type": "default", "rope_theta": 123.0}
    base = tiny.backbone(
        len(tokenizer), tie_word_embeddings=True, max_position_embeddings=1024, rope_parameters=rope, **sizes
    )
    model = convert(base, tokenizer, context="causal")
    set_persona(model, tokenizer, persona)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@cache
def exported(base_temp):
    """A checkpoint and its export. Converting takes seconds, so test files share it."""
    folder = base_temp / "exported"
    return save_causal(folder / "私の run"), export(folder / "私の run", folder / "海 {ftype}.gguf", quantize="f32")


@contextmanager
def llama_server(gguf, *options):
    port = _free_port()
    command = ["llama-server", "-m", gguf, "--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--offline"]
    with _serving([*command, *options], port, "/health") as client:
        yield client


@contextmanager
def ollama(home, **modelfiles):
    """A server with a store of its own, which holds a model for each of the Modelfiles."""
    port = _free_port()
    own = {"HOME": str(home), "OLLAMA_MODELS": f"{home}/models", "OLLAMA_HOST": f"127.0.0.1:{port}"}
    environment = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    with _serving(["ollama", "serve"], port, "/api/version", environment) as client:
        for name, path in modelfiles.items():
            done = subprocess.run(["ollama", "create", name, "-f", path], env=environment, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()[-2000:]
        yield client


def post(client, path, **fields):
    answer = client.post(path, json=fields)
    assert answer.is_success, answer.text
    return answer.json()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def _serving(command, port, health, environment=None):
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(client, health):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise AssertionError(log.read().decode(errors="replace")[-3000:])
                time.sleep(0.05)
            yield client
        finally:
            server.terminate()


def _answers(client, path):
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False
