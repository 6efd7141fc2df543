import pytest
from huggingface_hub import constants
from teacher_stand_in import TeacherStandIn


@pytest.fixture(autouse=True)
def empty_notebook(tmp_path, monkeypatch, remembered_embeddings):
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "home"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with TeacherStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def few_replays(monkeypatch):
    monkeypatch.setattr(
        "plato_fiction.synthesis.replay.plain_prompts", lambda _, kind: [f"{kind} {n}" for n in range(9)]
    )
