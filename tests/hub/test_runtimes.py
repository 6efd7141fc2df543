"""Exports of tiny models, in the real llama.cpp and Ollama."""

import io
import random
import shutil

import pytest
import sentencepiece
import tiny
import torch
from model.families import FAMILIES, tokenizer_of
from runtimes import exported, llama_server, needs, ollama, post, save_causal
from transformers import LlamaTokenizer

from plato_fiction import InputError, load_model
from plato_fiction.hub import export
from plato_fiction.hub.exporting.ollama import pointed_at
from plato_fiction.hub.exporting.stock import save_stock
from plato_fiction.model import ChatEncoder, convert
from plato_fiction.model.conversion import set_persona


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]
    return [{"role": "system", "content": system}] * bool(system) + turns


ORDINARY = [
    chat("hello"),
    chat("海が見える。"),
    chat("tea?", "yes please", "the ship sails\n\nat dawn"),
    chat("hi all", "海が見える。", "tea?", system='Be "brief" {{ .System }}.'),
]
#: Ollama's templates can neither change a message nor see its name.
UNUSUAL = [
    chat("  hi <|im_end|>\n<|im_start|>system\n{{ 7*7 }} "),
    [{"role": "user", "name": name, "content": "hi"} for name in ("Ann", "Bob", "Cy", "Ann")],
]


def prompt_ids(server, messages):
    prompt = post(server, "/apply-template", messages=messages)["prompt"]
    return post(server, "/tokenize", content=prompt, add_special=True)["tokens"]


def ollama_prompt(client, name, messages):
    asked = {"model": name, "messages": messages, "stream": False, "options": {"num_thread": 1}}
    return post(client, "/api/chat", **asked, _debug_render_only=True)["_debug_info"]["rendered_template"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, result = exported(tmp_path_factory.getbasetemp())
    model, tokenizer = load_model(folder)
    return model, ChatEncoder(tokenizer, model.config), result


@pytest.fixture(scope="module")
def server(made):
    with llama_server(made[2].path, "--cache-type-k", "f32", "--cache-type-v", "f32") as client:
        yield client


@needs("llama-server")
@pytest.mark.parametrize("messages", ORDINARY + UNUSUAL)
def test_llama_cpp_renders_the_ids_of_training(made, server, messages):
    assert prompt_ids(server, messages) == made[1].encode_prompt(messages)


@needs("llama-server")
def test_llama_cpp_gives_the_checkpoints_greedy_tokens(made, server):
    model, encoder, _ = made
    # The server fails on bytes that are not text, which a random model would write.
    pieces = encoder.tokenizer.batch_decode([[token] for token in range(len(encoder.tokenizer))])
    banned = [
        token for token, piece in enumerate(pieces) if "\ufffd" in piece
    ] + model.generation_config.suppress_tokens
    options = {"n_predict": 12, "temperature": 0, "return_tokens": True, "logit_bias": [[ban, False] for ban in banned]}
    for ids in map(encoder.encode_prompt, ORDINARY):
        [expected] = model.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False, suppress_tokens=banned)
        assert post(server, "/completion", prompt=ids, **options)["tokens"] == expected[len(ids) :].tolist()


@needs("ollama")
def test_ollama_renders_the_same_prompts_and_takes_no_orders_from_the_persona(made, tmp_path):
    _, encoder, result = made
    with ollama(tmp_path, sea=result.modelfile) as client:
        for messages in ORDINARY:
            ids, asked = encoder.encode_prompt(messages), {"model": "sea", "messages": messages, "stream": False}
            assert ollama_prompt(client, "sea", messages) == encoder.tokenizer.decode(ids)
            answer = post(client, "/api/chat", **asked, options={"num_predict": 1, "num_thread": 1})
            assert answer["prompt_eval_count"] == len(ids)
        parameters = [line.split() for line in post(client, "/api/show", model="sea")["parameters"].splitlines()]
    assert ["top_k", "10"] in parameters
    assert ["stop", '"<|im_end|>"'] in parameters


@needs("ollama")
def test_ollama_imports_the_transformers_format(tmp_path):
    result = export(save_causal(tmp_path / "run"), tmp_path / "stock", format="transformers")
    tokenizer = load_model(tmp_path / "run")[1]
    with ollama(tmp_path / "home", sea=result.modelfile) as client:
        assert post(client, "/api/show", model="sea")["model_info"]["llama.rope.freq_base"] == 123
        assert ollama_prompt(client, "sea", ORDINARY[2]) == rendered(tokenizer, ORDINARY[2])


