"""What version 1 stored must open in every release. The fixtures are never regenerated."""

import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import plato_fiction
from plato_fiction import Recipe, load_model, load_sessions
from plato_fiction.model import ChatEncoder

V1 = Path(__file__).parent / "fixtures/v1"
EXPECTED = json.loads((V1 / "expected.json").read_bytes())


def check_logits(model):
    logits = model(torch.tensor([EXPECTED["input_ids"]])).logits[0, -1, :16]
    assert logits.tolist() == pytest.approx(EXPECTED["logits"], abs=1e-4)


def test_the_checkpoint_reads_a_chat_as_it_did():
    model, tokenizer = AutoModelForCausalLM.from_pretrained(V1 / "model"), AutoTokenizer.from_pretrained(V1 / "model")
    assert ChatEncoder(tokenizer, model.config).encode_prompt(EXPECTED["messages"]) == EXPECTED["input_ids"]
    check_logits(model)


def test_the_adapter_opens_on_its_base():
    check_logits(load_model(V1 / "model/adapter")[0])


def test_the_sessions_come_back_whole():
    stored = [json.loads(line) for line in (V1 / "sessions.jsonl").read_bytes().splitlines()]
    assert load_sessions(V1 / "sessions.jsonl").to_list() == stored


def test_the_recipe_keeps_its_meaning_and_runs(tmp_path):
    recipe = Recipe.load(V1 / "recipe.yaml")
    assert (recipe.lora, recipe.strength, recipe.context) == (True, 0.5, "bidirectional")
    resolved = Recipe.load(plato_fiction.train(recipe, out=tmp_path) / "recipe.yaml")
    assert resolved.model_dump(include=recipe.model_fields_set) == recipe.model_dump(exclude_unset=True)
