"""Time PlatoKTrainer beside TRL's SFTTrainer: same backbone, samples, precision and samples an update.

    python benchmarks/train.py --fiction BOOKS --lessons FILE --dialogue CHATS --json results.json

Each mode is a run as `train` would make it: its samples, its batches, and compiled only if its length repays that. Each
contender has a process of its own, and goes through the same few updates several times. The first pass is not timed, so
compilation and warm-up count for neither side. The first mode is the default, and gives the headline ratio.
"""

import argparse
import json
import math
import multiprocessing
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import torch
from datasets import Dataset, disable_progress_bars
from peft import LoraConfig
from transformers import AutoModelForCausalLM, PrinterCallback, TrainerCallback, TrainingArguments

from plato_fiction import PlatoKTrainer, Recipe
from plato_fiction.support.hardware import best_device, can_compile, has_fast_bf16
from plato_fiction.training.defaults import MAX_EPOCHS, resolve, settle, taught_tokens
from plato_fiction.training.fast import worth_compiling
from plato_fiction.training.fast.cpu import keep_freed_memory
from plato_fiction.training.materials import Materials

GPU = best_device().type == "cuda"
BF16 = has_fast_bf16(best_device())
#: The packaged recipe, and the settings beside it.
MODES = {
    "default": (None, {}),
    "no-teacher": (None, {"teacher": "none"}),
    "no-teacher-lora": (None, {"teacher": "none", "lora": True}),
    "paper": ("paper", {}),
}

GROUPED, PACKED = {"train_sampling_strategy": "group_by_length"}, {"packing": True}
EAGER, FLEX = {"attention": "eager"}, {"attention": "flex_attention"}
COMPILED, LIGER = {"torch_compile": True}, {"use_liger_kernel": True}
#: Settings that suit TRL, all without activation checkpointing. `split` is the number of batches in an update.
GPU_TUNINGS = {
    "grouped": GROUPED,
    "grouped, compiled": GROUPED | COMPILED,
    "packed, flex attention, compiled": PACKED | FLEX | COMPILED,
} | ({"grouped, Liger": GROUPED | LIGER} if find_spec("liger_kernel") else {})
CPU_TUNINGS = {
    "grouped": GROUPED | {"split": 2},
    "grouped, eager attention": GROUPED | EAGER | {"split": 2},
    "packed, eager attention, compiled": PACKED | EAGER | COMPILED,
}
# Our trainer stops glibc from returning freed memory. A user of TRL could do the same with environment variables.
CPU_TUNINGS |= {f"{name}, our allocator settings": tuning | {"keep": True} for name, tuning in CPU_TUNINGS.items()}
TRL_TUNINGS = {"defaults": {}} | (GPU_TUNINGS if GPU else CPU_TUNINGS)


class Stopwatch(TrainerCallback):
    def __init__(self):
        self.ends_of_passes = []

    def on_epoch_end(self, *_, **__):
        if GPU:
            torch.cuda.synchronize()
        self.ends_of_passes.append(time.perf_counter())


def shared_arguments():
    disable_progress_bars()
    quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
    return quiet | {"bf16": BF16, "use_cpu": not GPU}


def lora_config(recipe):
    rank = recipe.lora_rank
    return LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear") if recipe.lora else None


def measure(trainer, samples):
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(stopwatch := Stopwatch())
    trainer.train()
    tokens = sum(label != -100 for sample in samples for label in sample["labels"])
    speeds = [tokens / (end - start) for start, end in pairwise(stopwatch.ends_of_passes)]
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "tokens_per_second": statistics.median(speeds),
        "range": [min(speeds), max(speeds)],
        "peak_memory_gb": (torch.cuda.max_memory_reserved() if GPU else resident) / 1e9,
    }


def prepare(options, mode, folder):
    """The whole recipe of a mode, and its samples."""
    packaged, settings = MODES[mode]
    sources = {"teacher": str(options.lessons)} if mode == "default" else {"dialogue": options.dialogue}
    asked = Recipe.load(packaged, base=options.base, fiction=options.fiction, **sources | settings)
    materials, ranks = Materials(asked), TrainingArguments(folder, **shared_arguments())
    recipe = resolve(settle(asked, materials, ranks.device), materials, ranks)
    return recipe, materials


