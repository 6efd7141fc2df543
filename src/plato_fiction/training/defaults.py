"""What `train` chooses where a recipe is silent. docs/study.md has the measurements behind these choices."""

import math
from typing import Any

import torch
from transformers import TrainingArguments

from ..model import PlatoKForCausalLM
from ..model.turn_format import SPEAKER_MARKERS
from ..runs.personas import name_only
from ..runs.recipe import Recipe
from ..support.hardware import has_fast_bf16
from ..synthesis.lessons import default_count
from ..synthesis.prompts import LANGUAGES
from ..synthesis.teachers import default_teacher
from .batches.mixing import mix
from .batches.planning import MAX_LENGTH
from .forecast import TOKENS_A_LESSON, TRAINING_SECONDS, choose_base, training_seconds
from .materials import Materials
from .memory import Shape
from .sizing import choose_method, precision, split_update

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
#: A base is chosen only if there is time for this many epochs of its lessons.
FEWEST_EPOCHS = 2
#: A teacher writes enough for a few epochs, and a GPU can afford this many times what a CPU can.
LESSONS_A_STEP, MAX_LESSONS, GPU_LESSONS = 4, 5000, 5
#: A CPU takes about this long over the books' own text.
CPU_SECONDS = 300


def settle(recipe: Recipe, materials: Materials, device: torch.device) -> Recipe:
    """The choices that come before a teacher writes: what to learn from, the base, and how it is held."""
    # Every default base is a chat model.
    is_chat_model = not recipe.base or _is_chat_model(recipe, materials)
    if recipe.may_be_taught and is_chat_model:
        language = materials.language(recipe.filled(teacher="any"))
        recipe = recipe.filled(teacher=default_teacher(language)) if language in LANGUAGES else recipe
    if recipe.is_taught:
        if not is_chat_model:  # It has no answers of its own to keep.
            recipe = recipe.model_copy(update={"replay_weight": 0})
        usual = default_count(recipe.character) * (GPU_LESSONS if device.type == "cuda" else 1)
        steps = recipe.training.get("max_steps", 0)
        lessons = min(MAX_LESSONS, LESSONS_A_STEP * steps) if steps > 0 else usual
        recipe = recipe.filled(**ORDINARY, lora=True, lessons=lessons)
    elif recipe.fiction and not recipe.styles:
        speech_will_do = recipe.character or (
            is_chat_model and materials.share_of_speech(recipe.fiction) > ENOUGH_SPEECH
        )
        recipe = recipe.filled(
            styles=["speech"] if speech_will_do else list(materials.sessions(recipe.all_sources()[0]))
        )
    careful = BOOKS_INTO_CHAT_MODEL if len(recipe.all_sources()) > 1 else BOOKS_ALONE
    recipe = recipe.filled(**careful if recipe.fiction and is_chat_model else ORDINARY)
    tokens = FEWEST_EPOCHS * taught_tokens(recipe) if recipe.is_taught else None
    recipe = recipe.filled(base=recipe.base or choose_base(materials.language(recipe), device, tokens))

    recipe = recipe.filled(keep_index=True) if recipe.character and recipe.fiction else recipe

    model = materials.model(recipe)[0]
    # A base that cannot take the prefix mask is causal whatever was asked.
    recipe = recipe.model_copy(update={"context": model.config.context})
    recipe = choose_method(recipe, model, device)
    # A chat model's headers already say who speaks, and without these embeddings it exports exactly.
    has_own = bool(model.model.role_embeddings.weight.any() or model.model.type_embeddings.weight.any())
    needs_own = has_own or not is_chat_model or recipe.context == "bidirectional"
    return recipe.filled(turn_embeddings=needs_own and not recipe.plain)


def resolve(recipe: Recipe, materials: Materials, ranks: TrainingArguments) -> Recipe:
    """A settled recipe made whole. What is given stays; the rest follows from the sessions and the hardware."""
    if recipe.is_taught:
        recipe = recipe.filled(persona=materials.lessons(recipe, recipe.fiction).persona)
    elif recipe.character:
        recipe = recipe.filled(persona=name_only(materials.character(recipe), materials.language(recipe) == "ja"))
    samples = materials.gather(recipe).samples
    recipe, model = recipe.filled(max_length=samples.max_length), materials.model(recipe)[0]
    fields = whole_arguments(recipe, model, ranks.device, samples.max_length)
    if not fields.keys() & {"max_steps", "num_train_epochs"}:
        shared = samples.common_opening if recipe.context == "causal" else 0  # A row holds that only once.
        epoch = int((samples.lengths[next(mix(samples, seed=0))] - shared).sum())
        rows = fields["per_device_train_batch_size"] * fields["gradient_accumulation_steps"] * ranks.world_size
        fields["max_steps"] = run_length(recipe, epoch, rows * samples.max_length, model.num_parameters(), ranks.device)
    return recipe.model_copy(update={"training": fields})


def taught_tokens(recipe: Recipe) -> int:
    """About how many an epoch has. A character's small talk and passages triple their lessons."""
    return TOKENS_A_LESSON * (recipe.lessons or 0) * (3 if recipe.character else 1)


def _is_chat_model(recipe: Recipe, materials: Materials) -> bool:
    return materials.model(recipe)[0].config.turn_format["headers"] != SPEAKER_MARKERS


def whole_arguments(recipe: Recipe, model: PlatoKForCausalLM, device: torch.device, length: int) -> dict[str, Any]:
    """A settled recipe's `TrainingArguments`, but for the length of the run."""
    usual = precision(recipe, model, device) | default_arguments(recipe, model.num_parameters(), device, length)
    return split_update(recipe.model_copy(update={"max_length": length}), usual, Shape.of(model), device)


def default_arguments(
    recipe: Recipe, parameters: int, device: torch.device, length: int = MAX_LENGTH
) -> dict[str, Any]:
    """`TrainingArguments` that give each device 2,048 tokens an update, or 8,192 on a GPU; lessons get half."""
    rows = max(1, (8192 if device.type == "cuda" else 2048) // (2 if recipe.is_taught else 1) // length)
    at_once = rows
    if device.type != "cuda" and (recipe.lora or parameters > (3e8 if has_fast_bf16(device) else 1e8)):
        # Here activations decide the memory, and a CPU loses little by splitting.
        at_once = min(rows, max(1, (512 if parameters > 3e8 else 1024) // length))
    steps = recipe.training.get("max_steps", -1)
    full_rate = 1e-4 if parameters < 1e9 else 2e-5
    return {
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


def run_length(recipe: Recipe, tokens_per_epoch: int, tokens_per_step: int, size: int, device: torch.device) -> int:
    """Steps for a few epochs, or as many as a CPU has time for."""
    steps: float = MAX_EPOCHS * tokens_per_epoch / tokens_per_step
    if device.type == "cpu":
        step = training_seconds(size, tokens_per_step, device, lora=bool(recipe.lora), int8=recipe.base_bits == 8)
        if recipe.is_taught:
            steps = min(steps, max(steps * FEWEST_EPOCHS / MAX_EPOCHS, TRAINING_SECONDS / step))
        else:
            steps = min(steps, max(20, CPU_SECONDS / step))
    return min(MAX_STEPS, math.ceil(steps))
