"""Tiny random models, tokenizers and sessions that need no download."""

import random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, TokenizersBackend

from plato_fiction.model import convert
from plato_fiction.sessions import make_turns, session_id

CHATML = (
    "{% for m in messages %}"
    "{% if loop.first and m.role != 'system' %}<|im_start|>system\nBe kind.<|im_end|>\n{% endif %}"
    "{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
WORDS = "hi all hello tea ? yes please the ship sails at dawn user assistant system 海 が 見える 。".split()


def tokenizer(template=None, special=("<|im_start|>", "<|im_end|>")):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<|endoftext|>", *special],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([*WORDS, " ".join(["", *WORDS])], trainer)
    return TokenizersBackend(tokenizer_object=core, eos_token="<|endoftext|>", chat_template=template)


def backbone(vocabulary, kind="llama", **overrides):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 256}
    if kind == "gpt2":
        sizes |= {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
    else:
        sizes |= {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8}
    tokens = {"vocab_size": vocabulary, "bos_token_id": None, "eos_token_id": 0, "pad_token_id": None}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **sizes | tokens | {"initializer_range": 0.2} | overrides)
    return AutoModelForCausalLM.from_config(config).eval()


def model(kind="llama", *, context="bidirectional", template=CHATML, **overrides):
    """A converted model and its tokenizer. Its role and type embeddings are not zero, so a lost role shows."""
    tok = tokenizer(template)
    converted = convert(backbone(len(tok), kind, **overrides), tok, context=context)
    torch.nn.init.normal_(converted.model.role_embeddings.weight, std=0.2)
    torch.nn.init.normal_(converted.model.type_embeddings.weight, std=0.2)
    return converted, tok


def sessions(count, style="dialogue", *, seed=0, sources=4):
    rng = random.Random(seed)
    speakers = ["narrator"] if style == "narration" else ["Ann", "Bob", "Cy"]
    return [
        {
            "id": session_id(f"{style}{index % sources}.txt", index // sources, 0),
            "source": f"{style}{index % sources}.txt",
            "style": style,
            "language": "en",
            "turns": make_turns(
                (rng.choice(speakers), " ".join(rng.choices(WORDS, k=rng.randint(1, 9))))
                for _ in range(rng.randint(2, 6))
            ),
        }
        for index in range(count)
    ]