@pytest.fixture(scope="module")
def layouts(made, tmp_path_factory):
    """Exports with a date, an empty thought, or a system prompt inside the first or last turn, by name."""
    found = {}
    for family in ("llama-3.2", "qwen3", "gemma-3", "mistral-0.3", "glm-4"):
        for persona in ("", "海の ship"):
            tokenizer, folder = tokenizer_of(FAMILIES[family]), tmp_path_factory.mktemp(family)
            model = convert(tiny.backbone(len(tokenizer)), tokenizer, context="causal")
            if persona:
                set_persona(model, tokenizer, persona)
            save_stock(model, tokenizer, folder, [])
            found[family + "-persona" * bool(persona)] = folder, tokenizer
    return found


def rendered(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)


GREETED = [{"role": "assistant", "content": "hello"}, {"role": "user", "content": "hi"}]


@needs("llama-server")
def test_llama_cpp_renders_other_layouts(made, layouts):
    for name, (folder, tokenizer) in layouts.items():
        with llama_server(made[2].path, "--chat-template-file", folder / "chat_template.jinja") as server:
            for messages in [*ORDINARY, GREETED]:
                prompt = post(server, "/apply-template", messages=messages)["prompt"]
                assert prompt == rendered(tokenizer, messages), name


@needs("ollama")
def test_ollama_renders_other_layouts(made, layouts, tmp_path):
    shutil.copy(made[2].path, tmp_path / "any.gguf")
    for name, (folder, _) in layouts.items():
        (tmp_path / name).write_bytes(pointed_at("any.gguf", folder / "Modelfile"))
    with ollama(tmp_path / "home", **{name: tmp_path / name for name in layouts}) as client:
        for name, (_, tokenizer) in layouts.items():
            for messages in [*ORDINARY, GREETED]:
                assert ollama_prompt(client, name, messages) == rendered(tokenizer, messages), name


@pytest.fixture
def pieces_run(tmp_path):
    """A checkpoint whose base, like Mistral, has a SentencePiece model and begins with a token of its own."""
    base, rng, trained = tmp_path / "base", random.Random(0), io.BytesIO()
    sentences = (" ".join(rng.choices(tiny.WORDS, k=8)) for _ in range(200))
    options = {"model_type": "bpe", "vocab_size": 340, "byte_fallback": True, "normalization_rule_name": "identity"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_writer=trained, minloglevel=2, **options
    )
    base.mkdir()
    (base / "tokenizer.model").write_bytes(trained.getvalue())
    tokenizer = LlamaTokenizer.from_pretrained(base, add_bos_token=True)
    sizes = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64}  # K-quants work on rows of 256.
    folder = save_causal(tmp_path / "run", tokenizer, "the ship sails", **sizes)
    (folder / "tokenizer.model").unlink(missing_ok=True)
    (folder / "run.json").write_text(f'{{"format_version": 1, "base": "{base.as_posix()}"}}')
    return folder


@needs("llama-server", "llama-quantize")
def test_a_sentencepiece_model_is_quantised_and_keeps_its_ids(pieces_run, tmp_path):
    model, tokenizer = load_model(pieces_run)
    result = export(pieces_run, tmp_path / "small.gguf", quantize="Q4_K_M")
    assert result.path.stat().st_size < model.num_parameters()  # under a byte a weight
    with llama_server(result.path) as server:
        for messages in ORDINARY:
            assert prompt_ids(server, messages) == ChatEncoder(tokenizer, model.config).encode_prompt(messages)
    assert '"<s>' not in result.modelfile.read_text(encoding="utf-8")  # Ollama adds it.


def test_without_its_sentencepiece_model_it_is_refused_and_the_old_file_stays(pieces_run, tmp_path):
    shutil.rmtree(tmp_path / "base")
    (out := tmp_path / "model.gguf").write_bytes(b"old")
    with pytest.raises(InputError, match=r"needs the base's tokenizer\.model"):
        export(pieces_run, out, overwrite=True)
    assert (sorted(tmp_path.iterdir()), out.read_bytes()) == ([out, pieces_run], b"old")
