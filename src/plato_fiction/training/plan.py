"""How a run will use the hardware, in words, before it starts."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from transformers import TrainingArguments

from ..runs.recipe import Recipe
from ..support.hardware import memory_of
from .batches.planning import MAX_LENGTH
from .forecast import training_seconds
from .materials import Materials
from .memory import Shape, fits, is_checkpointed, peak_memory


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    device: torch.device
    #: Estimates, for each process.
    seconds: float
    memory: float
    fits: bool

    @classmethod
    def of(cls, recipe: Recipe, shape: Shape, device: torch.device, tokens: float) -> Self:
        """The plan for a whole recipe, in which each device trains on so many tokens."""
        how = {"lora": bool(recipe.lora), "int8": recipe.base_bits == 8, "checkpointed": is_checkpointed(recipe)}
        seconds = training_seconds(shape.parameters, tokens, device, **how)
        return cls(recipe, device, seconds, peak_memory(recipe, shape, device), fits(recipe, shape, device))

    @property
    def method(self) -> str:
        return f"{'with LoRA' if self.recipe.lora else 'in every weight'}, in {about(self.seconds)}"

    @property
    def details(self) -> str:
        recipe, fields = self.recipe, self.recipe.training
        tokens = fields["per_device_train_batch_size"] * (recipe.max_length or MAX_LENGTH)
        parts = ["bfloat16" if fields.get("bf16") else "float16" if fields.get("fp16") else "float32"]
        parts += [f"a base of {recipe.base_bits} bits"] if recipe.base_bits in (4, 8) else []
        parts += [f"{tokens:,} tokens at a time", *["activation checkpointing"] * is_checkpointed(recipe)]
        place = "CPU" if self.device.type == "cpu" else "GPU"
        memory = f"about {self.memory / 1e9:.1f} of {memory_of(self.device) / 1e9:.0f} GB"
        risk = "" if self.fits else " It may run out of memory."
        return f"On the {place}: {', '.join(parts)}, and {memory}.{risk}"

    def __str__(self) -> str:
        return f"Tuning {self.recipe.base} {self.method}.\n{self.details}"


def plan_of(recipe: Recipe, materials: Materials, ranks: TrainingArguments, steps_taken: int = 0) -> Plan:
    """The plan for what is left of a whole recipe."""
    fields, samples = recipe.training, materials.gather(recipe).samples
    step = fields["per_device_train_batch_size"] * fields["gradient_accumulation_steps"] * samples.max_length
    epochs = ranks.num_train_epochs * int(samples.lengths.sum()) / ranks.world_size
    tokens = fields["max_steps"] * step if fields.get("max_steps", -1) > 0 else epochs
    recipe = recipe.model_copy(update={"max_length": samples.max_length})
    return Plan.of(recipe, Shape.of(materials.model(recipe)[0]), ranks.device, tokens - steps_taken * step)


def about(seconds: float) -> str:
    if seconds > 3 * 3600:
        return f"about {round(seconds / 3600)} hours"
    return "about a minute" if seconds < 90 else f"about {math.ceil(seconds / 60)} minutes"
