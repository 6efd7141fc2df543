"""How long a model will take on this machine, and so which base it can afford."""

import torch

from ..support.hardware import has_fast_bf16, memory_of
from ..support.int8 import has_fast_int8
from ..synthesis.teachers import LARGE, SMALL

#: Small enough to tune on a laptop in minutes.
SMALL_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: The default bases of each language and their parameters, largest first. All are Apache-licensed.
BASES = {
    "en": {LARGE: 3.1e9, SMALL: 1.7e9, "HuggingFaceTB/SmolLM2-360M-Instruct": 362e6, SMALL_BASE: 135e6},
    "ja": {LARGE: 3.1e9, "ibm-granite/granite-4.0-350m": 352e6},
}
#: For each reply kept: the tokens that a teacher reads and writes, and those of an epoch, replay included.
TEACHER_TOKENS, TOKENS_A_LESSON = 200, 85
#: What is left of an hour by the teacher, the base's own answers and the comparison at the end.
TRAINING_SECONDS = 30 * 60
#: Operations a second. Those of a core are measured; the GPU's is a guess at a modest card.
_CORE, _GPU = {"float32": 60e9, "int8": 130e9, "bfloat16": 240e9}, 15e12
_ROUNDED_FROM = 1e9
#: Of that speed, what training in 8 bits reaches. Its adapters, attention and activations stay in float32.
_INT8_TRAINING = 0.7
#: The same for a small model in bfloat16, which spends half of a step between its products.
_SMALL_BFLOAT16_TRAINING = 0.45


def writing_seconds(parameters: float, tokens: float, device: torch.device) -> float:
    int8 = has_fast_int8(device) and parameters > _ROUNDED_FROM
    return 2 * parameters * tokens / _speed(device, int8)


def training_seconds(
    parameters: float, tokens: float, device: torch.device, *, lora: bool, int8: bool, checkpointed: bool = False
) -> float:
    speed = _speed(device, int8)
    if not has_fast_bf16(device):
        speed *= _INT8_TRAINING if int8 else 1
    elif device.type == "cpu" and parameters < _ROUNDED_FROM:
        speed *= _SMALL_BFLOAT16_TRAINING
    return ((4 if lora else 6) + 2 * checkpointed) * parameters * tokens / speed


def choose_base(language: str, device: torch.device, lesson_tokens: int | None) -> str:
    """The largest that fits and learns its lessons within the hour. Without lessons, a CPU takes the quickest."""
    names = list(sizes := BASES.get(language, BASES["ja"]))  # The Japanese ones speak other languages too.

    def is_affordable(name: str) -> bool:
        size = sizes[name]
        seconds = training_seconds(
            size, lesson_tokens or 0, device, lora=True, int8=has_fast_int8(device) and size > _ROUNDED_FROM
        )
        return seconds < TRAINING_SECONDS and 4 * size < memory_of(device)

    if device.type == "cpu" and not lesson_tokens:
        return names[-1]
    return next(filter(is_affordable, names), names[-1])


def _speed(device: torch.device, int8: bool) -> float:
    if device.type != "cpu":
        return _GPU
    return torch.get_num_threads() * _CORE["bfloat16" if has_fast_bf16(device) else "int8" if int8 else "float32"]
