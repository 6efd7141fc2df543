"""What `train` leaves in its folder, for those who read it: the model card, `push` and `evaluate`."""

from pathlib import Path

#: Nothing loads without this file, so it marks a finished model.
CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER, CHECKPOINTS = "adapter", "checkpoints"
#: The converted model that an adapter was trained on.
BASE = "base"
RECIPE, RECORD, CURVE = "recipe.yaml", "run.json", "loss.svg"
HELD_OUT, EVALUATION = "heldout.jsonl", "evaluation.json"


def run_folder(model: Path) -> Path:
    """Where a model's records are. The adapter that `train` writes shares those of the merged model around it."""
    if model.resolve().name == ADAPTER and not any((model / name).exists() for name in (CONFIG, RECORD)):
        return model.resolve().parent
    return model