def run_ours(options, mode, folder):
    recipe, materials = prepare(options, mode, folder)
    (model, tokenizer), fields = materials.model(recipe), recipe.training
    batch = {name: fields[name] for name in ("per_device_train_batch_size", "gradient_accumulation_steps")}
    args = TrainingArguments(folder, max_steps=options.steps, **batch, **shared_arguments())
    real_tokens = fields["max_steps"] * math.prod(batch.values()) * recipe.max_length
    if recipe.is_taught:  # A teacher would have written more than the example file holds.
        real_tokens = max(real_tokens, MAX_EPOCHS * taught_tokens(recipe))
    trainer = PlatoKTrainer(
        model,
        args,
        train_dataset=materials.gather(recipe).samples,
        processing_class=tokenizer,
        peft_config=lora_config(recipe),
        base_bits=recipe.base_bits,
        compile=recipe.base_bits == 16 and worth_compiling(model, real_tokens, args),
    )
    rows = [trainer.train_dataset[row] for row in range(len(trainer.train_dataset))]
    trainer.args.max_steps *= options.passes + 1
    # The plain backbone has no marker for a third speaker, so it gets another token in its place.
    known = len(tokenizer) - len(trainer.encoder.format.markers)
    samples = [
        {"input_ids": [token % known for token in sample.input_ids], "labels": sample.labels}
        for row in rows
        for sample in row.samples
    ]
    return measure(trainer, samples), recipe, samples


def run_trl(options, recipe, folder, samples, tuning):
    from trl import SFTConfig, SFTTrainer, pack_dataset

    settings, dataset = dict(tuning), Dataset.from_list(samples)
    attention, split = settings.pop("attention", None), settings.pop("split", 1)
    if settings.pop("keep", False):
        keep_freed_memory()
    rows = len(pack_dataset(dataset, recipe.max_length) if settings.get("packing") else dataset)
    per_update = math.ceil(rows / options.steps)
    if not tuning:  # Its default batch is 8.
        split = math.ceil(per_update / 8)
    else:
        settings["activation_checkpointing"] = False
        os.environ["ACCELERATE_DYNAMO_USE_REGIONAL_COMPILATION"] = "true"
    if settings.get("packing"):  # A batch becomes one sequence, and on a CPU attention over it is quadratic.
        split = 1 if GPU else per_update
        settings["pad_to_multiple_of"] = per_update // split * recipe.max_length
    args = SFTConfig(
        folder,
        num_train_epochs=options.passes + 1,
        per_device_train_batch_size=math.ceil(per_update / split),
        gradient_accumulation_steps=split,
        max_length=recipe.max_length,
        **settings | shared_arguments(),
    )
    dtype = torch.bfloat16 if BF16 and recipe.lora else torch.float32
    model = AutoModelForCausalLM.from_pretrained(options.base, dtype=dtype, attn_implementation=attention)
    return measure(SFTTrainer(model, args, train_dataset=dataset, peft_config=lora_config(recipe)), samples)


def isolated(function, options, run, *args):
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        return process.submit(function, options, run, folder, *args).result()


def compare(options, mode):
    def show(name, result):
        speed = "{:,.0f} /s ({:,.0f} to {:,.0f})".format(result["tokens_per_second"], *result["range"])
        print(f"{mode:16} {name:62} {speed} {result['peak_memory_gb']:6.1f} GB", flush=True)
        return result

    ours, recipe, samples = isolated(run_ours, options, mode)
    show("plato-fiction", ours)
    tuned = {
        name: show(f"TRL, {name}", isolated(run_trl, options, recipe, samples, tuning))
        for name, tuning in TRL_TUNINGS.items()
        if re.search(options.tuning, name) and (can_compile(best_device()) or "torch_compile" not in tuning)
    }
    best = max(tuned.values(), key=lambda result: result["tokens_per_second"])
    return {
        "vs_trl_tuned": ours["tokens_per_second"] / best["tokens_per_second"],
        "memory_vs_trl_tuned": ours["peak_memory_gb"] / best["peak_memory_gb"],
        "plato_fiction": ours,
        "trl_tuned": tuned,
    }


def main():
    examples = Path(__file__).parents[1] / "examples"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fiction", default=examples / "stories/en")
    parser.add_argument("--dialogue", default=examples / "chats/en.jsonl")
    parser.add_argument("--lessons", default=examples / "lessons/en.jsonl", help="a file that `synthesize` wrote")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--tuning", default="", help="try only the settings of TRL whose names match this")
    parser.add_argument("--steps", type=int, default=15 if GPU else 4, help="updates in a pass")
    parser.add_argument("--passes", type=int, default=3, help="timed passes")
    options = parser.parse_args()

    modes = {mode: compare(options, mode) for mode in options.modes}
    for mode, result in modes.items():
        print(f"{mode}: {result['vs_trl_tuned']:.2f}x TRL's best")
    if options.json:
        headline = {"vs_trl_tuned": modes[options.modes[0]]["vs_trl_tuned"]}
        device = torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads"
        options.json.write_text(json.dumps(headline | {"device": device, "bf16": BF16, "modes": modes}, indent=2))


if __name__ == "__main__":
    main()
