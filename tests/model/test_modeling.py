import subprocess
import sys

import pytest
import tiny
import torch
from transformers import AutoModel, AutoModelForCausalLM, DynamicCache, pipeline

from plato_fiction.model import ChatEncoder, PlatoKConfig, PlatoKModel
from plato_fiction.model.layout_platok import find_context, read_turns

KINDS = ["gpt2", "gpt_neox", "llama", "qwen2", "qwen3", "mistral"]
CHAT = [
    {"role": "user", "name": "Ann", "content": "hi all"},
    {"role": "assistant", "content": "hello"},
    {"role": "user", "name": "Cy", "content": "tea ?"},
]
SHORT = [{"role": "user", "content": "the ship"}]
every_model = pytest.mark.parametrize("kind", KINDS)
both_contexts = pytest.mark.parametrize("context", ["bidirectional", "causal"])


def sample(model, tokenizer, messages=CHAT, reply="yes please"):
    encoder = ChatEncoder(tokenizer, model.config)
    prompt, answer = encoder.encode_prompt(messages), encoder.encode_texts([reply])[0] + [encoder.stop]
    return torch.tensor([prompt + answer]), torch.tensor([[-100] * len(prompt) + answer])


def test_the_worked_example():
    model, tokenizer = tiny.model(template=None)
    ids, labels = sample(model, tokenizer)
    one = torch.zeros_like(ids)
    roles, types = read_turns(model.config, ids, one)
    assert [tokenizer.decode(token).strip() for token in ids[0]] == (
        "<|speaker_2|> hi all <|endoftext|> <|speaker_0|> hello <|endoftext|> <|speaker_1|> tea ? <|endoftext|> "
        "<|speaker_0|> yes please <|endoftext|>"
    ).split()
    assert roles.tolist() == [[2, 2, 2, 2, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]]
    assert types.tolist() == [[0] * 11 + [1] * 4]
    assert find_context(model.config, types, one).tolist() == [[False] + [True] * 10 + [False] * 4]
    assert tokenizer.decode(labels[labels != -100]) == "yes please<|endoftext|>"


@every_model
@pytest.mark.parametrize("template", [tiny.CHATML, None])
def test_the_context_sees_itself_and_the_reply_never_leaks_backwards(kind, template):
    model, tokenizer = tiny.model(kind, template=template)
    ids, labels = sample(model, tokenizer)
    logits = model(ids).logits

    other_context = sample(model, tokenizer, [*CHAT[:2], CHAT[2] | {"content": "tea dawn"}])[0]
    assert not torch.allclose(model(other_context).logits[0, 1], logits[0, 1], atol=1e-4)
    for position in (labels[0] != -100).nonzero().flatten():
        changed = ids.index_fill(1, position, 50)
        assert torch.equal(model(changed).logits[0, :position], logits[0, :position])


@pytest.mark.parametrize("positions", [False, True])
def test_the_first_token_of_a_pretrained_model_never_sees_ahead_even_behind_padding(positions):
    model, tokenizer = tiny.model()
    batch = tokenizer.apply_chat_template([CHAT, SHORT], add_generation_prompt=True, return_tensors="pt", padding=True)
    first = (batch["attention_mask"] == 0).sum(-1)
    if positions:
        batch["position_ids"] = (batch["attention_mask"].cumsum(-1) - 1).clamp(min=0)
    alone = model(batch["input_ids"][:1, :1]).logits[0]
    torch.testing.assert_close(model(**batch).logits[[0, 1], first], alone.expand(2, -1))


@pytest.mark.parametrize(("context", "chat"), [("bidirectional", False), ("causal", True)])
def test_text_without_turns_and_causal_contexts_never_see_ahead(context, chat):
    model, tokenizer = tiny.model(context=context)
    ids = sample(model, tokenizer)[0] if chat else tokenizer("the ship sails at dawn", return_tensors="pt").input_ids
    for length in range(1, ids.shape[1]):
        torch.testing.assert_close(model(ids[:, :length]).logits, model(ids).logits[:, :length])


def test_a_label_that_the_model_can_see_is_an_error():
    model, tokenizer = tiny.model()
    ids, _ = sample(model, tokenizer)
    with pytest.raises(ValueError, match="can already see"):
        model(ids, labels=ids)


