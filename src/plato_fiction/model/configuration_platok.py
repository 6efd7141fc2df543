"""The PlatoK configuration. This file travels with checkpoints, so it imports nothing from plato_fiction."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

FORMAT_VERSION = 3
CONTEXTS = ("bidirectional", "causal")


class PlatoKConfig(PreTrainedConfig):
    """A stock decoder, and what it takes to read turns from its token ids.

    Args:
        text_config: The backbone's own configuration.
        context: With "bidirectional", everything before the last reply sees itself, as in a prefix LM. With "causal",
            one pass trains all of a speaker's turns and a cache carries across turns.
        causal_tokens: How many first tokens of a bidirectional context never see ahead. A pretrained model parks its
            attention on them, and breaks if they do.
        head_bias: Whether the head adds a bias, as Phi's and GPT-J's do.
        logit_scale, logit_cap: What the head's logits are multiplied by, as Granite's are, and the bound that tanh then
            keeps them within, as in Gemma 2.
        obeys_mask: Whether an attention mask decides all that a token sees. Recurrent and convolutional layers see past
            it, so with them the context is causal and samples are not packed.
        needs_token_ids: Whether the backbone uses the ids for more than one embedding, as Gemma 4 does in each layer.
        header_ids: For each role, the token ids that end the header of one of its turns. Role 0 replies.
        turn_format: The same layout as text, from which the encoder and the chat template are made.
        base_model: The name of the pretrained model that this one was converted from, if any.
        format_version: The layout of the checkpoint. Every later release reads it.
    """

    model_type = "platok"
    sub_configs_defaults = {"text_config": SubConfigSpec(config_class=AutoConfig, model_type="gpt_neox")}  # noqa: RUF012
    keys_to_ignore_at_inference = ["cache"]  # noqa: RUF012

    text_config: Any = None
    context: str = "bidirectional"
    causal_tokens: int = 0
    head_bias: bool = False
    logit_scale: float = 1.0
    logit_cap: float | None = None
    obeys_mask: bool = True
    needs_token_ids: bool = False
    header_ids: list[list[int]] | None = None
    turn_format: dict[str, Any] | None = None
    base_model: str | None = None
    format_version: int = FORMAT_VERSION
    tie_word_embeddings: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {self.format_version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade plato-fiction."
            )
        if self.context not in CONTEXTS:
            raise ValueError(f"context must be one of {CONTEXTS}, not {self.context!r}.")
        if self.context == "bidirectional" and not self.obeys_mask:
            raise ValueError("This backbone sees past the attention mask, so its context must be causal.")
        super().__post_init__(**kwargs)
        self.tie_word_embeddings = getattr(self.text_config, "tie_word_embeddings", False)
        # Named up front, so that each Auto class finds its code whichever class saved the checkpoint.
        self.auto_map = {
            "AutoConfig": "configuration_platok.PlatoKConfig",
            "AutoModel": "modeling_platok.PlatoKModel",
            "AutoModelForCausalLM": "modeling_platok.PlatoKForCausalLM",
        }
