"""`TrainingArguments`, as packed rows need them."""

import copy
import logging
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..errors import InputError
from ..runs.layout import CHECKPOINTS
from ..support.hardware import best_device
from ..support.internals import use_one_gpu

logger = logging.getLogger(__name__)


def training_arguments(fields: dict[str, Any], out: Path) -> TrainingArguments:
    """The arguments of a recipe. The run's folder deletes old checkpoints itself, as Trainer would take anyone's."""
    fields = {"use_cpu": best_device().type == "cpu"} | fields | {"save_total_limit": None}
    try:
        args = TrainingArguments(str(out / CHECKPOINTS), **fields)
    except (ValueError, TypeError) as error:
        raise InputError(f"The recipe's training arguments are wrong: {error}") from error
    return for_platok(args)


def for_platok(args: TrainingArguments) -> TrainingArguments:
    """A copy of `args` with the settings that PlatoK needs. What cannot work with it is refused."""
    if args.label_smoothing_factor:
        raise InputError("label_smoothing_factor is not supported: Trainer would apply it to unshifted labels.")
    if args.n_gpu > 1:
        logger.warning("Training on one GPU. To use them all, start with `accelerate launch`.")
    args = copy.copy(args)
    use_one_gpu(args)
    args.remove_unused_columns = args.logging_nan_inf_filter = False  # The filter waits for the device at each step.
    args.average_tokens_across_devices = True
    args.dataloader_pin_memory &= args.device.type == "cuda"
    args.dataloader_persistent_workers = False  # They would not hear of a new epoch's rows.
    args.ddp_find_unused_parameters = bool(args.ddp_find_unused_parameters)
    args.hub_private_repo = args.hub_private_repo is not False
    args.hub_strategy = "end"  # The other strategies upload the whole output folder as they go.
    return args
