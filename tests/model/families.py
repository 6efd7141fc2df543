"""A tiny random model of each family, with a model-written template and a tokenizer of that family's shape."""

import re
from dataclasses import dataclass, field

import tiny
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, TokenizersBackend


def template(turn, ask, start="''", *, skip_system=False):
    """`start`, then `turn` for each message `m`, and `ask` for the next reply. `system` is the prompt, or ""."""
    turns = "messages | rejectattr('role', '==', 'system')" if skip_system else "messages"
    return (
        "{% set system = messages[0].content if messages[0].role == 'system' else '' %}"
        f"{{{{ {start} }}}}{{% for m in {turns} %}}{{{{ {turn} }}}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{{{{ {ask} }}}}{{% endif %}}"
    )


IM_TURN, IM_ASK = r"'<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n'", r"'<|im_start|>assistant\n'"
QWEN = template(IM_TURN, IM_ASK + r" + ('<think>\n\n</think>\n\n' if enable_thinking is false else '<think>\n')")
THINKING = template(IM_TURN, IM_ASK + r" + '<think>\n'")
LLAMA = template(
    r"'<|head|>' + m.role + '<|body|>\n\n' + m.content + '<|eot|>'",
    r"'<|head|>assistant<|body|>\n\n'",
    r"'<s><|head|>system<|body|>\n\nToday: ' + strftime_now('%d %b %Y') + '\n\n' + system + '<|eot|>'",
    skip_system=True,
)
GEMMA_TURN = r"'<start_of_turn>' + ('user' if m.role == 'user' else 'model') + '\n' + {} + '<end_of_turn>\n'"
GEMMA = template(
    GEMMA_TURN.format(r"(system + '\n\n' if system and loop.first else '') + m.content"),
    r"'<start_of_turn>model\n'",
    "'<s>'",
    skip_system=True,
)
GEMMA_4 = template(
    r"'<|turn>' + m.role.replace('assistant', 'model') + '\n' + m.content + '<turn|>\n'",
    r"'<|turn>model\n<|channel>thought\n<channel|>'",
    "'<s>'",
)
GRANITE = template(
    r"'<|role|>' + m.role + '<|text|>' + m.content + '<|end|>\n'",
    "'<|role|>assistant<|text|>'",
    r"'' if system else '<|role|>system<|text|>It is ' + strftime_now('%B %d, %Y') + '.<|end|>\n'",
)
MISTRAL_TURN = (
    r"'{0}[INST] ' + (system + '\n\n' if system and loop.{1} else '') + m.content + '{0}[/INST]' "
    "if m.role == 'user' else ' ' + m.content + '</s>'"
)
ZEPHYR = template(r"'<|' + m.role + '|>\n' + m.content + '</s>\n'", r"'<|assistant|>\n'")
LLM_JP = template(
    r"{'system': '以下は指示です。', 'user': '\n\n### 指示:\n' + m.content}"
    r".get(m.role, '\n\n### 応答:\n' + m.content + '</s>')",
    r"'\n\n### 応答:\n'",
    "'<s>'",
)
GLM = template(r"'<|' + m.role + '|>\n' + m.content", r"'<|assistant|>\n'", "'<s>'")

