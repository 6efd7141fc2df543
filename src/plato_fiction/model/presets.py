"""The paper's architectures, untrained, with a SentencePiece tokenizer of their own."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
from transformers import (
    AutoModelForCausalLM,
    GPT2Config,
    GPTNeoXConfig,
    PreTrainedConfig,
    PreTrainedTokenizerBase,
    TokenizersBackend,
)

from ..errors import InputError
from .conversion import convert
from .modeling_platok import PlatoKForCausalLM
from .turn_format import SPEAKER_MARKERS, SYSTEM_MARKER

MAX_POSITIONS = 1024
#: SentencePiece samples this many sentences from a larger corpus, which bounds its memory.
MAX_SENTENCES = 2_000_000


@dataclass(frozen=True)
class Preset:
    rotary: bool
    layers: int
    hidden: int
    heads: int
    vocabulary: int

    def backbone_config(self, vocabulary: int) -> PreTrainedConfig:
        """Pre-norm blocks with GELU and a tied head."""
        shared = {"vocab_size": vocabulary, "bos_token_id": None, "eos_token_id": 2, "tie_word_embeddings": True}
        if self.rotary:
            return GPTNeoXConfig(
                num_hidden_layers=self.layers,
                hidden_size=self.hidden,
                num_attention_heads=self.heads,
                intermediate_size=4 * self.hidden,
                max_position_embeddings=MAX_POSITIONS,
                use_parallel_residual=False,
                rope_parameters={"rope_type": "default", "rope_theta": 10000.0, "partial_rotary_factor": 1.0},
                **shared,
            )
        no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
        return GPT2Config(
            n_layer=self.layers,
            n_embd=self.hidden,
            n_head=self.heads,
            n_positions=MAX_POSITIONS,
            activation_function="gelu",
            **no_dropout,
            **shared,
        )


PRESETS = {
    "plato-k-24L": Preset(rotary=True, layers=24, hidden=1024, heads=16, vocabulary=32000),
    "plato-k-32L": Preset(rotary=True, layers=32, hidden=2048, heads=32, vocabulary=32000),
    "plato-2-24L": Preset(rotary=False, layers=24, hidden=1024, heads=16, vocabulary=32000),
    "plato-k-tiny": Preset(rotary=True, layers=4, hidden=256, heads=4, vocabulary=8000),
    "plato-2-tiny": Preset(rotary=False, layers=4, hidden=256, heads=4, vocabulary=8000),
}


def find_preset(name: str) -> Preset:
    for known, preset in PRESETS.items():
        if known.lower() == name.lower():
            return preset
    raise InputError(f"There is no preset {name!r}. Choose one of: {', '.join(PRESETS)}.")


def build_preset(
    preset: Preset, texts: Iterable[str], *, context: str = "bidirectional"
) -> tuple[PlatoKForCausalLM, PreTrainedTokenizerBase]:
    """Train a tokenizer on `texts` and build an untrained model for it. A small corpus gives a smaller vocabulary."""
    tokenizer = train_tokenizer(texts, preset.vocabulary)
    backbone = AutoModelForCausalLM.from_config(preset.backbone_config(len(tokenizer)))
    return convert(backbone, tokenizer, context=context, causal_tokens=0), tokenizer


def train_tokenizer(texts: Iterable[str], vocabulary: int) -> PreTrainedTokenizerBase:
    """A BPE tokenizer that gives back what it was given: no normalisation, and bytes for unknown characters."""
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "tokenizer.model").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=file,
                model_type="bpe",
                vocab_size=vocabulary,
                hard_vocab_limit=False,
                input_sentence_size=MAX_SENTENCES,
                byte_fallback=True,
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                remove_extra_whitespaces=False,
                pad_id=0,
                unk_id=1,
                eos_id=2,
                bos_id=-1,
                control_symbols=[*SPEAKER_MARKERS, SYSTEM_MARKER],
                minloglevel=2,
            )
        return TokenizersBackend.from_pretrained(folder, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
