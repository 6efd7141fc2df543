import json
import shutil

import pytest
import torch
from hub_stand_in import HubStandIn
from peft import LoraConfig, get_peft_model

from plato_fiction.model import load_model


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HubStandIn(tmp_path / "hf-home") as stand_in:
        stand_in.patch(monkeypatch)
        yield stand_in


@pytest.fixture
def out(tmp_path, tiny_checkpoint):
    """A folder as `train --lora` leaves it, with private things wherever they can get to."""
    folder = tmp_path / "私の out"
    shutil.copytree(tiny_checkpoint, folder / "base")
    base, tokenizer = load_model(folder / "base")
    base.config.base_model = "someone/chat-base"
    base.config.save_pretrained(folder / "base")
    saved = ["role_embeddings", "type_embeddings"]
    lora = LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", modules_to_save=saved)
    adapted = get_peft_model(base, lora)
    for weight in filter(lambda weight: weight.requires_grad, adapted.parameters()):
        torch.nn.init.normal_(weight, std=0.2)
    adapted.save_pretrained(folder / "adapter")
    adapted.merge_and_unload().save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    training = {"learning_rate": 2e-4, "run_name": str(tmp_path), "hub_token": "hf_secret"}
    record = {
        "format_version": 1,
        "base": "someone/chat-base",
        "recipe": {
            "fiction": [str(tmp_path / "books")],
            "topic": "the sea",
            "keep": 0.25,
            "lora": True,
            "training": training,
        },
        "mix": [{"source": "fiction", "samples": 1200, "tokens": 54321, "share": 0.5, "repeats": 1.25}],
        "languages": ["en"],
        "steps": 60,
        "losses": {"before": {"fiction": 3.514}, "after": {"fiction": 3.208}},
        "versions": {"transformers": "5.27.1"},
    }
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "checkpoints" / "checkpoint-1").mkdir(parents=True)
    for name in ["heldout.jsonl", "recipe.yaml", "training_args.bin", "book.txt", ".env", "notes.py", "chats.json"]:
        for place in (folder, folder / "adapter", folder / "base"):
            (place / name).write_text("hf_secret")
    shutil.copy(folder / "model.safetensors", folder / "optimizer.safetensors")
    shutil.copy(folder / "model.safetensors", folder / "checkpoints" / "checkpoint-1")
    return folder
