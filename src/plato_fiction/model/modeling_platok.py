"""PlatoK: a stock decoder with role and type embeddings and a prefix mask.

This file travels with checkpoints, so it imports nothing from plato_fiction but its two siblings.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch
from huggingface_hub import HfApi
from torch import nn
from transformers import AutoModel, Cache, GenerationMixin, PreTrainedModel, initialization, masking_utils
from transformers.dynamic_module_utils import custom_object_save
from transformers.modeling_outputs import BaseModelOutputWithPast, CausalLMOutputWithPast
from transformers.utils import can_return_tuple
from transformers.utils.deprecation import deprecate_kwarg

from .configuration_platok import PlatoKConfig
from .layout_platok import find_context, read_turns, sample_numbers

IGNORED = -100


class PlatoKPreTrainedModel(PreTrainedModel):
    config_class = PlatoKConfig
    base_model_prefix = "model"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flex_attn = True
    _supports_flash_attn = False  # Its kernels cannot express the prefix mask.
    _supports_attention_backend = False
    _can_compile_fullgraph = True

    def _init_weights(self, module: nn.Module) -> None:
        # The backbone initialises itself. Our embeddings start at zero so that conversion changes nothing.
        if isinstance(module, nn.Embedding):
            initialization.zeros_(module.weight)
        else:
            super()._init_weights(module)

    def initialize_weights(self) -> None:
        # Inside custom code, transformers skips modules with no weights of their own, and some fill their children's.
        self.base_model.backbone.initialize_weights()
        super().initialize_weights()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.backbone.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.base_model.backbone.set_input_embeddings(value)

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save the weights together with this code, so that they load where plato_fiction is not installed."""
        kwargs.setdefault("save_original_format", False)  # A backbone's old names do not all work inside another model.
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)
        if is_main_process:
            custom_object_save(PlatoKPreTrainedModel, save_directory)  # Under FSDP2, our class is one of torch's.

    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **kwargs: Any) -> str:
        """Upload the model. It goes to a public repository only with `private=False`."""
        private, hub = private is not False, HfApi(token=kwargs.get("token"))
        repo_id = hub.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private and not hub.model_info(repo_id).private:
            raise ValueError(f"{repo_id} exists and is public. Choose another name, or pass private=False.")
        return super().push_to_hub(repo_id, private=private, **kwargs)

    @staticmethod
    def create_masks_for_generate(
        config: PlatoKConfig,
        inputs_embeds: torch.Tensor,
        attention_mask: torch.Tensor | None,
        cache: Cache | None,
        position_ids: torch.Tensor | None,
        token_type_ids: torch.Tensor,
        **kwargs: Any,
    ) -> Any:
        """Build the backbone's mask: the context sees itself, the rest is causal, and packed samples stay apart."""
        overlays: dict[str, Any] = {}
        # What follows a cache is part of the reply, where the backbone's own causal mask is right.
        if token_type_ids.shape[1] > 1 and not _has_content(cache):
            samples = sample_numbers(token_type_ids, position_ids, attention_mask)
            if config.context == "bidirectional":
                overlays["block_sequence_ids"] = samples.masked_fill(~find_context(config, token_type_ids, samples), -1)
            # transformers notices packing only when there is neither a padding mask nor a cache.
            if (attention_mask is not None or cache is not None) and samples.max() > 1:
                if cache is not None or attention_mask is None or not attention_mask.all():
                    raise ValueError("Packed samples cannot be combined with padding in attention_mask or a cache.")
                attention_mask = None
        masks = masking_utils.create_masks_for_generate(
            config, inputs_embeds, attention_mask, cache, position_ids, **overlays
        )
        # Backbones with one kind of layer do not all accept a mapping.
        return next(iter(masks.values())) if isinstance(masks, dict) and len(masks) == 1 else masks


