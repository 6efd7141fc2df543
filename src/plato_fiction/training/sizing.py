"""Fitting a run into the memory that is there. Whatever a recipe gives stays as it is."""

from typing import Any

import torch

from ..errors import InputError, check_extra
from ..model import PlatoKForCausalLM
from ..runs.recipe import Recipe
from ..support.hardware import has_fast_bf16
from ..support.int8 import has_fast_int8, is_worth_rounding
from .memory import Shape, fits, shards

#: Every weight of a larger model takes too much memory to tune unasked.
FULL_TUNING = 1e9
_CHECKPOINTING = {"activation_checkpointing", "gradient_checkpointing"}


def precision(recipe: Recipe, model: PlatoKForCausalLM, device: torch.device) -> dict[str, bool]:
    """bfloat16 where the device has it, and float16 on an older GPU, such as a T4. `bf16: false` means float32."""
    given = {name: recipe.training[name] for name in ("bf16", "fp16") if name in recipe.training}
    is_older = device.type == "cuda" and not has_fast_bf16(device)
    overflows = "gemma" in model.config.text_config.model_type
    if is_older and not overflows and not given:
        return {"bf16": False, "fp16": True}
    return {"bf16": has_fast_bf16(device) and not given.get("fp16")} | given


def choose_method(recipe: Recipe, model: PlatoKForCausalLM, device: torch.device) -> Recipe:
    """Every weight if that fits, then LoRA, and then LoRA on a base of 4 bits."""
    shape, fields = Shape.of(model), precision(recipe, model, device) | recipe.training
    is_rounded = recipe.base_bits in (4, 8)

    def can_be(**changes: Any) -> bool:
        return fits(recipe.model_copy(update={"training": fields} | changes), shape, device)

    recipe = recipe.filled(lora=is_rounded or shape.parameters > FULL_TUNING or not can_be(lora=False))
    can_round = recipe.lora and has_fast_int8(device)
    if recipe.base_bits == 8 and not can_round:
        raise InputError("base_bits: 8 needs LoRA and an x86 CPU.")
    if recipe.base_bits == 4 and (not recipe.lora or shards(recipe) > 1):
        raise InputError("base_bits: 4 needs LoRA, and cannot be sharded with FSDP.")
    if can_round and is_worth_rounding(model.config.text_config) and not has_fast_bf16(device):
        recipe = recipe.filled(base_bits=8)
    elif recipe.lora and device.type == "cuda" and shards(recipe) == 1:
        recipe = recipe.filled(base_bits=16 if can_be(training={"activation_checkpointing": True} | fields) else 4)
    if recipe.base_bits == 4:
        try:
            check_extra("qlora", "bitsandbytes")
        except InputError as error:
            raise InputError(error if is_rounded else f"{recipe.base} is too large for 16 bits here. {error}") from None
    return recipe.filled(base_bits=16)


def split_update(recipe: Recipe, usual: dict[str, Any], shape: Shape, device: torch.device) -> dict[str, Any]:
    """Training arguments with the `usual` rows in an update, and as many at once as fit.

    Activations are computed again only if the fewest rows would not fit otherwise, as that is slower.
    """
    given, most = recipe.training, usual["per_device_train_batch_size"]
    rows = most * usual["gradient_accumulation_steps"]
    batches: list[dict[str, Any]] = [
        {"per_device_train_batch_size": size, "per_device_eval_batch_size": size}
        | {"gradient_accumulation_steps": rows // size}
        for size in range(most, 0, -1)
        if rows % size == 0
    ]
    if "per_device_train_batch_size" in given:
        batches = [{"per_device_eval_batch_size": min(most, given["per_device_train_batch_size"])}]
    if not given.keys() & _CHECKPOINTING:
        batches += [batch | {"activation_checkpointing": True} for batch in batches]
    ways = [usual | batch | given for batch in batches]
    return next((way for way in ways if fits(recipe.model_copy(update={"training": way}), shape, device)), ways[-1])