WINDOWED = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
PER_LAYER = {"hidden_size_per_layer_input": 4, "num_hidden_layers": 4, "num_kv_shared_layers": 2, "global_head_dim": 8}
PER_LAYER |= {"pad_token_id": 0}
PER_LAYER |= {"final_logit_softcapping": 2.0, "sliding_window": 16, "layer_types": 2 * WINDOWED["layer_types"]}
DELTA = {f"linear_{size}": 4 for size in ("num_key_heads", "num_value_heads", "key_head_dim", "value_head_dim")}
DELTA |= {"layer_types": ["linear_attention", "full_attention"]}
MAMBA = {"layer_types": ["mamba", "attention"], "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 16}
MAMBA |= {"num_local_experts": 2, "shared_intermediate_size": 32, "logits_scaling": 3.0}
FALCON = {"mamba_d_ssm": 16, "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 16}
FALCON |= {"embedding_multiplier": 3.0, "lm_head_multiplier": 0.5}
GRIFFIN = {"block_types": ["recurrent", "attention"], "logits_soft_cap": 2.0}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


@dataclass
class Family:
    kind: str
    template: str
    options: dict = field(default_factory=dict)
    #: SentencePiece marks the start of a word at the start of the string ("first"), or after any special token too.
    prefix_space: str | None = None
    #: By default all that looks like a token is one.
    special: list | None = None
    #: The multimodal model that holds it, and that model's vision tower.
    inside: tuple | None = None
    packs: bool = True
    has_system: bool = True


FAMILIES = {
    "llama-3.2": Family("llama", LLAMA),
    "qwen3": Family("qwen3", QWEN),
    "qwen3-thinking": Family(
        "qwen3_moe", THINKING, {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 8}
    ),
    "qwen3.5": Family(
        "qwen3_5_text", QWEN, DELTA, inside=("qwen3_5", {"depth": 1, "hidden_size": 16, "num_heads": 2}), packs=False
    ),
    "lfm2": Family(
        "lfm2", template(IM_TURN, IM_ASK, "'<s>'"), {"layer_types": ["conv", "full_attention"]}, packs=False
    ),
    "gemma-2": Family(
        "gemma2",
        "{{ raise_exception('No system role') if messages[0].role == 'system' }}" + GEMMA,
        WINDOWED | {"final_logit_softcapping": 2.0},
        has_system=False,
    ),
    "gemma-3": Family("gemma3_text", GEMMA, WINDOWED, inside=("gemma3", VISION)),
    "gemma-4": Family("gemma4_text", GEMMA_4, PER_LAYER, inside=("gemma4", None)),
    "granite-3": Family("granite", GRANITE, {"logits_scaling": 6.0, "embedding_multiplier": 3.0}),
    "granite-4-h": Family("granitemoehybrid", GRANITE, MAMBA, packs=False),
    "mistral-0.2": Family(
        "mistral", template(MISTRAL_TURN.format(" ", "first"), "''", "'<s>'", skip_system=True), {}, "first", ["<s>"]
    ),
    "mistral-0.3": Family(
        "mistral", template(MISTRAL_TURN.format("", "last"), "''", "'<s>'", skip_system=True), {}, "first"
    ),
    "ministral-3": Family(
        "ministral3",
        template(
            "{'system': '[SYSTEM]%s[/SYSTEM]', 'user': '[INST]%s[/INST]'}.get(m.role, '%s</s>') % m.content",
            "''",
            "'<s>'",
        ),
        inside=("mistral3", VISION),
    ),
    "tinyllama": Family("llama", ZEPHYR, {}, "first", []),
    "llm-jp": Family("llama", LLM_JP, {}, "always", has_system=False),
    "falcon-h1": Family("falcon_h1", tiny.CHATML, FALCON, packs=False),
    "recurrent-gemma": Family("recurrent_gemma", GEMMA, GRIFFIN, packs=False),
    "glm-4": Family("glm4", GLM, special=["<s>", "<|system|>", "<|user|>", "<|assistant|>"]),
}


def tokenizer_of(family):
    special = family.special
    if special is None:
        special = sorted(set(re.findall(r"<(?!/?think)[|/\w]+>|\[/?[A-Z]+\]", family.template)))
    if family.prefix_space:
        core = Tokenizer(models.BPE())
        core.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Metaspace(prepend_scheme=family.prefix_space), pre_tokenizers.Split("\n", "isolated")]
        )
        core.decoder = decoders.Metaspace(prepend_scheme=family.prefix_space)
        alphabet = [*map(chr, range(33, 127)), *"\n\u2060指示応答以下はです「それ？」"]
        trainer = trainers.BpeTrainer(special_tokens=["</s>", *special], initial_alphabet=alphabet, show_progress=False)
        core.train_from_iterator([*tiny.WORDS, "< ["], trainer)
        tokenizer = TokenizersBackend(tokenizer_object=core, eos_token="</s>", chat_template=family.template)
    else:
        tokenizer = tiny.tokenizer(family.template, special)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def stock_model(family, vocabulary):
    sizes = {"vocab_size_per_layer_input": vocabulary} if family.options is PER_LAYER else {}
    model = tiny.backbone(vocabulary, family.kind, **family.options | sizes)
    if family.inside:
        kind, vision = family.inside
        config = AutoConfig.for_model(kind, text_config=model.config, vision_config=vision, initializer_range=0.2)
        model = AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if "norm" in name:  # They start as ones or zeros, which would hide their loss.
            weight.data += torch.randn_like(weight) / 10
    return model


def open_stock(family, folder):
    """As the family's own users would."""
    is_causal_lm = not family.inside or family.inside[0] != "mistral3"
    return (AutoModelForCausalLM if is_causal_lm else AutoModelForImageTextToText).from_pretrained(folder)
