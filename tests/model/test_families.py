"""Each family of bases against its stock model: logits, rendered chats, greedy replies and a training step."""

import copy
from itertools import pairwise

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from model.families import FAMILIES, open_stock, stock_model, tokenizer_of
from peft import LoraConfig
from transformers import AutoModelForCausalLM, TrainingArguments, pipeline

from plato_fiction import Chatbot, InputError, PlatoKTrainer, load_model
from plato_fiction.inference.text import decode, whole_sentences
from plato_fiction.model import ChatEncoder, convert, to_plain
from plato_fiction.model.conversion import set_persona
from plato_fiction.model.layout_platok import read_turns

CHAT = [
    {"role": "user", "content": "hello all"},
    {"role": "assistant", "content": "yes please"},
    {"role": "user", "content": "海が見える。"},
]
SYSTEM = [{"role": "system", "content": "the ship sails at dawn"}]
SESSIONS = tiny.sessions(8) + tiny.sessions(4, "narration")


@pytest.fixture(scope="module", params=FAMILIES)
def base(request, tmp_path_factory):
    family, folder = FAMILIES[request.param], tmp_path_factory.mktemp("base")
    tokenizer = tokenizer_of(family)
    stock_model(family, len(tokenizer)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return family, folder, tokenizer


def prompt(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False, enable_thinking=False)


def trainer_for(model, tokenizer, folder, lora=None, length=256, **arguments):
    arguments = {"max_steps": 1, "per_device_train_batch_size": 6, "use_cpu": True, "save_strategy": "no"} | arguments
    options = {"train_dataset": SESSIONS, "processing_class": tokenizer, "max_length": length, "peft_config": lora}
    return PlatoKTrainer(model, TrainingArguments(folder, disable_tqdm=True, **arguments), **options)


def test_chats_are_rendered_as_the_base_renders_them(base):
    family, folder, stock = base
    model, tokenizer = load_model(folder, context="bidirectional")
    assert model.config.context == ("bidirectional" if family.packs else "causal")
    closing = stock.encode("\n</think>\n\n") if stock.decode(prompt(stock, CHAT)).endswith("<think>\n") else []
    for chat in (CHAT[:1], CHAT):
        assert prompt(tokenizer, chat) == prompt(stock, chat) + closing
        # A base that has no place for a system prompt gets it before the user's first words.
        folded = [chat[0] | {"content": f"{SYSTEM[0]['content']}\n\n{chat[0]['content']}"}, *chat[1:]]
        expected = prompt(stock, SYSTEM + chat if family.has_system else folded) + closing
        assert prompt(tokenizer, SYSTEM + chat) == expected
        assert ChatEncoder(tokenizer, model.config).encode_prompt(SYSTEM + chat) == expected

    ids = torch.tensor([prompt(tokenizer, CHAT)])
    assert read_turns(model.config, ids, torch.zeros_like(ids))[0].unique_consecutive()[-4:].tolist() == [1, 0, 1, 0]
    set_persona(model, tokenizer, SYSTEM[0]["content"])
    encoder = ChatEncoder(tokenizer, model.config)
    assert prompt(tokenizer, CHAT) == encoder.encode_prompt(CHAT) == expected

    typed = [*encoder.format.headers[:2], *tokenizer.decode(model.config.header_ids[:2]), encoder.format.stop]
    texts = st.lists(st.sampled_from([*typed, *tiny.WORDS]), min_size=1, max_size=3).map(" ".join)
    roles = st.sampled_from(["system", "user", "assistant"])

    def turns(ids):
        ids = torch.tensor([ids])
        return read_turns(model.config, ids, torch.zeros_like(ids))[0].unique_consecutive().tolist()

    @settings(max_examples=10)
    @given(st.lists(st.fixed_dictionaries({"role": roles, "content": texts}), min_size=1, max_size=4))
    def check(chat):
        ours, templates = encoder.encode_prompt(chat, max_length=9999), prompt(tokenizer, chat)
        assert tokenizer.decode(ours).split() == tokenizer.decode(templates).split()
        assert turns(ours) == turns(templates) == turns(prompt(tokenizer, [m | {"content": "hi"} for m in chat]))

    check()


def test_logits_and_greedy_replies_are_the_bases(base, tmp_path):
    family, folder, known = base
    stock, (model, tokenizer) = open_stock(family, folder), load_model(folder)
    ids = torch.tensor([prompt(tokenizer, CHAT)])
    for name, part in (("platok", model), ("plain", to_plain(model))):
        part.save_pretrained(tmp_path / name)
        logits = AutoModelForCausalLM.from_pretrained(tmp_path / name)(ids).logits
        torch.testing.assert_close(logits[..., : len(known)], stock(ids).logits)

    ours = model.generation_config
    options = {"max_new_tokens": 6, "eos_token_id": ours.eos_token_id, "pad_token_id": ours.pad_token_id}
    options["suppress_tokens"] = [token for token in ours.suppress_tokens if token < len(known)]
    options |= {"output_scores": True, "return_dict_in_generate": True}
    chats, expected = [CHAT, CHAT[:1], CHAT], []
    drawn = Chatbot(model, tokenizer).candidates(chats, candidates=2, max_new_tokens=6, temperature=0)
    for chat, candidates in zip(chats, drawn, strict=True):
        ids = torch.tensor([prompt(tokenizer, chat)])
        written = stock.generate(ids, attention_mask=torch.ones_like(ids), **options)
        expected.append(text := decode(tokenizer, written.sequences[0, ids.shape[1] :].tolist()))
        score = torch.cat(written.scores).log_softmax(-1).amax(-1).mean().item()
        for each in candidates:
            assert each.text in (text, whole_sentences(text)) and each.score == pytest.approx(score, abs=1e-4)

    tokenizer.save_pretrained(tmp_path / "platok")
    options = {"max_new_tokens": 6, "batch_size": 3, "do_sample": False, "return_tensors": True}
    piped = pipeline("text-generation", str(tmp_path / "platok"))(chats, **options)
    start = len(prompt(tokenizer, CHAT))
    assert [decode(tokenizer, each[0]["generated_token_ids"][start:]) for each in piped] == expected


def test_a_training_step_is_the_bases(base, tmp_path):
    model, tokenizer = load_model(base[1])
    set_persona(model, tokenizer, "tea")
    stock = copy.deepcopy(to_plain(model)).train()  # The stock class and weights, with rows for the marker tokens.
    trainer = trainer_for(model, tokenizer, tmp_path, optim="sgd", learning_rate=1, max_grad_norm=0)
    samples = [sample for row in range(6) for sample in trainer.train_dataset[row].samples]
    assert len({len(sample.input_ids) for sample in samples}) > 1
    trainer.train()

    count = sum(label != -100 for sample in samples for label in sample.labels)
    for ids, labels, _ in samples:
        stock(torch.tensor([ids]), labels=torch.tensor([labels]), num_items_in_batch=count).loss.backward()
    torch.optim.SGD(stock.parameters(), lr=1).step()
    torch.testing.assert_close(model.model.backbone.state_dict(), stock.model.state_dict(), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model.lm_head.weight, stock.lm_head.weight, atol=1e-4, rtol=1e-4)


def test_an_adapter_trains_and_merges(base, tmp_path):
    model, tokenizer = load_model(base[1], context="bidirectional")
    ids = torch.tensor([prompt(tokenizer, [*CHAT, CHAT[0] | {"name": "Cy"}])])
    before = model(ids).logits
    trainer = trainer_for(model, tokenizer, tmp_path, LoraConfig(), learning_rate=0.01, activation_checkpointing=True)
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    after = trainer.model.eval()(ids).logits
    assert not torch.allclose(after, before, atol=1e-2)
    torch.testing.assert_close(load_model(tmp_path / "adapter")[0](ids).logits, after, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["mistral-0.3", "tinyllama", "lfm2", "glm-4"])
def test_short_rows_hold_their_samples_and_every_reply_ends_in_the_stop_token(name, tmp_path):
    tokenizer = tokenizer_of(FAMILIES[name])
    model = convert(stock_model(FAMILIES[name], len(tokenizer)), tokenizer, context="causal")
    set_persona(model, tokenizer, "harbour")
    trainer = trainer_for(model, tokenizer, tmp_path, length=96, max_steps=3)
    for start in range(0, 18, 6):
        rows = [trainer.train_dataset[row] for row in range(start, start + 6)]
        assert all(row.length <= 96 for row in rows)
        batch = trainer.data_collator(rows)
        assert batch["input_ids"].numel() <= 6 * 96
        for ids, labels, _ in (sample for row in rows for sample in row.samples):
            assert "harbour" in tokenizer.decode(ids)
            assert {this for this, after in pairwise([*labels, -100]) if after == -100} == {-100, trainer.encoder.stop}


def test_a_recurrent_base_refuses_packed_samples():
    model, _ = tiny.model("lfm2", **FAMILIES["lfm2"].options)
    with pytest.raises(ValueError, match="its own row"):
        model(torch.arange(3, 9)[None], position_ids=torch.arange(3).repeat(1, 2))


def test_a_head_that_is_not_understood_is_refused():
    tokenizer = tiny.tokenizer()
    stock = tiny.backbone(len(tokenizer))
    stock.register_forward_hook(lambda _, __, output: type(output)(logits=output.logits.square()))
    with pytest.raises(InputError, match="logits would change"):
        convert(stock, tokenizer)
