"""A real llama-server as the teacher. Its model is random, so only the exchange is tested."""

import pytest
from runtimes import exported, llama_server, needs

from plato_fiction import InputError
from plato_fiction.synthesis.prompts import Request
from plato_fiction.synthesis.teachers import ServerTeacher

#: Random bytes are not text, so the model is held to letters.
GRAMMAR = "root ::= [a-z ]{200}"


@needs("llama-server")
def test_llama_server_teaches(tmp_path_factory, monkeypatch):
    gguf = exported(tmp_path_factory.getbasetemp())[1].path
    requests = [Request([{"role": "user", "content": text}], "Aye") for text in ("Tea?", "海が見える。", "Tea?")]
    with llama_server(gguf, "--api-key", "open-sesame", "--parallel", "1", "--grammar", GRAMMAR) as server:
        url = str(server.base_url.join("/v1"))
        monkeypatch.setenv("OPENAI_API_KEY", "open-sesame")
        teacher = ServerTeacher(url, None, 'Begin with "{}".')
        first = teacher.write(requests, max_tokens=8, temperature=1.0, seed=5)

        monkeypatch.setenv("OPENAI_API_KEY", "wrong")
        with pytest.raises(InputError, match="refused the key"):
            ServerTeacher(url, None, "{}").write(requests, max_tokens=8, temperature=1.0, seed=5)

    assert teacher.name == gguf.name
    assert len({written.text for written in first}) == 3  # Each request has a seed of its own.
    assert all(written.text and not written.finished for written in first)