@every_model
@both_contexts
@pytest.mark.parametrize("all_ones_mask", [False, True])
def test_packed_loss_equals_unpacked(kind, context, all_ones_mask):
    model, tokenizer = tiny.model(kind, context=context)
    text = tokenizer("the ship sails", return_tensors="pt").input_ids
    samples = [
        sample(model, tokenizer),
        (text, text.index_fill(1, torch.tensor(0), -100)),
        sample(model, tokenizer, SHORT, "at dawn"),
    ]
    ids, labels = (torch.cat(parts, dim=1) for parts in zip(*samples, strict=True))
    positions = torch.cat([torch.arange(one.shape[1]) for one, _ in samples])[None]
    mask = torch.ones_like(ids) if all_ones_mask else None
    packed = model(ids, mask, positions, labels=labels, num_items_in_batch=1).loss
    torch.testing.assert_close(packed, sum(model(x, labels=y, num_items_in_batch=1).loss for x, y in samples))


@every_model
@both_contexts
def test_cached_generation_equals_uncached(kind, context):
    model, tokenizer = tiny.model(kind, context=context)
    options = {"add_generation_prompt": True, "return_tensors": "pt", "padding": True}
    batch = tokenizer.apply_chat_template([CHAT, SHORT], **options)
    length = {"max_new_tokens": 6, "min_new_tokens": 6}
    for search in ({}, {"num_beams": 3}):
        alone = [
            model.generate(**tokenizer.apply_chat_template([chat], **options), **length, **search, use_cache=False)
            for chat in (CHAT, SHORT)
        ]
        expected = torch.cat([ids[:, -6:] for ids in alone])
        for cache in (None, "static"):
            assert torch.equal(
                model.generate(**batch, **length, **search, cache_implementation=cache)[:, -6:], expected
            )


def two_turns(context):
    model, tokenizer = tiny.model(context=context)
    encoder = ChatEncoder(tokenizer, model.config)
    cache = DynamicCache(config=model.config)
    model(torch.tensor([encoder.encode_prompt(CHAT[:1])]), cache=cache)
    ids = torch.tensor([encoder.encode_prompt(CHAT)])
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids), "max_new_tokens": 5}, cache


def test_a_cache_carries_across_turns_with_a_causal_context():
    model, inputs, cache = two_turns("causal")
    assert torch.equal(model.generate(**inputs, cache=cache), model.generate(**inputs))


def test_uses_that_would_be_silently_wrong_are_refused(tiny_checkpoint):
    model, inputs, cache = two_turns("bidirectional")
    with pytest.raises(ValueError, match="across turns"):
        model.generate(**inputs, cache=cache)
    with pytest.raises(ValueError, match="filled cache"):
        model(inputs["input_ids"][:, -1:], cache=cache)
    with pytest.raises(ValueError, match="prefill_chunk_size"):
        model.generate(**inputs, prefill_chunk_size=4)
    with pytest.raises(ValueError, match="reads roles"):
        model.generate(**inputs, role_ids=torch.zeros_like(inputs["input_ids"]))
    with pytest.raises(ValueError, match="Continuous batching"):
        model.generate_batch([[5, 6]])
    with pytest.raises(ValueError, match="Flash Attention"):
        AutoModelForCausalLM.from_pretrained(tiny_checkpoint, attn_implementation="flash_attention_2")


@every_model
@pytest.mark.parametrize("tied", [True, False])
def test_logits_are_equal_after_saving_and_loading(kind, tied, tmp_path):
    model, tokenizer = tiny.model(kind, tie_word_embeddings=tied)
    ids, _ = sample(model, tokenizer)
    model.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert torch.equal(loaded(ids).logits, model(ids).logits)
    assert (loaded.lm_head.weight is loaded.get_input_embeddings().weight) == tied
    body = AutoModel.from_pretrained(tmp_path)
    assert isinstance(body, PlatoKModel)
    assert torch.equal(body(ids).last_hidden_state, model.model(ids).last_hidden_state)


def test_the_stock_pipeline_chats_with_and_without_this_package(tiny_checkpoint):
    options = {"max_new_tokens": 5, "do_sample": False}
    reply = pipeline("text-generation", str(tiny_checkpoint))(SHORT, **options)[0]["generated_text"][-1]
    program = f"""
import sys
sys.modules["plato_fiction"] = None
from transformers import pipeline
chat = pipeline("text-generation", sys.argv[1], trust_remote_code=True)
print(ascii(chat({SHORT}, **{options})[0]["generated_text"][-1]))
"""
    result = subprocess.run([sys.executable, "-c", program, tiny_checkpoint], capture_output=True, text=True)
    assert result.stdout.strip() == ascii(reply), result.stderr
    assert reply["role"] == "assistant"


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade"):
        PlatoKConfig(format_version=99)