class PlatoKModel(PlatoKPreTrainedModel):
    """The backbone, fed with token + type + role embeddings. It adds positions in its own way."""

    def __init__(self, config: PlatoKConfig) -> None:
        super().__init__(config)
        self.backbone = AutoModel.from_config(config.text_config)
        width = self.backbone.get_input_embeddings().embedding_dim
        self.role_embeddings = nn.Embedding(len(config.header_ids or [[]]), width)
        self.type_embeddings = nn.Embedding(2, width)
        self.post_init()

    @deprecate_kwarg("past_key_values", "5.40.0", new_name="cache")
    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: Any = None,
        position_ids: torch.Tensor | None = None,
        cache: Cache | None = None,
        inputs_embeds: torch.Tensor | None = None,
        role_ids: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPast:
        """Run the backbone. All ids are (batch, length); roles and types are read from `input_ids` unless given."""
        if role_ids is None or token_type_ids is None:
            if input_ids is None or _has_content(cache):
                raise ValueError(
                    "Roles and types are read from the whole of input_ids. With inputs_embeds or a filled cache, "
                    "pass role_ids and token_type_ids (0 and 1 inside a reply), or use generate()."
                )
            roles, types = read_turns(self.config, input_ids, _samples(input_ids, position_ids, attention_mask))
            role_ids = roles if role_ids is None else role_ids
            token_type_ids = types if token_type_ids is None else token_type_ids
        if inputs_embeds is None:
            inputs_embeds = self.get_input_embeddings()(input_ids)
        if not role_ids.shape == token_type_ids.shape == inputs_embeds.shape[:2]:
            raise ValueError("role_ids and token_type_ids need one entry for each input token.")

        inputs_embeds = self.add_turn_embeddings(inputs_embeds, role_ids, token_type_ids)
        if not self.config.obeys_mask:
            if position_ids is not None and _samples(role_ids, position_ids, attention_mask).max() > 1:
                raise ValueError("This backbone would carry each packed sample into the next. Give each its own row.")
        elif attention_mask is None or _is_padding_mask(attention_mask):
            attention_mask = self.create_masks_for_generate(
                self.config, inputs_embeds, attention_mask, cache, position_ids, token_type_ids
            )
        kwargs.update(attention_mask=attention_mask, position_ids=position_ids, cache=cache)
        if not self.config.needs_token_ids:
            return self.backbone(inputs_embeds=inputs_embeds, **kwargs)
        # It takes ids or embeddings and not both, so ours stand in for those that it looks up in this thread.
        thread = threading.get_ident()
        with self.get_input_embeddings().register_forward_hook(
            lambda *_: inputs_embeds if threading.get_ident() == thread else None
        ):
            return self.backbone(input_ids=input_ids, **kwargs)

    def add_turn_embeddings(self, embeds: torch.Tensor, role_ids: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        return embeds + (self.role_embeddings(role_ids) + self.type_embeddings(types)).to(embeds.dtype)


class PlatoKForCausalLM(PlatoKPreTrainedModel, GenerationMixin):
    """PlatoK with a language-modelling head."""

    #: What a trainer installs to take the loss of a batch that comes with its `packing`, without all the logits.
    fast_path: Callable[..., Any] | None = None

    def __init__(self, config: PlatoKConfig) -> None:
        super().__init__(config)
        self.model = PlatoKModel(config)
        embeddings = self.get_input_embeddings()
        self.lm_head = nn.Linear(embeddings.embedding_dim, embeddings.num_embeddings, bias=config.head_bias)
        name = next(name for name, module in self.named_modules() if module is embeddings)
        self._tied_weights_keys = {"lm_head.weight": f"{name}.weight"}
        self.post_init()

    @deprecate_kwarg("past_key_values", "5.40.0", new_name="cache")
    @can_return_tuple
    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: Any = None,
        position_ids: torch.Tensor | None = None,
        cache: Cache | None = None,
        inputs_embeds: torch.Tensor | None = None,
        role_ids: torch.Tensor | None = None,
        token_type_ids: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        logits_to_keep: int | torch.Tensor = 0,
        packing: dict[str, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        """Return (batch, length, vocabulary) logits, and the loss if there are `labels`, which are shifted here."""
        if packing is not None and self.fast_path is not None:
            inputs = input_ids, position_ids, role_ids, token_type_ids, labels
            return self.fast_path(self, *inputs, **packing, num_items_in_batch=kwargs.get("num_items_in_batch"))
        if labels is not None:
            kwargs.setdefault("use_cache", cache is not None)
            self._check_labels(labels, input_ids, token_type_ids, _samples(labels, position_ids, attention_mask))
        outputs = self.model(
            input_ids, attention_mask, position_ids, cache, inputs_embeds, role_ids, token_type_ids, **kwargs
        )
        kept = slice(-logits_to_keep, None) if isinstance(logits_to_keep, int) else logits_to_keep
        logits = self.to_logits(outputs.last_hidden_state[:, kept])
        return CausalLMOutputWithPast(
            loss=None if labels is None else self.loss_function(logits, labels, logits.shape[-1], **kwargs),
            logits=logits,
            cache=outputs.get("cache"),
            hidden_states=outputs.get("hidden_states"),
            attentions=outputs.get("attentions"),
        )

    def to_logits(self, hidden: torch.Tensor) -> torch.Tensor:
        logits, scale, cap = self.lm_head(hidden), self.config.logit_scale, self.config.logit_cap
        if scale != 1:
            logits = logits * scale
        return torch.tanh(logits / cap) * cap if cap else logits

    def _check_labels(
        self, labels: torch.Tensor, input_ids: torch.Tensor | None, types: torch.Tensor | None, samples: torch.Tensor
    ) -> None:
        if types is None:
            if input_ids is None:
                return
            types = read_turns(self.config, input_ids, samples)[1]
        seen_from_before = find_context(self.config, types, samples)[:, 1:] & (samples.diff() == 0)
        if (seen_from_before & (labels[:, 1:] != IGNORED)).any():
            raise ValueError(
                "A label is on a context token, which the model can already see. Label only the last reply "
                f"(set the rest to {IGNORED}), or use context='causal'."
            )

    @deprecate_kwarg("past_key_values", "5.40.0", new_name="cache")
    def prepare_inputs_for_generation(
        self,
        input_ids: torch.Tensor,
        next_sequence_length: int | None = None,
        cache: Cache | None = None,
        is_first_iteration: bool | None = False,
        **kwargs: Any,
    ) -> dict[str, Any]:
        """Read roles and types here, where the whole sequence is still at hand."""
        if any(kwargs.get(name) is not None for name in ("role_ids", "token_type_ids", "inputs_embeds")):
            raise ValueError("generate() reads roles and types from input_ids, and takes no other kind of input.")
        samples = torch.zeros_like(input_ids)
        roles, types = read_turns(self.config, input_ids, samples)
        new = next_sequence_length or input_ids.shape[1]
        if is_first_iteration and cache is not None and (cached := int(cache.get_seq_length())):
            if cached + new != input_ids.shape[1]:
                raise ValueError("PlatoK reads the whole prompt at once: pass all of it, without prefill_chunk_size.")
            if find_context(self.config, types, samples)[:, cached - 1 :].any():
                raise ValueError(
                    "A new turn changes how a bidirectional context is read, so a cache cannot carry across turns. "
                    "Start a fresh one, or use context='causal'."
                )
        kwargs.update(role_ids=roles[:, -new:].contiguous(), token_type_ids=types)
        return super().prepare_inputs_for_generation(
            input_ids, next_sequence_length, cache, is_first_iteration=is_first_iteration, **kwargs
        )

    def init_continuous_batching(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError("Continuous batching drops roles and the prefix mask. Use generate(), or train with --plain.")


def _has_content(cache: Cache | None) -> bool:
    return cache is not None and bool(cache.get_seq_length() > 0)


def _is_padding_mask(mask: Any) -> bool:
    return isinstance(mask, torch.Tensor) and mask.ndim == 2


def _samples(like: torch.Tensor, position_ids: torch.Tensor | None, mask: Any) -> torch.Tensor:
    return sample_numbers(like, position_ids, mask if _is_padding_mask(mask) else None)
