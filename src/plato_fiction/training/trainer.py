"""A Trainer that takes sessions."""

import math
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import torch
from accelerate.utils import send_to_device
from accelerate.utils.memory import should_reduce_batch_size
from peft import PeftConfig, PeftModel
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, Trainer, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput

from ..errors import InputError
from ..hub import push, push_model, write_card
from ..hub.card import readme_kept
from ..model import ChatEncoder, PlatoKForCausalLM, convert, load_model
from ..runs.record import SourceShare
from ..sessions import Session
from ..support.hardware import best_device, has_fast_bf16, release_memory
from ..support.internals import keep_embeddings_in_root, name_tied_rows_once, save_without_pushing
from ..support.offline import cached_if_offline
from . import fast
from .arguments import for_platok
from .batches.collator import PlatoKCollator
from .batches.mixing import mix, shares
from .batches.packing import PackedRows
from .batches.samples import Samples
from .batches.sources import Source, as_sources
from .callbacks import FiniteLoss
from .lora import add_adapter, round_base
from .losses import SourceLosses

#: A `datasets.Dataset` or `IterableDataset` of sessions, any iterable of them, or a list of sources.
Sessions = Iterable[Session] | list[Source] | Samples


class PlatoKTrainer(Trainer):
    """Tunes a PlatoK model on sessions. A batch is `per_device_train_batch_size` rows, each packed with samples.

    Args:
        model: A PlatoK model, or a plain causal LM, which keeps its causal context, or the name or folder of either.
        train_dataset: A list of `Source`, or sessions, whose books and dialogue are then two sources.
        processing_class: The tokenizer. By default, the one saved with the model.
        data_collator: With one of your own, the datasets reach it as they are, as with any `Trainer`.
        peft_config: A `LoraConfig`. Role, type and marker-token embeddings are added to what it trains.
        max_length: The tokens in a row, and so the longest sample. By default 512, or what system prompts need.
        fiction_share: Fiction's share of the supervised tokens, if there is dialogue too. None takes all as it is.
        min_reply_words, responsive_share, context_turns: As for a `Source`.
        base_bits: With `peft_config`, the frozen layers' bits: 8 is quicker on an x86 CPU, and 4 is QLoRA.
        compile: Whether to compile the model's blocks. By default, when the run is long enough to repay it.

    Other arguments are `Trainer`'s.
    """

    def __init__(
        self,
        model: PreTrainedModel | PeftModel | str | Path,
        args: TrainingArguments | None = None,
        *,
        train_dataset: Sessions | None = None,
        eval_dataset: Sessions | None = None,
        processing_class: PreTrainedTokenizerBase | None = None,
        data_collator: Any = None,
        peft_config: PeftConfig | None = None,
        max_length: int | None = None,
        fiction_share: float | None = 0.5,
        min_reply_words: int = 0,
        responsive_share: float = 1,
        context_turns: int | None = None,
        base_bits: Literal[4, 8, 16] = 16,
        compile: bool | None = None,
        **kwargs: Any,
    ) -> None:
        args = self.args = for_platok(args or TrainingArguments(bf16=has_fast_bf16(best_device())))
        model, tokenizer = _as_platok(model, processing_class)
        self.encoder, self.max_length = ChatEncoder(tokenizer, model.config), max_length
        self.base_dtype = model.dtype
        self._packs, self._obeys_mask = data_collator is None, model.config.obeys_mask
        self._as_sources = partial(
            as_sources,
            fiction_share=fiction_share,
            min_reply_words=min_reply_words,
            responsive_share=responsive_share,
            context_turns=context_turns or 0,
        )
        if peft_config is not None:
            model = add_adapter(model, self.encoder, peft_config, args)
            if base_bits < 16:
                round_base(model, base_bits, args)
            # peft's own would be public, and would point the adapter at a folder on this machine.
            model.push_to_hub = partial(push_model, model, tokenizer=tokenizer)
        # Smallest first: the norms of a rounded base are all that keeps its whole file in memory.
        for parameter in sorted(filter(torch.is_floating_point, model.parameters()), key=torch.numel):
            if parameter.requires_grad or not (args.bf16 or args.fp16):  # Small updates vanish in 16 bits.
                parameter.data = parameter.data.float()
            elif args.fp16 and parameter.dtype == torch.bfloat16:
                parameter.data = parameter.data.half()
        release_memory()

        samples = self._samples(train_dataset) if self._packs and train_dataset is not None else None
        length = self.max_length = samples.max_length if samples else max_length
        self.fast_path = fast.FastPath.apply(model, args, length or self.encoder.max_length)
        rows: Any = train_dataset
        self.mix: list[SourceShare] = []
        if samples:
            rows, passes = self._training_rows(samples)
            self.mix = shares(samples, rows.used(passes))
            if compile is None and base_bits == 16:  # Rounded layers would cut each block into small graphs.
                compile = fast.worth_compiling(model, len(rows) * passes * samples.max_length, args)
        if compile and self._obeys_mask:  # Otherwise every batch has a shape of its own.
            self.fast_path.compile()
        collator = data_collator or PlatoKCollator(model, tokenizer, fixed_shape=self.fast_path.needs_fixed_shape)
        super().__init__(model, args, collator, rows, self._evaluation_rows(eval_dataset), tokenizer, **kwargs)
        if self.is_fsdp_enabled:
            keep_embeddings_in_root(self.accelerator, model)
            name_tied_rows_once(model)
        self.add_callback(FiniteLoss)
        self._losses = {"train": SourceLosses(), "eval": SourceLosses()}
        model.register_load_state_dict_post_hook(_expect_tied_weights_once)

    def _samples(self, sessions: Sessions) -> Samples:
        if isinstance(sessions, Samples):
            return sessions
        with self.args.main_process_first(desc="tokenising"):  # The other ranks then find it in the cache.
            return Samples(self._as_sources(sessions), self.encoder, max_length=self.max_length)

    def _training_rows(self, samples: Samples) -> tuple[PackedRows, float]:
        """The rows, shuffled and mixed, and the number of epochs that they make."""
        args = self.args
        args.train_sampling_strategy = "sequential"
        seed = args.seed if args.data_seed is None else args.data_seed
        per_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        size, passes = (args.max_steps * per_step, 1) if args.max_steps > 0 else (None, args.num_train_epochs)
        options = {"seed": seed, "multiple": per_step, "share_opening": self.fast_path.shares_openings}
        options["unpacked_batch"] = 0 if self._obeys_mask else args.train_batch_size
        return PackedRows(samples, mix(samples, seed), size=size, epochs=math.ceil(passes), **options), passes

    def _evaluation_rows(self, sessions: Any) -> Any:
        if not self._packs or sessions is None or isinstance(sessions, PackedRows | str):
            return sessions
        if isinstance(sessions, dict):
            return {name: self._evaluation_rows(part) for name, part in sessions.items()}
        samples = self._samples(sessions)
        everything = islice(mix(samples, seed=0, weighted=False), 1)
        size = self.args.eval_batch_size
        return PackedRows(
            samples,
            everything,
            seed=0,
            multiple=size * self.args.world_size,
            unpacked_batch=0 if self._obeys_mask else size,
        )

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if self.is_world_process_zero() and self.mix:
            print(*self.mix, sep="\n")
        try:
            with self.fast_path.training(self.model):
                return super().train(*args, **kwargs)
        except (RuntimeError, MemoryError) as error:
            if not (isinstance(error, torch.OutOfMemoryError | MemoryError) or should_reduce_batch_size(error)):
                raise
            raise InputError(
                "Training ran out of memory. Lower per_device_train_batch_size and raise gradient_accumulation_steps "
                "to match, set activation_checkpointing, use LoRA or base_bits: 4, or choose a smaller base."
            ) from error

    def compute_loss(
        self,
        model: torch.nn.Module,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        batch = {name: value for name, value in inputs.items() if name != "sources"}
        if return_outputs or self.compute_loss_func:
            batch = self.fast_path.step_aside(batch)
        loss, outputs = super().compute_loss(model, batch, True, num_items_in_batch)
        if "sources" in inputs:
            self._losses["train" if model.training else "eval"].add(outputs, inputs["labels"], inputs["sources"])
        return (loss, outputs) if return_outputs else loss

    def prediction_step(
        self, model: torch.nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, *args: Any, **kwargs: Any
    ) -> Any:
        with torch.compiler.set_stance("force_eager"):  # A few batches do not repay a second compilation.
            if not (prediction_loss_only and self._packs) or self.compute_loss_func:
                return super().prediction_step(model, inputs, prediction_loss_only, *args, **kwargs)
            with torch.no_grad():
                return self.compute_loss(model, send_to_device(inputs, self.args.device)), None, None

    def floating_point_ops(self, inputs: dict[str, torch.Tensor]) -> int:
        return 6 * inputs["input_ids"].numel() * self._size

    @cached_property
    def _size(self) -> int:
        return self.model.num_parameters(exclude_embeddings=True)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(self._losses["train"].take() | logs if "loss" in logs else logs, start_time)

    def evaluate(self, eval_dataset: Sessions | None = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(self._evaluation_rows(eval_dataset), *args, **kwargs)

    def predict(self, test_dataset: Sessions, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._evaluation_rows(test_dataset), *args, **kwargs)

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> EvalLoopOutput:
        self._losses["eval"] = SourceLosses()
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        if not self.compute_loss_func:  # Trainer's own is a mean over batches, and not over tokens.
            output.metrics.update({f"{metric_key_prefix}_{key}": x for key, x in self._losses["eval"].take().items()})
        return output

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        folder = Path(output_dir or self.args.output_dir)
        with readme_kept(folder) if self.args.should_save else nullcontext():
            super().save_model(output_dir, *args, **kwargs)
        for weights in folder.glob("*.safetensors") if self.args.should_save else ():
            shutil.copymode(folder / "training_args.bin", weights)  # safetensors writes for its owner alone.

    def create_model_card(self, **kwargs: Any) -> None:
        if self.is_world_process_zero():
            write_card(Path(self.args.output_dir))

    def push_to_hub(
        self,
        commit_message: str | None = None,
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        *,
        private: bool | None = None,
        **card_fields: Any,
    ) -> str | None:
        """Upload the model and nothing else from the output folder. It is private unless asked otherwise."""
        save_without_pushing(self)
        if not self.is_world_process_zero():
            return None
        args = self.args
        return push(
            args.output_dir,
            args.hub_model_id or Path(args.output_dir).resolve().name,
            private=args.hub_private_repo if private is None else private,
            token=token or args.hub_token,
            commit_message=commit_message,
            revision=revision or args.hub_revision,
        )


def _as_platok(model: Any, tokenizer: PreTrainedTokenizerBase | None) -> tuple[Any, PreTrainedTokenizerBase]:
    if isinstance(model, str | Path):
        return load_model(model)
    if model.use_kernels:  # They are fetched at the first step on a GPU, and are not made for CUDA graphs.
        model.set_use_kernels(False)
    if tokenizer is None:
        if not model.name_or_path:
            raise InputError("This model was not loaded from a folder, so pass its tokenizer as processing_class.")
        tokenizer = AutoTokenizer.from_pretrained(cached_if_offline(model.name_or_path), trust_remote_code=False)
    if isinstance(model.get_base_model() if isinstance(model, PeftModel) else model, PlatoKForCausalLM):
        return model, tokenizer
    return convert(model, tokenizer, context="causal"), tokenizer


def _expect_tied_weights_once(model: Any, incompatible: Any) -> None:
    """A checkpoint stores tied weights once, which Trainer would report as missing keys."""
    incompatible.missing_keys[:] = [key for key in incompatible.missing_keys if key not in model.all_tied_weights_keys]
