"""Time PlatoKTrainer beside TRL's SFTTrainer: same backbone, samples, precision and samples an update.

    python benchmarks/train.py --fiction BOOKS --dialogue CHATS --json results.json

Each contender runs in a process of its own and goes through the same samples twice. The second pass is timed, so
compilation and warm-up count for neither side. The first mode is our default, and gives the headline ratios.
"""

import argparse
import json
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
from datasets import Dataset, concatenate_datasets, disable_progress_bars
from peft import LoraConfig
from transformers import AutoModelForCausalLM, PrinterCallback, TrainerCallback, TrainingArguments

from plato_fiction import PlatoKTrainer, Recipe, load_model, load_sessions
from plato_fiction.support.hardware import best_device, can_compile, has_fast_bf16
from plato_fiction.training.defaults import default_arguments
from plato_fiction.training.fast.cpu import keep_freed_memory

GPU = best_device().type == "cuda"
BF16 = has_fast_bf16(best_device())
#: An update has as many tokens as `train` gives it.
ROWS, LENGTH = 16 if GPU else 4, 512
MODES = ["full-causal", "lora-causal", "full-bidirectional", "lora-bidirectional"]

GROUPED, PACKED = {"train_sampling_strategy": "group_by_length"}, {"packing": True}
EAGER, FLEX = {"attention": "eager"}, {"attention": "flex_attention"}
COMPILED = {"torch_compile": True}
#: Settings that suit TRL, all without activation checkpointing. `split` is the number of batches in an update.
GPU_TUNINGS = {
    "grouped": GROUPED,
    "grouped, compiled": GROUPED | COMPILED,
    "packed, flex attention, compiled": PACKED | FLEX | COMPILED | {"pad_to_multiple_of": ROWS * LENGTH},
}
CPU_TUNINGS = {
    "grouped": GROUPED | {"split": 2},
    "grouped, eager attention": GROUPED | EAGER | {"split": 2},
    "packed, eager attention, compiled": PACKED | EAGER | COMPILED | {"split": 4, "pad_to_multiple_of": LENGTH},
}
# Our trainer stops glibc from returning freed memory. A user of TRL could do the same with environment variables.
CPU_TUNINGS["the same, with our allocator settings"] = CPU_TUNINGS["packed, eager attention, compiled"] | {"keep": True}
TRL_TUNINGS = GPU_TUNINGS if GPU else CPU_TUNINGS


class Stopwatch(TrainerCallback):
    """Times the second half of a run."""

    def on_step_end(self, args, state, control, **_):
        if state.global_step in (state.max_steps // 2, state.max_steps):
            if GPU:
                torch.cuda.synchronize()
            self.started, self.stopped = getattr(self, "stopped", None), time.perf_counter()


def shared_arguments():
    disable_progress_bars()
    quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
    return quiet | {"bf16": BF16, "use_cpu": not GPU}


def lora_config(mode):
    return LoraConfig(r=16, lora_alpha=16, target_modules="all-linear") if mode.startswith("lora") else None


def measure(trainer, samples):
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(stopwatch := Stopwatch())
    trainer.train()
    tokens = sum(label != -100 for sample in samples for label in sample["labels"])
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "tokens_per_second": tokens / (stopwatch.stopped - stopwatch.started),
        "peak_memory_gb": (torch.cuda.max_memory_reserved() if GPU else resident) / 1e9,
    }


def run_ours(options, mode, folder):
    sessions = [load_sessions(options.fiction, "narration"), load_sessions(options.dialogue, "dialogue")]
    model, tokenizer = load_model(options.base, context=mode.split("-")[1])
    defaults = default_arguments(Recipe(lora=bool(lora_config(mode))), model.num_parameters(), best_device())
    batch = {name: defaults[name] for name in ("per_device_train_batch_size", "gradient_accumulation_steps")}
    args = TrainingArguments(folder, max_steps=options.steps, **batch, **shared_arguments())
    trainer = PlatoKTrainer(
        model,
        args,
        train_dataset=concatenate_datasets(sessions),
        processing_class=tokenizer,
        peft_config=lora_config(mode),
        compile=can_compile(args.device),  # as it does by itself in a run of real length
    )
    rows = [trainer.train_dataset[row] for row in range(len(trainer.train_dataset))]
    trainer.train_dataset = torch.utils.data.ConcatDataset([trainer.train_dataset] * 2)
    trainer.args.max_steps *= 2
    # The plain backbone has no marker for a third speaker, so it gets another token in its place.
    known = len(tokenizer) - len(trainer.encoder.format.markers)
    samples = [
        {"input_ids": [token % known for token in sample.input_ids], "labels": sample.labels}
        for row in rows
        for sample in row.samples
    ]
    return measure(trainer, samples), samples


