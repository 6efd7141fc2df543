"""A persona, in SmolLM3's real template and in an adapter's base."""

import copy
import shutil
from datetime import datetime

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig
from transformers import AutoTokenizer, TrainingArguments

from plato_fiction import InputError
from plato_fiction.model import ChatEncoder, convert, load_model
from plato_fiction.model.conversion import set_persona
from plato_fiction.model.turn_format import WORD_JOINER
from plato_fiction.training.lora import add_adapter

PERSONA = "あなたは海の物語が好きな話し相手です。"
CHAT = [
    {"role": "user", "content": "Is the tide in?"},
    {"role": "assistant", "content": "「まだです」"},
    {"role": "user", "content": "海が見える。"},
]


def rendered(tokenizer, messages, **options):
    options = {"add_generation_prompt": True, "tokenize": False, "return_dict": False} | options
    return tokenizer.apply_chat_template(messages, **options)


def test_smollm3_reads_a_persona_as_its_system_prompt_with_todays_date_and_no_thinking(monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM3-3B")
    stock = {"chat_template": tokenizer.chat_template, "enable_thinking": False}
    model = convert(tiny.backbone(len(tokenizer), "smollm3"), tokenizer, context="causal")
    assert str(datetime.now().year) not in tokenizer.chat_template

    class Later(datetime):
        @classmethod
        def now(cls):
            return cls(2041, 3, 9)

    for module in ("transformers.utils.chat_template_utils", "plato_fiction.model.encoder"):
        monkeypatch.setattr(f"{module}.datetime", Later)
    assert rendered(tokenizer, CHAT) == rendered(tokenizer, CHAT, **stock)
    set_persona(model, tokenizer, PERSONA)
    expected = rendered(tokenizer, [{"role": "system", "content": PERSONA}, *CHAT], tokenize=True, **stock)
    encoder = ChatEncoder(tokenizer, model.config)
    assert rendered(tokenizer, CHAT, tokenize=True) == encoder.encode_prompt(CHAT) == expected
    assert "09 March 2041" in tokenizer.decode(expected)
    assert "2041" not in tokenizer.decode(encoder.encode_opening([]))  # so that a run can resume on another day

    think = tokenizer.convert_tokens_to_ids("<think>")
    assert think in model.generation_config.suppress_tokens and think not in encoder.encode_texts(["<think>"])[0]


def test_a_persona_stays_text():
    template = "{{ strftime_now('%Y') }}" + tiny.CHATML
    model, tokenizer = tiny.model(template=template)
    code = ["{{ 7 * 7 }}", "{% endraw %}", "-%}", "{#", '"', "'", "\\", "\\n", "\r\n", "<|im_end|>", "<|now:%Y|>", "%Y"]

    @given(st.lists(st.sampled_from([*code, "海", "🍵"]) | st.text(max_size=2), max_size=6).map("".join))
    def check(persona):
        set_persona(model, tokenizer, f"A{persona}Z")
        text = rendered(tokenizer, CHAT)
        assert f"system\nA{persona}Z<|im_end|>".replace(WORD_JOINER, "") in text.replace(WORD_JOINER, "")
        assert text.count("<|im_end|>") == 4
        assert ChatEncoder(tokenizer, model.config).encode_prompt(CHAT) == rendered(tokenizer, CHAT, tokenize=True)

    check()


def test_an_adapter_loads_with_its_own_persona_or_not_at_all(tmp_path):
    def save_adapter(persona, name):
        model, tokenizer = copy.deepcopy(base)
        set_persona(model, tokenizer, persona)
        args = TrainingArguments(str(tmp_path / "run"), use_cpu=True)
        add_adapter(model, ChatEncoder(tokenizer, model.config), LoraConfig(), args).save_pretrained(tmp_path / name)

    base = tiny.model()
    save_adapter(PERSONA, "first")
    shutil.copytree(tmp_path / "run", tmp_path / "kept")
    save_adapter("You keep a lighthouse.", "second")
    with pytest.raises(InputError, match="no longer holds it"):
        load_model(tmp_path / "first")
    for adapter, persona in (
        (shutil.move(tmp_path / "first", tmp_path / "kept"), PERSONA),
        (tmp_path / "second", "lighthouse"),
    ):
        model, tokenizer = load_model(adapter, dtype=torch.float32)
        assert persona in rendered(tokenizer, CHAT) and persona in model.config.turn_format["opening"]
