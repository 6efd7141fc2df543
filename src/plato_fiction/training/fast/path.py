"""The fast path: the same loss for a batch of packed rows, from only the attention and logits that it needs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import torch
from peft import PeftModel
from torch import nn
from transformers import TrainingArguments

from ...model import PlatoKForCausalLM, capabilities
from ...support.internals import attention_of, eager_if_compiling_fails, lora_inputs_uncast, trainable_rows
from . import attention
from .compiling import CudaGraph, compile_blocks
from .cpu import WIDE, YieldingThreads, keep_freed_memory
from .loss import head_cross_entropy


class FastPath:
    """The model calls this for a batch that comes with its `packing`, and works as before on any other."""

    def __init__(self, model: PlatoKForCausalLM, args: TrainingArguments, length: int) -> None:
        able, backbone = capabilities(model.config.text_config, length), model.model.backbone
        self._args, self._width = args, model.model.role_embeddings.weight.shape[1]
        self._packs = able.packed_attention and attention_of(backbone.config) in ("sdpa", attention.NAME)
        if self._packs:
            backbone.set_attn_implementation(attention.NAME)
        self._backbone = attention.PackedBackbone(backbone)
        alone = args.world_size == 1 and not (args.activation_checkpointing or args.torch_compile or args.deepspeed)
        is_exact = all(map(torch.is_floating_point, backbone.parameters()))
        records = self._packs and able.graphs and is_exact and alone and args.device.type == "cuda" and args.bf16
        self._graph = CudaGraph(self._backbone) if records else None
        self._threads = YieldingThreads()
        #: In a causal context every copy of a system prompt computes the same, so a row needs only one.
        self.shares_openings = self._packs and model.config.context == "causal"

    @classmethod
    def apply(cls, model: PlatoKForCausalLM | PeftModel, args: TrainingArguments, length: int) -> Self:
        platok = model.get_base_model() if isinstance(model, PeftModel) else model
        platok.fast_path = path = cls(platok, args, length)
        return path

    def compile(self) -> None:
        compile_blocks(self._backbone)
        self._backbone.compiled = True

    @property
    def needs_fixed_shape(self) -> bool:
        return bool(self._backbone.compiled or self._graph or self._args.torch_compile)

    @contextmanager
    def training(self, model: nn.Module) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(eager_if_compiling_fails())
            if self._args.bf16 or self._args.fp16:
                stack.enter_context(lora_inputs_uncast(model))
            if self._args.device.type == "cpu":
                keep_freed_memory(self._width < WIDE)
                stack.callback(self._threads.close)
            yield

    def step_aside(self, batch: dict[str, Any]) -> dict[str, Any]:
        """The same batch for the model's own forward pass, which gives logits."""
        plain = {name: value for name, value in batch.items() if name != "packing"}
        if "packing" in batch and self.shares_openings:  # Positions alone cannot say what shares an opening.
            plain["attention_mask"] = attention.dense_mask(batch["packing"]["visible"])
        return plain

    def __call__(
        self,
        model: PlatoKForCausalLM,
        input_ids: torch.Tensor,
        position_ids: torch.Tensor,
        role_ids: torch.Tensor,
        token_type_ids: torch.Tensor,
        labels: torch.Tensor,
        *,
        visible: torch.Tensor,
        predictors: torch.Tensor,
        num_items_in_batch: torch.Tensor | int | None,
    ) -> dict[str, torch.Tensor]:
        """`predictors` lists, flattened, the positions whose next token is labelled."""
        body = model.model
        if model.training and input_ids.is_cpu:
            self._threads.adapt()
        if self._packs:
            embeddings = body.add_turn_embeddings(
                embed(body.get_input_embeddings(), input_ids), role_ids, token_type_ids
            )
            hidden = (self._graph if self._graph and model.training else self._backbone)(
                embeddings, position_ids, visible
            )
        else:
            turns = {"role_ids": role_ids, "token_type_ids": token_type_ids}
            hidden = body(input_ids, position_ids=position_ids, use_cache=False, **turns).last_hidden_state
        states, targets = hidden.flatten(0, 1).index_select(0, predictors), labels.flatten()[predictors + 1]
        total, losses = head_cross_entropy(states, model, targets)
        count = max(1, len(predictors)) if num_items_in_batch is None else num_items_in_batch
        return {"loss": total / count, "token_losses": losses}


def embed(embeddings: nn.Module, input_ids: torch.Tensor) -> torch.Tensor:
    """What `embeddings` gives. peft's wrapper would copy the whole matrix and wait for the device."""
    layer, rows, row_ids = trainable_rows(embeddings)
    vectors = layer(input_ids)
    if rows is None:
        return vectors
    is_trained, row = (input_ids[..., None] == row_ids).max(-1)
    return torch.where(is_trained[..., None], nn.functional.embedding(row, rows).to(vectors.dtype), vectors)
