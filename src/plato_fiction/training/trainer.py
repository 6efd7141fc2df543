"""A Trainer that takes sessions."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from accelerate.utils.memory import should_reduce_batch_size
from datasets import Dataset, IterableDataset
from peft import PeftConfig, PeftModel
from transformers import PreTrainedModel, PreTrainedTokenizerBase, Trainer, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from ..errors import InputError
from ..hub import push, push_model, write_card
from ..model import ChatEncoder
from ..sessions import Session
from ..support.hardware import best_device, has_fast_bf16
from .batches.mixing import SourceShare, mix, shares
from .batches.packing import PackedCollator, PackedRows
from .batches.samples import SOURCES, Samples
from .callbacks import FiniteLoss
from .fast import attention
from .fast.compiling import (
    RecordedBackbone,
    compile_blocks,
    eager_if_compiling_fails,
    keep_freed_memory,
    worth_compiling,
)
from .fast.loss import head_cross_entropy
from .lora import add_adapter, embed, inputs_uncast
from .preparation import as_platok, checked, store_base

#: A `datasets.Dataset` or `IterableDataset` of sessions, or any iterable of them.
Sessions = Iterable[Session] | Samples


class PlatoKTrainer(Trainer):
    """Tunes a PlatoK model on sessions. A batch is `per_device_train_batch_size` rows, each packed with samples.

    Args:
        model: A PlatoK model, or a plain causal LM, which keeps its causal context, or the name or folder of either.
        processing_class: The tokenizer. By default, the one saved with the model.
        peft_config: A `LoraConfig`. Role, type and marker-token embeddings are added to what it trains.
        max_length: The tokens in a row, and so the longest sample.
        fiction_share: Fiction's share of the supervised tokens, if there is dialogue too. None takes all as it is.
        min_reply_words: Shorter replies are only context.
        responsive_share: Of the rest, train this share: those that take up most from the turn before.
        context_turns: The most turns before a reply that it is trained with. By default, as many as fit.
        compile: Whether to compile the model's blocks. By default, when the run is long enough to repay it.

    Other arguments are `Trainer`'s.
    """

    loss_is_scaled_for_ga = True

    def __init__(
        self,
        model: PreTrainedModel | PeftModel | str | Path,
        args: TrainingArguments | None = None,
        *,
        train_dataset: Sessions | None = None,
        eval_dataset: Sessions | None = None,
        processing_class: PreTrainedTokenizerBase | None = None,
        peft_config: PeftConfig | None = None,
        max_length: int = 512,
        fiction_share: float | None = 0.5,
        min_reply_words: int = 0,
        responsive_share: float = 1,
        context_turns: int | None = None,
        compile: bool | None = None,
        **kwargs: Any,
    ) -> None:
        for option in ("data_collator", "compute_metrics", "compute_loss_func"):
            if kwargs.pop(option, None) is not None:
                raise InputError(f"{option} is not supported: PlatoKTrainer packs its own batches and keeps no logits.")
        args = checked(args or TrainingArguments(bf16=has_fast_bf16(best_device())))
        model, tokenizer = as_platok(model, processing_class)
        self.encoder = ChatEncoder(tokenizer, model.config)
        self.max_length = min(max_length, self.encoder.max_length)
        self._limits: dict[str, Any] = {
            "min_reply_words": min_reply_words,
            "responsive_share": responsive_share,
            "context_turns": context_turns or 0,
        }
        self._platok = model.get_base_model() if isinstance(model, PeftModel) else model
        self._packs_attention = attention.supports(model.config.text_config, self.max_length)
        if peft_config is not None:
            if not model.name_or_path:  # An adapter loads only on a base that is stored somewhere.
                store_base(model, tokenizer, args)
            model = add_adapter(model, self.encoder, peft_config)
            # peft's own would be public, and would point the adapter at a folder on this machine.
            model.push_to_hub = partial(push_model, model, tokenizer=tokenizer)
        for parameter in model.parameters():  # Small updates vanish in bfloat16.
            if parameter.requires_grad or not args.bf16:
                parameter.data = parameter.data.float()

        self.mix: list[SourceShare] = []
        rows, steps = None, 0
        if train_dataset is not None:
            per_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
            samples = self._samples(train_dataset, args)
            epochs = mix(samples, fiction_share, seed := args.seed if args.data_seed is None else args.data_seed)
            share = self._packs_attention and model.config.context == "causal"
            pack = partial(PackedRows, samples, seed=seed, multiple=per_step, share_opening=share)
            if args.max_steps > 0:  # Draw just the rows that the run needs, each once and in order.
                rows = pack(epochs, limit=args.max_steps * per_step)
                args.train_sampling_strategy = "sequential"
            else:
                rows = pack(islice(epochs, 1))
            passes = 1 if args.max_steps > 0 else args.num_train_epochs
            self.mix, steps = shares(samples, rows.used, passes), math.ceil(len(rows) * passes / per_step)

        if compile is None:
            tokens = steps * args.gradient_accumulation_steps * args.train_batch_size * self.max_length
            compile = not args.torch_compile and worth_compiling(model, tokens, args.device)
        alone = args.world_size == 1 and not (args.activation_checkpointing or args.torch_compile or args.deepspeed)
        records = args.device.type == "cuda" and args.bf16 and alone and self._packs_attention
        self._recorded = RecordedBackbone(self._platok.model.backbone, compiled=compile) if records else None
        fixed_shape = compile or records or args.torch_compile
        collator = PackedCollator(self._platok.config, self.max_length, self.encoder.stop, fixed_shape)
        super().__init__(model, args, collator, rows, self._pack(eval_dataset, args), tokenizer, **kwargs)
        self.add_callback(FiniteLoss)
        self.compiled = compile
        self._totals = {phase: torch.zeros(2, len(SOURCES), device=args.device) for phase in ("train", "eval")}

    def _samples(self, sessions: Sessions, args: TrainingArguments) -> Samples:
        if isinstance(sessions, Samples):
            return sessions
        with args.main_process_first(desc="tokenising"):  # The other ranks then find it in the cache.
            if isinstance(sessions, IterableDataset):
                sessions = Dataset.from_generator(sessions.__iter__, features=sessions.features)
            elif not isinstance(sessions, Dataset):
                if isinstance(sessions, dict):
                    raise InputError('Pass one split of the sessions, such as sessions["train"].')
                sessions = Dataset.from_list(list(sessions))
            return Samples(sessions, self.encoder, max_length=self.max_length, **self._limits)

    def _pack(self, sessions: Sessions | None, args: TrainingArguments) -> Any:
        if sessions is None or isinstance(sessions, PackedRows | str):
            return sessions
        if isinstance(sessions, dict):
            return {name: self._pack(part, args) for name, part in sessions.items()}
        samples = self._samples(sessions, args)
        everything = islice(mix(samples, None, seed=0), 1)
        return PackedRows(samples, everything, seed=0, multiple=args.eval_batch_size * args.world_size)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if self.is_world_process_zero():
            print(*self.mix, sep="\n")
        if self.args.device.type == "cpu":
            keep_freed_memory()
        if self.compiled:
            compile_blocks(self.model)
        try:
            with inputs_uncast(self.model) if self.args.bf16 else nullcontext(), eager_if_compiling_fails():
                return super().train(*args, **kwargs)
        except (RuntimeError, MemoryError) as error:
            if not (isinstance(error, torch.OutOfMemoryError | MemoryError) or should_reduce_batch_size(error)):
                raise
            raise InputError(
                "Training ran out of memory. Lower per_device_train_batch_size and raise gradient_accumulation_steps "
                "to match, set activation_checkpointing, use LoRA, or choose a smaller base."
            ) from error

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint stores tied weights once, which Trainer would report as missing keys."""
        missing = [key for key in load_result.missing_keys if key not in self._platok.all_tied_weights_keys]
        super()._issue_warnings_after_load(load_result._replace(missing_keys=missing))

    def _attention(self) -> AbstractContextManager[None]:
        return attention.packed_attention(self._platok.config.text_config) if self._packs_attention else nullcontext()

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        with self._attention():  # Activation checkpointing runs the blocks again during the backward pass.
            return super().training_step(*args, **kwargs)

    def compute_loss(
        self,
        model: torch.nn.Module,
        inputs: dict[str, torch.Tensor],
        return_outputs: bool = False,
        num_items_in_batch: torch.Tensor | None = None,
    ) -> Any:
        """The mean loss of a supervised token over the whole update, with logits computed only where there is one."""
        predictors, sources = inputs["predictors"], inputs["sources"]
        totals = self._totals["train" if model.training else "eval"]

        def head_loss(hidden: torch.Tensor, head: torch.nn.Module) -> torch.Tensor:
            targets = inputs["labels"].flatten()[predictors + 1]
            total, losses = head_cross_entropy(hidden.flatten(0, 1).index_select(0, predictors), head, targets)
            totals.index_add_(1, sources, torch.stack([losses, torch.ones_like(losses)]))
            return total

        ids, positions, roles, types = (inputs[f"{name}_ids"] for name in ("input", "position", "role", "token_type"))
        with self._attention():
            if self._recorded and model.training:
                body = self._platok.model
                with self.accelerator.autocast():
                    embeddings = body.add_turn_embeddings(embed(body.get_input_embeddings(), ids), roles, types)
                    total = head_loss(self._recorded(embeddings, positions, inputs["visible"]), self._platok.lm_head)
            else:
                options = {"use_cache": False, "head_loss": head_loss}
                if self._packs_attention:
                    options["packed_mask"] = attention.make_mask(
                        inputs["visible"], compiled=self.compiled and model.training
                    )
                total = model(ids, position_ids=positions, role_ids=roles, token_type_ids=types, **options).loss
        if num_items_in_batch is None:
            loss = total / max(1, len(predictors))
        else:  # The count covers all ranks, and their gradients are averaged.
            loss = total * self.args.world_size / num_items_in_batch
        return (loss, {}) if return_outputs else loss

    def floating_point_ops(self, inputs: dict[str, torch.Tensor]) -> int:
        return 6 * inputs["input_ids"].numel() * self._size

    @cached_property
    def _size(self) -> int:
        return self._platok.num_parameters(exclude_embeddings=True)

    def _take_losses(self, phase: str) -> dict[str, float]:
        """The mean loss since the last call, overall and by source."""
        sums, counts = self.accelerator.reduce(self._totals[phase]).tolist()
        self._totals[phase].zero_()
        parts = [
            ("loss", sum(sums), sum(counts)),
            *zip((f"{name}_loss" for name in SOURCES), sums, counts, strict=True),
        ]
        return {name: total / count for name, total, count in parts if count}

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(self._take_losses("train") | logs if "loss" in logs else logs, start_time)

    def evaluate(self, eval_dataset: Sessions | None = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(self._pack(eval_dataset, self.args), *args, **kwargs)

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> EvalLoopOutput:
        self._totals["eval"].zero_()
        with torch.compiler.set_stance("force_eager"):  # A few batches do not repay a second compilation.
            output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        output.metrics.update({f"{metric_key_prefix}_{name}": loss for name, loss in self._take_losses("eval").items()})
        return output

    def create_model_card(self, **kwargs: Any) -> None:
        if self.is_world_process_zero():
            write_card(Path(self.args.output_dir))

    def push_to_hub(self, *args: Any, token: str | None = None, private: bool | None = None, **kwargs: Any) -> Any:
        """Upload the model and nothing else from the output folder. It is private unless asked otherwise."""
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        folder = Path(self.args.output_dir)
        private = self.args.hub_private_repo if private is None else private
        repo_id = self.args.hub_model_id or folder.resolve().name
        return push(folder, repo_id, private=private, token=token or self.args.hub_token)
