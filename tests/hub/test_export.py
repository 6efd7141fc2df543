"""Export, as far as it needs no other program."""

import hashlib
import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import tiny
import torch
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from model.families import FAMILIES, stock_model, tokenizer_of
from runtimes import PERSONA, save_causal
from transformers import AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

from plato_fiction import InputError, load_model
from plato_fiction.cli import app
from plato_fiction.hub import export, push
from plato_fiction.hub.exporting import distillation, llama_cpp, ollama
from plato_fiction.hub.exporting.stock import save_stock
from plato_fiction.model import ChatEncoder, convert

CHAT = [{"role": "user", "content": "海が見える。"}, {"role": "assistant", "content": "tea?"}]
CHAT += [{"role": "user", "content": "yes please"}]
STOCK_FILES = {"config.json", "generation_config.json", "model.safetensors", "README.md", "Modelfile"}
STOCK_FILES |= {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def causal(tmp_path_factory):
    return save_causal(tmp_path_factory.mktemp("causal"))


@pytest.fixture
def few_lessons(monkeypatch):
    monkeypatch.setattr(distillation, "TURNS", 1)
    monkeypatch.setattr(distillation, "REPLY_TOKENS", 8)


def test_a_causal_run_becomes_its_base_architecture_exactly(causal, tmp_path):
    result = CliRunner().invoke(app, ["export", str(causal), "--format", "transformers", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert "Distilling" not in result.output
    model, tokenizer = load_model(causal)
    stock, stock_tokenizer = (kind.from_pretrained(tmp_path) for kind in (AutoModelForCausalLM, AutoTokenizer))
    ids = stock_tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    assert ids[0].tolist() == ChatEncoder(tokenizer, model.config).encode_prompt(CHAT)
    assert PERSONA in stock_tokenizer.decode(ids[0]).replace("\u2060", "")
    assert type(stock).__name__ == "LlamaForCausalLM"
    assert torch.equal(stock(ids).logits, model(ids).logits)
    assert stock.generation_config.eos_token_id == model.generation_config.eos_token_id


ROPES = {
    "llama": ({"rope_type": "linear", "factor": 2.0, "rope_theta": 50.0}, {"rope_theta", "rope_scaling"}),
    "gpt_neox": ({"rope_theta": 50.0, "partial_rotary_factor": 0.5}, {"rotary_emb_base", "rotary_pct"}),
}


@pytest.mark.parametrize("kind", ROPES)
def test_a_reader_of_the_older_settings_finds_the_same_model(kind, tmp_path):
    rope, older = ROPES[kind]
    model, tokenizer = tiny.model(kind, context="causal", rope_parameters=dict(rope))
    model.model.role_embeddings.weight.data.zero_()
    model.model.type_embeddings.weight.data.zero_()
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|im_start|>"]})
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "run")
    out = export(tmp_path / "run", tmp_path / "stock", format="transformers").path

    config, settings = (json.loads((out / name).read_bytes()) for name in ("config.json", "tokenizer_config.json"))
    assert older <= config.keys()
    del config["rope_parameters"]
    (out / "config.json").write_text(json.dumps(config))
    ids = torch.arange(20)[None]
    assert torch.equal(AutoModelForCausalLM.from_pretrained(out)(ids).logits, model(ids).logits)
    assert "extra_special_tokens" not in settings
    assert settings["chat_template"] == tokenizer.chat_template
    assert settings["added_tokens_decoder"][str(tokenizer.eos_token_id)]["content"] == "<|im_end|>"


@pytest.mark.parametrize("name", ["gemma-3", "gemma-4", "granite-4-h", "qwen3.5"])
def test_the_older_settings_do_not_mislead_this_transformers(name, tmp_path):
    tokenizer = tokenizer_of(FAMILIES[name])
    model = convert(stock_model(FAMILIES[name], len(tokenizer)), tokenizer, context="causal")
    save_stock(model, tokenizer, tmp_path, [])
    ids = torch.arange(20, 60)[None]
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits, model(ids).logits)


@pytest.mark.parametrize("part", ["", "adapter"])
def test_nothing_private_goes_with_it_and_the_run_is_unchanged(out, part, tmp_path, few_lessons):
    before = contents(out)
    result = export(out / part, tmp_path / "stock", format="transformers", distill=False)
    written = contents(result.path)
    assert set(map(str, written)) == STOCK_FILES
    assert not [name for name, data in written.items() if b"hf_secret" in data or str(tmp_path).encode() in data]
    assert contents(out) == before
    assert result.gap.divergence > 0
    assert result.gap.undistilled is None
    # The run's losses are not this model's.
    assert not re.search("trust_remote_code|held-out loss", written[Path("README.md")].decode())


def test_a_pushed_export_keeps_its_base_in_its_card(out, tmp_path, hub, few_lessons):
    push(export(out, tmp_path / "stock", format="transformers", distill=False).path, "me/stock")
    assert hub.repos["me/stock"].metadata["base_model"] == "someone/chat-base"


def test_distillation_brings_the_saved_model_nearer_on_other_chats(tmp_path, monkeypatch):
    monkeypatch.setattr(distillation, "REPLY_TOKENS", 12)
    monkeypatch.setattr(distillation, "TURNS", 2)
    source = Path(__file__).parents[1] / "fixtures/v2/model"
    model, tokenizer = load_model(source)
    encoder = ChatEncoder(tokenizer, model.config)
    prompts = [encoder.encode_prompt([{"role": "user", "content": word}]) for word in tiny.WORDS]

    @torch.no_grad()
    def divergence(distill):
        result = export(source, tmp_path / str(distill), format="transformers", distill=distill)
        assert bool(result.gap.undistilled) == distill
        stock = AutoModelForCausalLM.from_pretrained(result.path)
        ours, theirs = (
            torch.stack([each(torch.tensor([ids])).logits[0, -1] for ids in prompts]).log_softmax(-1)
            for each in (stock, model)
        )
        return torch.nn.functional.kl_div(ours, theirs, log_target=True, reduction="batchmean")

    assert divergence(True) < 0.8 * divergence(False)


def test_a_distillation_that_does_harm_is_thrown_away(tiny_checkpoint, tmp_path, monkeypatch, few_lessons):
    def spoil(student, lessons):
        for weight in filter(lambda weight: weight.requires_grad, student.parameters()):
            torch.nn.init.constant_(weight, torch.nan)

    monkeypatch.setattr(distillation, "_train", spoil)
    results = [export(tiny_checkpoint, tmp_path / str(on), format="transformers", distill=on) for on in (True, False)]
    assert contents(results[0].path) == contents(results[1].path)
    assert results[0].gap == results[1].gap


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("taken.gguf", {}, "--overwrite"),
        ("model.bin", {}, "ends in .gguf"),
        ("model.gguf", {"quantize": "q9"}, "takes f16"),
        ("model.gguf", {"quantize": "q4_k_m"}, "needs llama.cpp's llama-quantize"),
        ("model.gguf", {"format": "onnx"}, "gguf or transformers"),
        ('a"b.gguf', {}, "Ollama cannot read"),
        ("model.gguf", {"format": "transformers"}, "is a folder"),
        ("new", {"format": "transformers", "quantize": "q8_0"}, "not quantised"),
        (".", {"format": "transformers", "overwrite": True}, "holds other files"),
    ],
)
def test_bad_requests_are_refused(causal, tmp_path, monkeypatch, name, options, complaint):
    monkeypatch.setenv("PATH", "")
    (tmp_path / "taken.gguf").write_bytes(b"mine")
    with pytest.raises(InputError, match=complaint):
        export(causal, tmp_path / name, **options)
    assert contents(tmp_path) == {Path("taken.gguf"): b"mine"}


