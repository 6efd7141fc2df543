"""Every way of publishing, then loading where plato_fiction cannot be imported. Both sides are new processes."""

import json
import subprocess
import sys

import pytest
from hub_stand_in import TOKEN, HubStandIn

PUBLISH = """
import json, sys, torch, tiny
from datasets import load_dataset
from peft import LoraConfig
from transformers import TrainingArguments
from plato_fiction import PlatoKTrainer, load_model
from plato_fiction.hub import push

base, checkpoint = sys.argv[1:]
expected = {}

def note(name, model, tokenizer):
    chat = [{"role": "user", "content": "hi"}]
    ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    expected[name] = model.eval().cpu()(**ids).logits[0, -1].tolist()

model, tokenizer = load_model(checkpoint)
push(checkpoint, "me/merged")
model.push_to_hub("me/method")
tokenizer.push_to_hub("me/method")
note("me/merged", model, tokenizer)
note("me/method", model, tokenizer)

for name, lora in (("me/trainer", None), ("me/adapter", LoraConfig())):
    args = TrainingArguments(name, hub_model_id=name, max_steps=2, learning_rate=0.02, use_cpu=True, report_to=[])
    trainer = PlatoKTrainer(base, args, train_dataset=tiny.sessions(8), peft_config=lora)
    trainer.train()
    trainer.push_to_hub()
    note(name, trainer.model, trainer.processing_class)
trainer.model.push_to_hub("me/peft")
note("adapter through load_model", *load_model("me/adapter"))

from plato_fiction.model import to_plain
model, tokenizer = load_model(base)
for part in (to_plain(model), tokenizer):
    part.save_pretrained("plain")
push("plain", "me/plain")
note("me/plain", model, tokenizer)

with open("book.txt", "w") as book:
    book.write("The ship sailed at dawn, and the whole town came down to the quay to watch her go. " * 9)
load_dataset("plato_fiction", data_files="book.txt").push_to_hub("me/sessions", private=True)
json.dump(expected, open("expected.json", "w"))
"""

LOAD = """
import json, re, sys
sys.modules["plato_fiction"] = None
from huggingface_hub import ModelCard
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

found = {}

def note(name, model, tokenizer):
    chat = [{"role": "user", "content": "hi"}]
    ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    found[name] = model(**ids).logits[0, -1].tolist()

for name in ("me/merged", "me/trainer", "me/adapter", "me/plain"):
    [snippet] = re.findall("```python(.*?)```", ModelCard.load(name).text, re.DOTALL)
    exec(snippet, scope := {})
    note(name, scope["model"], scope["tokenizer"])
remote = {"trust_remote_code": True}
tokenizer = AutoTokenizer.from_pretrained("me/method", **remote)
note("me/method", AutoModelForCausalLM.from_pretrained("me/method", **remote), tokenizer)
note("adapter through peft", AutoPeftModelForCausalLM.from_pretrained("me/adapter", **remote), tokenizer)
json.dump(found, open("found.json", "w"))
"""


@pytest.fixture(scope="module")
def trip(tmp_path_factory, tiny_base, tiny_checkpoint, pytestconfig):
    folder = tmp_path_factory.mktemp("trip")
    with HubStandIn(folder / "home") as hub:
        for script, home, cwd in ((PUBLISH, "author", folder), (LOAD, "reader", tmp_path_factory.mktemp("reader"))):
            env = hub.environment() | {
                "HF_HOME": str(folder / home),
                "PYTHONPATH": str(pytestconfig.rootpath / "tests"),
            }
            command = [sys.executable, "-c", script, tiny_base, tiny_checkpoint]
            result = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, input="", timeout=240)
            assert result.returncode == 0, result.stderr[-3000:]
    logits = [json.loads(path.read_text()) for path in (folder / "expected.json", cwd / "found.json")]
    return hub.repos, *logits


def test_each_way_of_publishing_loads_to_the_same_logits_by_its_cards_snippet(trip):
    _, expected, found = trip
    for name in ("me/merged", "me/method", "me/trainer", "me/adapter", "me/plain"):
        assert found[name] == pytest.approx(expected[name], abs=1e-4), name
    for logits in (found["adapter through peft"], expected["adapter through load_model"]):
        assert logits == pytest.approx(expected["me/adapter"], abs=1e-4)
    assert expected["me/adapter"] != pytest.approx(expected["me/plain"], abs=1e-2)


def test_all_of_it_is_private_and_holds_no_path_token_or_training_state(trip, tmp_path_factory):
    repos = trip[0]
    assert all(repo.private for repo in repos.values())
    assert set(repos["me/trainer"].files) == set(repos["me/method"].files) == set(repos["me/merged"].files)
    assert set(repos["me/peft"].files) == set(repos["me/adapter"].files)
    for name, repo in repos.items():
        for file, content in repo.files.items():
            assert str(tmp_path_factory.getbasetemp()).encode() not in content, (name, file)
            assert TOKEN.encode() not in content


def test_sessions_push_as_a_dataset(trip):
    repo = trip[0]["datasets/me/sessions"]
    assert any(name.endswith(".parquet") for name in repo.files)
    assert "turns" in [feature["name"] for feature in repo.metadata["dataset_info"]["features"]]
