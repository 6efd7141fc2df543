"""The names of the files in the folders that `train`, `init` and `evaluate` write."""

import re
from pathlib import PurePosixPath

#: Nothing loads without this file, so it marks a finished model.
CONFIG = "config.json"
README, RECIPE, RECORD, CURVE = "README.md", "recipe.yaml", "run.json", "loss.svg"
#: What Ollama needs to import a model.
MODELFILE = "Modelfile"
HELD_OUT, EVALUATION = "heldout.jsonl", "evaluation.json"
#: `BASE` holds the converted model that the adapter was trained on.
ADAPTER, BASE, CHECKPOINTS = "adapter", "base", "checkpoints"
#: The books, as `Library.save` writes them.
INDEX = "index"
#: What the latest run began with, finished or not.
STARTING_RECIPE, STARTING_INPUTS = f"{CHECKPOINTS}/{RECIPE}", f"{CHECKPOINTS}/inputs.json"
TRAINER_STATE = "trainer_state.json"
RESULTS, REPLIES, REPORT, RATINGS = "results.json", "replies.jsonl", "report.html", "ratings.jsonl"
EVALUATION_FILES = (RESULTS, REPLIES, REPORT)

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_FILES = [ADAPTER_CONFIG, "adapter_model.safetensors"]
CONFIGS = [CONFIG, "generation_config.json"]
CODE = ["configuration_platok.py", "layout_platok.py", "modeling_platok.py"]
TOKENIZER = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "special_tokens_map.json"]
TOKENIZER += ["tokenizer.model", "added_tokens.json", "vocab.json", "merges.txt"]
WEIGHTS, SHARD_INDEX = "model.safetensors", "model.safetensors.index.json"
SHARD = re.compile(r"model-\d{5}-of-\d{5}\.safetensors")

_STEP = re.compile(rf"{CHECKPOINTS}/checkpoint-([0-9]+)/(.+)")
_TRAINER_FILE = re.compile(
    rf"{TRAINER_STATE}|training_args\.bin|(optimizer|scheduler|scaler)\.(pt|bin)|rng_state(_\d+)?\.pth"
    r"|pytorch_model_fsdp\.bin|(pytorch_model_fsdp|optimizer)_\d+/.+|global_step\d+/.+"
)


def is_model_file(name: str) -> bool:
    return name in (*ADAPTER_FILES, *CONFIGS, *CODE, *TOKENIZER, WEIGHTS, SHARD_INDEX) or bool(SHARD.fullmatch(name))


def is_card(name: str) -> bool:
    return PurePosixPath(name).name == README


def is_result_file(name: str) -> bool:
    """Whether a finished run may have a file of this name, relative to its folder."""
    path = PurePosixPath(name)
    if str(path.parent) in (".", ADAPTER, BASE) and (is_model_file(path.name) or is_card(name)):
        return True
    if str(path.parent) == INDEX:
        return True
    return name in (RECIPE, RECORD, CURVE, HELD_OUT, EVALUATION) or path.match(f"{BASE}/content-*/*")


def is_progress_file(name: str) -> bool:
    """Whether a run in progress may write a file of this name."""
    if found := _STEP.fullmatch(name):
        return is_model_file(found[2]) or found[2] == README or bool(_TRAINER_FILE.fullmatch(found[2]))
    is_base = name.startswith(f"{CHECKPOINTS}/{BASE}/") and is_result_file(name.partition("/")[2])
    return is_base or name in (STARTING_RECIPE, STARTING_INPUTS)


def checkpoint_name(step: int) -> str:
    return f"{CHECKPOINTS}/checkpoint-{step}"


def step_of(name: str) -> int | None:
    """The step of the checkpoint that a file is in, if it is in one."""
    return int(found[1]) if (found := _STEP.fullmatch(name)) else None