def run_trl(options, mode, folder, samples, tuning):
    from trl import SFTConfig, SFTTrainer

    settings = dict(tuning or {})
    attention, split = settings.pop("attention", None), settings.pop("split", 1)
    if settings.pop("keep", False):
        keep_freed_memory()
    per_update = math.ceil(len(samples) / options.steps)
    if tuning is None:  # Its default batch is 8.
        split = math.ceil(per_update / 8)
    else:
        settings["activation_checkpointing"] = False
        os.environ["ACCELERATE_DYNAMO_USE_REGIONAL_COMPILATION"] = "true"
    batch = math.ceil((ROWS if settings.get("packing") else per_update) / split)
    dtype = torch.bfloat16 if BF16 and lora_config(mode) else torch.float32
    args = SFTConfig(
        folder,
        num_train_epochs=2,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=split,
        max_length=LENGTH,
        **settings | shared_arguments(),
    )
    model = AutoModelForCausalLM.from_pretrained(options.base, dtype=dtype, attn_implementation=attention)
    trainer = SFTTrainer(model, args, train_dataset=Dataset.from_list(samples), peft_config=lora_config(mode))
    return measure(trainer, samples)


def isolated(function, options, mode, *args):
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        return process.submit(function, options, mode, folder, *args).result()


def compare(options, mode):
    def show(name, result):
        print(
            f"{mode:19} {name:40} {result['tokens_per_second']:9,.0f} /s {result['peak_memory_gb']:6.1f} GB", flush=True
        )
        return result

    ours, samples = isolated(run_ours, options, mode)
    show("plato-fiction", ours)
    default = show("TRL, defaults", isolated(run_trl, options, mode, samples, None))
    tuned = {
        name: show(f"TRL, {name}", isolated(run_trl, options, mode, samples, tuning))
        for name, tuning in TRL_TUNINGS.items()
        if options.tuning in name and (can_compile(best_device()) or "torch_compile" not in tuning)
    }
    best = max(tuned.values(), key=lambda result: result["tokens_per_second"])
    return {
        "vs_trl_default": ours["tokens_per_second"] / default["tokens_per_second"],
        "vs_trl_tuned": ours["tokens_per_second"] / best["tokens_per_second"],
        "memory_vs_trl_tuned": ours["peak_memory_gb"] / best["peak_memory_gb"],
        "plato_fiction": ours,
        "trl_default": default,
        "trl_tuned": tuned,
    }


def main():
    examples = Path(__file__).parents[1] / "examples"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fiction", default=examples / "stories/en")
    parser.add_argument("--dialogue", default=examples / "chats/en.jsonl")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--tuning", default="", help="try only the settings of TRL whose names contain this")
    parser.add_argument("--steps", type=int, default=15 if GPU else 3, help="updates in a pass")
    options = parser.parse_args()

    modes = {mode: compare(options, mode) for mode in options.modes}
    for mode, result in modes.items():
        print(f"{mode}: {result['vs_trl_default']:.2f}x TRL's defaults, {result['vs_trl_tuned']:.2f}x its best")
    if options.json:
        headline = {name: modes[options.modes[0]][name] for name in ("vs_trl_default", "vs_trl_tuned")}
        device = torch.cuda.get_device_name() if GPU else f"CPU, {torch.get_num_threads()} threads"
        options.json.write_text(json.dumps(headline | {"device": device, "bf16": BF16, "modes": modes}, indent=2))


if __name__ == "__main__":
    main()
