import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from plato_fiction import InputError
from plato_fiction.model import ChatEncoder, convert, load_model, to_plain
from plato_fiction.model.layout_platok import read_turns
from plato_fiction.model.presets import PRESETS, build_preset

# Each stands for a family of chat templates: its special tokens, and a template with that family's layout.
TEMPLATES = {
    "chatml": (["<|im_start|>", "<|im_end|>"], tiny.CHATML),
    "llama3": (
        ["<|begin|>", "<|start|>", "<|end|>", "<|eot|>"],
        "<|begin|>{% for m in messages %}{{ '<|start|>' + m.role + '<|end|>\n\n' + m.content + '<|eot|>' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|start|>assistant<|end|>\n\n' }}{% endif %}",
    ),
    "mistral": (
        ["<s>", "</s>", "[INST]", "[/INST]"],
        "<s>{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system') }}"
        "{% elif m.role == 'user' %}[INST] {{ m.content }}[/INST]{% else %} {{ m.content }}</s>{% endif %}{% endfor %}",
    ),
}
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


@pytest.mark.parametrize(
    ("kind", "options"), [("gemma2", {"final_logit_softcapping": 2.0}), ("granite", {"logits_scaling": 4.0})]
)
def test_a_head_that_changes_logits_is_refused(kind, options):
    tokenizer = tiny.tokenizer()
    with pytest.raises(InputError, match="logits change"):
        convert(tiny.backbone(len(tokenizer), kind, **options), tokenizer)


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


def test_layers_that_ignore_the_mask_are_refused():
    tokenizer = tiny.tokenizer()
    with pytest.raises(InputError, match="cannot be converted"):
        convert(tiny.backbone(len(tokenizer), "lfm2", layer_types=["conv", "full_attention"]), tokenizer)


def test_what_is_not_a_causal_lm_is_refused_before_its_weights_are_read(tmp_path):
    AutoConfig.for_model("bert").save_pretrained(tmp_path)
    with pytest.raises(InputError, match="must be a causal LM"):
        load_model(tmp_path)
    with pytest.raises(InputError, match="no model folder"):
        load_model(tmp_path / "missing")


@pytest.mark.parametrize("family", TEMPLATES)
def test_a_chat_model_keeps_its_own_prompt(family):
    special, template = TEMPLATES[family]
    tokenizer = tiny.tokenizer(template, special)
    before = prompt(tokenizer, CHAT)
    model = convert(tiny.backbone(len(tokenizer)), tokenizer)
    assert prompt(tokenizer, CHAT) == before
    assert (
        model.generation_config.eos_token_id[0] == tokenizer.eos_token_id == ChatEncoder(tokenizer, model.config).stop
    )

    ids = torch.tensor([before])
    roles, types = read_turns(model.config, ids, torch.zeros_like(ids))
    assert roles[0].unique_consecutive().tolist()[-4:] == [1, 0, 1, 0]
    assert types[0].tolist() == [0] * (len(before) - 1) + [1]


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
