"""The memory that a run takes, worked out from the model's shapes. benchmarks/memory.py compares it with real runs."""

import os
from dataclasses import dataclass
from typing import Self

import torch

from ..model import PlatoKForCausalLM
from ..runs.recipe import Recipe
from ..support.hardware import memory_of
from .batches.planning import MAX_LENGTH
from .fast.cpu import WIDE
from .fast.loss import CHUNK
from .lora import HALVED_FROM

#: The share of a device that a run may plan to fill.
USABLE = 0.85
#: Python and the libraries on a CPU, or the driver's context and workspaces on a GPU.
_RUNTIME = 0.8e9
#: The bytes of a rounded weight. In 8 bits there are two copies, and in 4 there are scales.
_ROUNDED = {8: 2.0, 4: 0.52}
#: Allocators hold more than is in use, and most of all the heap that a CPU keeps for a narrow model.
_SLACK, _HEAP_SLACK = 1.1, 1.8


@dataclass(frozen=True)
class Shape:
    parameters: int
    #: The bytes of each, as loaded.
    itemsize: int
    #: The weights of the blocks' linear layers, which can be rounded.
    linear: int
    #: The inputs and outputs of those layers. A token keeps about so many activations, and a rank of LoRA has as many.
    features: int
    layers: int
    width: int
    vocabulary: int

    @classmethod
    def of(cls, model: PlatoKForCausalLM) -> Self:
        config, linear, features = model.config.text_config, 0, 0
        for layer in model.model.backbone.modules():
            linear += layer.weight.numel() if type(layer) is torch.nn.Linear else 0
            for weight in () if isinstance(layer, torch.nn.Embedding) else layer.parameters(recurse=False):
                used = getattr(config, "num_experts_per_tok", None) or 1 if weight.ndim == 3 else 1
                features += used * sum(weight.shape[-2:]) if weight.ndim > 1 else 0
        vocabulary, width = model.lm_head.weight.shape
        sizes = linear, features, config.num_hidden_layers, width, vocabulary
        return cls(model.num_parameters(), model.dtype.itemsize, *sizes)


def shards(recipe: Recipe) -> int:
    """The number of devices that FSDP spreads the weights over."""
    is_sharded = recipe.training.get("fsdp") or os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true"
    return int(os.environ.get("WORLD_SIZE", 1)) if is_sharded else 1


def fits(recipe: Recipe, shape: Shape, device: torch.device) -> bool:
    """It goes by all of the device's memory and not by what is free, so that each rank and each run chooses alike."""
    sharers = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if device.type == "cpu" else 1
    return _RUNTIME + _training(recipe, shape, device) < USABLE * memory_of(device) / sharers


def peak_memory(recipe: Recipe, shape: Shape, device: torch.device) -> float:
    """The most bytes that one process holds on its device, from loading the base to saving the result."""
    stages = [_training(recipe, shape, device)]
    if device.type == "cpu":
        stored, halved = shape.parameters * shape.itemsize, shape.parameters > HALVED_FROM and shape.itemsize == 2
        # The file stays mapped until the last of its weights has been converted.
        is_converted = not recipe.lora or recipe.base_bits in _ROUNDED or _itemsize(recipe) != shape.itemsize
        stages.append(stored + is_converted * _weights(recipe, shape))
        if recipe.lora:  # Merging.
            stages.append(stored if halved else stored + 4 * shape.parameters)
    return _RUNTIME + max(stages)


def _itemsize(recipe: Recipe) -> int:
    return 2 if recipe.training.get("bf16") or recipe.training.get("fp16") else 4


def _weights(recipe: Recipe, shape: Shape) -> float:
    if not recipe.lora:
        return 4 * shape.parameters
    exact = max(_itemsize(recipe), shape.itemsize)
    return _ROUNDED.get(recipe.base_bits or 16, exact) * shape.linear + exact * (shape.parameters - shape.linear)


def _training(recipe: Recipe, shape: Shape, device: torch.device) -> float:
    fields, is_mixed = recipe.training, _itemsize(recipe) == 2
    trained = recipe.lora_rank * shape.features if recipe.lora else shape.parameters
    # Each has a gradient and AdamW's two moments in float32, and perhaps a copy for autocast and one for `strength`.
    each = 4 * bool(recipe.lora) + 12 + 2 * is_mixed + 4 * (device.type == "cpu" and (recipe.strength or 1) < 1)
    tokens = fields.get("per_device_train_batch_size", 1) * (recipe.max_length or MAX_LENGTH)
    kept = shape.features
    if is_checkpointed(recipe):  # Each block keeps its input, and one at a time has its activations and gradients.
        kept = shape.layers * shape.width + 2 * shape.features // shape.layers
    activations = tokens * kept * (3 if is_mixed else 4)  # Norms stay in float32.
    head = min(tokens * shape.vocabulary, CHUNK.get(device.type, CHUNK["cpu"])) * (2 if fields.get("bf16") else 4)
    # The head is copied to float32 under fp16, and has a second gradient while it is trained.
    head += 4 * shape.vocabulary * shape.width * (bool(fields.get("fp16")) or not recipe.lora)
    slack = _HEAP_SLACK if device.type == "cpu" and shape.width < WIDE else _SLACK
    return (_weights(recipe, shape) + each * trained) / shards(recipe) + slack * (activations + head)


def is_checkpointed(recipe: Recipe) -> bool:
    return bool(recipe.training.get("activation_checkpointing", recipe.training.get("gradient_checkpointing")))
