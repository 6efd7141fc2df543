import json
import os

import hypothesis
import pytest

os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if "PYTEST_XDIST_WORKER" in os.environ:  # Workers already fill the cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


def _save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A folder with a plain, random ChatML model."""
    import tiny

    tokenizer = tiny.tokenizer(tiny.CHATML)
    return _save(
        tmp_path_factory.mktemp("tiny-base"), tiny.backbone(len(tokenizer), tie_word_embeddings=True), tokenizer
    )


@pytest.fixture(scope="session", autouse=True)
def no_large_judge(tmp_path_factory):
    """A test that wants a judge of sense names one. The default would download 6 GB."""
    from plato_fiction.evaluation import sense

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sense, "default_judge", lambda *_: "none")
        yield


_VECTORS = {}


@pytest.fixture
def remembered_embeddings(monkeypatch):
    """Every test that writes lessons would embed the same words and passages again."""
    import numpy as np

    from plato_fiction.text.embeddings import embed

    def remembered(texts):
        new = [text for text in dict.fromkeys([*texts, ""]) if text not in _VECTORS]
        _VECTORS.update(zip(new, embed(new), strict=True) if new else ())
        return np.array([_VECTORS[text] for text in texts]).reshape(len(texts), len(_VECTORS[""]))

    for module in ("conversations", "shelf"):
        monkeypatch.setattr(f"plato_fiction.synthesis.{module}.embed", remembered)


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """A folder with a converted, random model that reads its context bidirectionally."""
    import tiny

    return _save(tmp_path_factory.mktemp("tiny-checkpoint"), *tiny.model())


@pytest.fixture(scope="session")
def settings(tmp_path_factory, tiny_base):
    """A recipe's settings for a run of a moment."""
    import tiny

    data = tmp_path_factory.mktemp("本 and chats")
    for style in ("narration", "dialogue"):
        (data / f"{style}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in tiny.sessions(40, style)))
    sources = {"teacher": "none", "fiction": str(data / "narration.jsonl"), "dialogue": str(data / "dialogue.jsonl")}
    return sources | {"base": str(tiny_base), "max_steps": 4, "max_length": 96, "min_reply_words": 0, "bf16": False}
