"""Getting a model and arguments ready for `PlatoKTrainer`."""

import copy
import logging
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoTokenizer, PreTrainedTokenizerBase, TrainingArguments

from ..errors import InputError
from ..model import PlatoKForCausalLM, convert, load_model
from ..runs.layout import BASE
from ..support.offline import reachable

logger = logging.getLogger(__name__)


def checked(args: TrainingArguments) -> TrainingArguments:
    """A copy of `args` with the settings that packed rows need. What cannot work with them is refused."""
    if args.label_smoothing_factor:
        raise InputError("label_smoothing_factor is not supported: Trainer would apply it to unshifted labels.")
    if args.n_gpu > 1:
        logger.warning("Training on one GPU. To use them all, start with `accelerate launch`.")
    args = copy.copy(args)
    args._n_gpu = min(args.n_gpu, 1)
    args.remove_unused_columns = args.logging_nan_inf_filter = False  # The filter waits for the device at each step.
    args.prediction_loss_only = args.average_tokens_across_devices = True
    args.dataloader_pin_memory &= args.device.type == "cuda"
    args.ddp_find_unused_parameters = bool(args.ddp_find_unused_parameters)
    args.hub_private_repo = args.hub_private_repo is not False
    args.hub_strategy = "end"  # The other strategies upload the whole output folder as they go.
    if args.train_sampling_strategy != "sequential":
        args.train_sampling_strategy = "random"
    return args


def as_platok(model: Any, tokenizer: PreTrainedTokenizerBase | None) -> tuple[Any, PreTrainedTokenizerBase]:
    if isinstance(model, str | Path):
        return load_model(model)
    if model.use_kernels:  # They are fetched at the first step on a GPU, and are not made for CUDA graphs.
        model.set_use_kernels(False)
    if tokenizer is None:
        if not model.name_or_path:
            raise InputError("This model was not loaded from a folder, so pass its tokenizer as processing_class.")
        tokenizer = AutoTokenizer.from_pretrained(reachable(model.name_or_path), trust_remote_code=False)
    if isinstance(model.get_base_model() if isinstance(model, PeftModel) else model, PlatoKForCausalLM):
        return model, tokenizer
    return convert(model, tokenizer, context="causal"), tokenizer


def store_base(model: PlatoKForCausalLM, tokenizer: PreTrainedTokenizerBase, args: TrainingArguments) -> None:
    folder = Path(args.output_dir, BASE).resolve()
    if args.should_save:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        # Loaded in bfloat16, the base would round away part of the adapter's small changes.
        config = copy.deepcopy(model.config)
        config.dtype = config.text_config.dtype = torch.float32
        config.save_pretrained(folder)
    model.name_or_path = model.config.name_or_path = str(folder)
