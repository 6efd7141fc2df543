"""LoRA adapters that also train what PlatoK adds to its backbone."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, PeftConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from peft.utils.other import TrainableTokensWrapper
from torch import nn

from ..errors import InputError
from ..model import ChatEncoder, PlatoKForCausalLM

TURN_EMBEDDINGS = ["role_embeddings", "type_embeddings"]


def add_adapter(model: PlatoKForCausalLM, encoder: ChatEncoder, config: PeftConfig) -> PeftModel:
    """Wrap `model`, completing a copy of `config` with the role, type and marker-token embeddings."""
    if not isinstance(config, LoraConfig):
        raise InputError(f"peft_config must be a LoraConfig, not a {type(config).__name__}.")
    config = copy.deepcopy(config)
    config.task_type = "CAUSAL_LM"
    config.target_modules = config.target_modules or "all-linear"
    tied = model.config.tie_word_embeddings
    if tied and not isinstance(config.target_modules, str) and "lm_head" in config.target_modules:
        raise InputError("LoRA on a head that is tied to the embeddings cannot be merged. Leave lm_head out.")

    saved = list(config.modules_to_save or [])
    token_layer = next(name for name, module in model.named_modules() if module is model.get_input_embeddings())
    if any(layer.endswith(name) for name in saved for layer in (token_layer, "lm_head")):
        config.ensure_weight_tying = tied
    elif config.trainable_token_indices is None:
        config.trainable_token_indices = encoder.tokenizer.convert_tokens_to_ids(encoder.format.markers)
    if model.model.role_embeddings.weight.requires_grad:  # They are frozen in a model that will be saved as plain.
        config.modules_to_save = saved + [name for name in TURN_EMBEDDINGS if name not in saved]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it for GPT-2 by itself.
        return get_peft_model(model, config)


def trainable_rows(layer: Any) -> tuple[nn.Module, Any, Any]:
    """An embedding or head without peft's wrapper, then the rows that stand in for its own and their ids, or None."""
    if not isinstance(layer, TrainableTokensWrapper):
        return layer, None, None
    [adapter], tokens = layer.active_adapters, layer.token_adapter
    rows = tokens.trainable_tokens_delta[adapter]
    return tokens.base_layer, rows, torch.tensor(tokens.token_indices[adapter]).to(rows.device, non_blocking=True)


def embed(embeddings: nn.Module, input_ids: torch.Tensor) -> torch.Tensor:
    """What `embeddings` gives. peft's wrapper would copy the whole matrix and wait for the device."""
    layer, rows, row_ids = trainable_rows(embeddings)
    vectors = layer(input_ids)
    if rows is None:
        return vectors
    is_trained, row = (input_ids[..., None] == row_ids).max(-1)
    return torch.where(is_trained[..., None], nn.functional.embedding(row, rows).to(vectors.dtype), vectors)


@contextmanager
def inputs_uncast(model: nn.Module) -> Iterator[None]:
    """Stop peft from casting each layer's input to float32, only for autocast to cast it back."""
    # peft's own disable_input_dtype_casting fails on a model with trainable tokens.
    layers = [layer for layer in model.modules() if isinstance(layer, LoraLayer) and layer.cast_input_dtype_enabled]
    for layer in layers:
        layer.cast_input_dtype_enabled = False
    try:
        yield
    finally:
        for layer in layers:
            layer.cast_input_dtype_enabled = True
