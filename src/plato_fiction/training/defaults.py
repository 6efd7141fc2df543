"""What `train` chooses where a recipe is silent. docs/study.md has the measurements behind these choices."""

import logging
import math
from typing import Any

import torch
from transformers import TrainingArguments

from ..errors import InputError
from ..model import load_config
from ..model.turn_format import SPEAKER_MARKERS
from ..runs.recipe import Recipe
from ..support.hardware import has_fast_bf16
from ..synthesis.lessons import COUNT
from ..synthesis.prompts import one_line_prompt
from .batches.mixing import mix
from .batches.planning import MAX_LENGTH
from .materials import Materials

logger = logging.getLogger(__name__)

#: Small enough to tune on a laptop in minutes, but it knows only English.
SMALL_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: Apache-licensed and fluent in English and Japanese.
CPU_BASE, GPU_BASE = "Qwen/Qwen2.5-0.5B-Instruct", "Qwen/Qwen2.5-1.5B-Instruct"

#: Books must not cost a chat model what it can already do: it learns only from full replies, and keeps only part of
#: the change. Any other run is ordinary fine-tuning.
BOOKS_INTO_CHAT_MODEL: dict[str, Any] = {
    "fiction_share": 0.9,
    "responsive_share": 0.25,
    "min_reply_words": 20,
    "context_turns": 1,
    "strength": 0.35,
}
#: With no dialogue beside them, books pull harder.
BOOKS_ALONE = BOOKS_INTO_CHAT_MODEL | {"strength": 0.25}
ORDINARY: dict[str, Any] = {
    "fiction_share": 0.5,
    "responsive_share": 1.0,
    "min_reply_words": 0,
    "context_turns": 0,
    "strength": 1.0,
}
#: A chat model learns from speech alone, unless the books have less of it than this share of their text.
ENOUGH_SPEECH = 0.05

MAX_EPOCHS, MAX_STEPS = 3, 1000
#: A teacher writes enough for about three epochs.
LESSONS_A_STEP, MAX_LESSONS = 6, 5000
#: Parameters times tokens that one core gets through in about five minutes, in bfloat16 and in float32.
WORK_PER_CORE = {True: 135e6 * 400 * 300, False: 135e6 * 100 * 300}


def resolve(recipe: Recipe, materials: Materials, ranks: TrainingArguments) -> Recipe:
    """The whole recipe. What is given stays; the rest follows from the base, the sessions and the hardware."""
    # Every default base is a chat model.
    is_chat_model = not recipe.base or materials.model(recipe)[0].config.turn_format["headers"] != SPEAKER_MARKERS
    if recipe.is_taught:
        if not is_chat_model:  # It has no answers of its own to keep.
            recipe = recipe.model_copy(update={"replay_weight": 0})
        steps = recipe.training.get("max_steps", 0)
        recipe = recipe.filled(**ORDINARY, persona=one_line_prompt(recipe.topic, materials.language(recipe)))
        recipe = recipe.filled(lessons=min(MAX_LESSONS, LESSONS_A_STEP * steps) if steps > 0 else COUNT)
    elif recipe.fiction and not recipe.styles:
        speech_will_do = is_chat_model and materials.share_of_speech(recipe.fiction) > ENOUGH_SPEECH
        recipe = recipe.filled(
            styles=["speech"] if speech_will_do else list(materials.sessions(recipe.all_sources()[0]))
        )
    careful = BOOKS_INTO_CHAT_MODEL if len(recipe.all_sources()) > 1 else BOOKS_ALONE
    recipe = recipe.filled(**careful if recipe.fiction and is_chat_model else ORDINARY)
    recipe = recipe.filled(base=recipe.base or _choose_base(materials.language(recipe), ranks.device))

    model, samples = materials.model(recipe)[0], materials.gather(recipe).samples
    recipe = recipe.filled(context=model.config.context, max_length=samples.max_length)
    fields = default_arguments(recipe, model.num_parameters(), ranks.device, samples.max_length) | recipe.training
    if not fields.keys() & {"max_steps", "num_train_epochs"}:
        shared = samples.common_opening if recipe.context == "causal" else 0  # A row holds that only once.
        epoch = int((samples.lengths[next(mix(samples, seed=0))] - shared).sum())
        rows = fields["per_device_train_batch_size"] * fields["gradient_accumulation_steps"] * ranks.world_size
        # A CPU that has waited for a teacher can also wait for all of its lessons.
        parameters = 1 if recipe.is_taught else model.num_parameters()
        fields["max_steps"] = run_length(epoch, rows * samples.max_length, parameters, ranks.device)
    return recipe.model_copy(update={"training": fields})


def _choose_base(language: str, device: torch.device) -> str:
    if device.type == "cpu" and language == "en":
        return SMALL_BASE
    wanted = GPU_BASE if device.type == "cuda" else CPU_BASE
    try:
        load_config(wanted)
    except InputError as error:
        if language != "en":
            raise InputError(f"{error} Name a --base that speaks the language of these sessions.") from error
        logger.warning(f"{wanted} cannot be fetched, so {SMALL_BASE} stands in.")
        return SMALL_BASE
    return wanted


def default_arguments(
    recipe: Recipe, parameters: int, device: torch.device, length: int = MAX_LENGTH
) -> dict[str, Any]:
    """`TrainingArguments` that give each device 2,048 tokens an update, or 8,192 on a GPU."""
    rows = max(1, (8192 if device.type == "cuda" else 2048) // length)
    at_once = rows
    if device.type == "cuda":  # Weights, gradients and AdamW take 16 bytes a parameter; activations take the rest.
        spare = torch.cuda.get_device_properties(device).total_memory * 0.8 - parameters * (2 if recipe.lora else 18)
        while at_once > 1 and at_once * length * 3.5 * parameters ** (2 / 3) > spare:
            at_once //= 2
    elif recipe.lora or parameters > (3e8 if has_fast_bf16(device) else 1e8):
        # Here activations decide the memory, and a CPU loses little by splitting.
        at_once = min(rows, max(1, (512 if parameters > 3e8 else 1024) // length))
    steps = recipe.training.get("max_steps", -1)
    full_rate = 1e-4 if parameters < 1e9 else 2e-5
    return {
        "bf16": has_fast_bf16(device) and not recipe.training.get("fp16"),
        "per_device_train_batch_size": at_once,
        "per_device_eval_batch_size": at_once,
        "gradient_accumulation_steps": 1 if "per_device_train_batch_size" in recipe.training else rows // at_once,
        "learning_rate": 1e-3 if recipe.lora else full_rate,
        "lr_scheduler_type": "cosine",
        "warmup_steps": 0 if 0 < steps < 10 else 0.1,  # The first step of a warm-up changes nothing.
        "logging_steps": 5,
        "save_steps": 50 if device.type == "cpu" else 500,
        "save_total_limit": 1,
    }


def run_length(tokens_per_epoch: int, tokens_per_step: int, parameters: int, device: torch.device) -> int:
    """Steps for a few epochs, but no more than a CPU takes in about five minutes."""
    tokens: float = MAX_EPOCHS * tokens_per_epoch
    if device.type == "cpu":
        work = torch.get_num_threads() * WORK_PER_CORE[has_fast_bf16(device)]
        tokens = min(tokens, max(20 * tokens_per_step, work / parameters))
    return min(MAX_STEPS, math.ceil(tokens / tokens_per_step))