def test_a_model_that_is_cut_short_is_refused(causal, tmp_path):
    weights = shutil.copytree(causal, tmp_path / "run") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        export(tmp_path / "run", tmp_path / "model.gguf")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Where the converter's archive would be, in an empty cache."""
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")
    return tmp_path / "assets/plato-fiction/llama.cpp/source" / f"llama_cpp_python-{llama_cpp.VERSION}.tar.gz"


def test_offline_the_message_says_where_the_archive_goes_and_only_the_right_one_will_do(cache, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=f"not in the cache.*{re.escape(str(cache))}"):
        llama_cpp.fetch(print)
    cache.write_bytes(b"another")
    with pytest.raises(InputError, match="is damaged"):
        llama_cpp.fetch(print)
    monkeypatch.setattr(llama_cpp, "SHA256", hashlib.sha256(b"another").hexdigest())
    assert llama_cpp.fetch(print) == cache


def test_an_archive_with_another_hash_is_neither_run_nor_kept(cache, tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    with tarfile.open(index / cache.name, "w:gz") as archive:
        setup = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
        member = tarfile.TarInfo("source/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    with pytest.raises(OSError, match=r"(?i)could not download.*hashes"):
        llama_cpp.fetch(print)
    assert not list(cache.parent.iterdir())
    assert not (tmp_path / "ran").exists()


def test_a_modelfile_is_replaced_only_if_it_is_ours_and_for_this_model(causal, tmp_path):
    ours = export(causal, tmp_path / "stock", format="transformers").modelfile
    first, second = tmp_path / "Modelfile", tmp_path / "b.Modelfile"
    assert ollama.place_beside(tmp_path / "a.gguf") == first
    first.write_bytes(ollama.pointed_at("a.gguf", ours))
    assert ollama.place_beside(tmp_path / "a.gguf") == first
    assert ollama.place_beside(tmp_path / "b.gguf") == second
    second.write_bytes(ollama.pointed_at("b.gguf", ours).replace(b"top_k 10", b"top_k 20"))
    with pytest.raises(InputError, match="your own text"):
        ollama.place_beside(tmp_path / "b.gguf")


@given(st.text('a海🐳"\\{}`\n\r\0\u2060\u3000\x85é'))
def test_any_text_makes_one_printable_go_string(text):
    literal = ollama.go_string(text)
    assert literal.isprintable()
    assert literal.count('"') == 2
    assert literal[1:-1].encode("ascii", "backslashreplace").decode("unicode_escape") == text
