import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from plato_fiction import InputError
from plato_fiction.model import ChatEncoder, convert, load_model, to_plain
from plato_fiction.model.presets import PRESETS, build_preset

CHAT = [
    {"role": "user", "content": "hi all"},
    {"role": "assistant", "content": "hello"},
    {"role": "user", "content": "海が見える。"},
]


def prompt(tokenizer, messages):
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox", "llama", "qwen2", "qwen3", "mistral", "phi"])
def test_logits_survive_conversion_and_the_way_back(kind, tmp_path):
    tokenizer = tiny.tokenizer(tiny.CHATML)
    base, ids = tiny.backbone(len(tokenizer), kind), torch.tensor([prompt(tokenizer, CHAT)])
    expected = base(ids).logits
    model = convert(base, tokenizer, context="causal")
    torch.testing.assert_close(model(ids).logits[..., : expected.shape[-1]], expected)
    to_plain(model).save_pretrained(tmp_path)
    plain = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert plain.config.model_type == kind
    torch.testing.assert_close(plain(ids).logits, model(ids).logits)


@pytest.mark.parametrize(("kind", "options"), [("phi", {}), ("gptj", {"rotary_dim": 4})])
def test_a_heads_bias_is_saved_and_loaded(kind, options, tmp_path):
    tokenizer, ids = tiny.tokenizer(), torch.arange(3, 20)[None]
    base = tiny.backbone(len(tokenizer), kind, **options)
    torch.nn.init.normal_(base.lm_head.bias)
    expected = base(ids).logits
    convert(base, tokenizer).save_pretrained(tmp_path)
    torch.testing.assert_close(
        AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits[..., : expected.shape[-1]], expected
    )


def test_a_bases_sampling_settings_are_kept(tmp_path):
    tokenizer, chosen = (
        tiny.tokenizer(),
        {"do_sample": True, "temperature": 0.7, "top_p": 0.8, "repetition_penalty": 1.1},
    )
    base = tiny.backbone(len(tokenizer))
    base.generation_config.update(**chosen, suppress_tokens=[40])
    convert(base, tokenizer).save_pretrained(tmp_path)
    saved = AutoModelForCausalLM.from_pretrained(tmp_path).generation_config
    assert {name: getattr(saved, name) for name in chosen} == chosen and 40 in saved.suppress_tokens


@pytest.mark.parametrize(("question", "answer"), [("What is the capital of Japan?", "Tokyo."), ("Hello", "Hello")])
def test_a_real_chat_model_still_answers_with_a_bidirectional_context(question, answer):
    model, tokenizer = load_model("HuggingFaceTB/SmolLM2-135M-Instruct", context="bidirectional", dtype=torch.float32)
    ids = torch.tensor([prompt(tokenizer, [{"role": "user", "content": question}])])
    reply = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=10)[0, ids.shape[1] :]
    assert answer in tokenizer.decode(reply)


def test_what_is_not_a_causal_lm_is_refused_before_its_weights_are_read(tmp_path):
    AutoConfig.for_model("bert").save_pretrained(tmp_path)
    with pytest.raises(InputError, match="must be a causal LM"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="no model folder"):
        load_model(tmp_path / "missing")


MARKERS = ["<|im_start|>assistant\n", "<|im_end|>", "<|speaker_0|>", "<|endoftext|>", "{{ 1 }}", "<|", "\n", " "]
texts = st.lists(st.sampled_from(MARKERS + tiny.WORDS) | st.text(max_size=3), max_size=5).map("".join)
speakers = st.sampled_from(
    [{"role": role} for role in ("system", "user", "assistant")] + [{"role": "user", "name": n} for n in "ABCDEFGHI"]
)
chats = st.lists(st.builds(lambda who, text: who | {"content": text}, speakers, texts), min_size=1, max_size=12)


@pytest.mark.parametrize("context", ["bidirectional", "causal"])
@pytest.mark.parametrize("template", [tiny.CHATML, None])
def test_encoder_and_template_agree_and_typed_markers_stay_text(context, template):
    model, tokenizer = tiny.model(context=context, template=template)
    encoder = ChatEncoder(tokenizer, model.config)

    def structure(messages):
        return [token for token in prompt(tokenizer, messages) if token in tokenizer.added_tokens_decoder]

    @given(chats)
    def check(messages):
        assert encoder.encode_prompt(messages, max_length=10_000) == prompt(tokenizer, messages)
        assert structure(messages) == structure([message | {"content": "hi"} for message in messages])

    check()


def test_long_histories_lose_their_oldest_turns_first():
    model, tokenizer = tiny.model()
    encoder = ChatEncoder(tokenizer, model.config)
    history = CHAT[:2] * 20 + CHAT[2:]
    expected = encoder.encode_prompt(history[-5:])
    assert encoder.encode_prompt(history, max_length=len(expected) + 1) == expected

    rambling = encoder.encode_prompt([{"role": "user", "content": "hi " * 99 + "tea"}], max_length=40)
    assert len(rambling) == 40
    assert tokenizer.decode(rambling).endswith("hi tea<|im_end|>\n<|im_start|>assistant\n")

    @given(chats, st.integers(16, 80))
    def check(messages, limit):
        opening = encoder.encode_opening([message["content"] for message in messages if message["role"] == "system"])
        ids = encoder.encode_prompt(messages, max_length=len(opening) + limit)
        assert len(ids) <= len(opening) + limit and ids[: len(opening)] == opening

    check()
    with pytest.raises(InputError, match="system prompt takes"):
        encoder.encode_prompt([{"role": "system", "content": "hi " * 99}, *CHAT], max_length=80)


@pytest.mark.parametrize("name", ["plato-k-tiny", "plato-2-tiny"])
def test_a_preset_has_a_tokenizer_that_gives_text_back(name, tmp_path):
    model, tokenizer = build_preset(PRESETS[name], ["がっこうへ行く。", "The ship sails at dawn."] * 20)
    tokenizer.save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    for text in ["がっこう、パン！……ｱｲ", "𠮷野家の🍵", " two  spaces\nand a line"]:
        assert tokenizer.decode(tokenizer(text).input_ids) == text
    assert model(torch.tensor([prompt(tokenizer, CHAT)])).logits.shape[-1] == len(tokenizer)
    assert model.config.causal_tokens == 0
    assert model.lm_head.weight is model.get_input_embeddings().weight
