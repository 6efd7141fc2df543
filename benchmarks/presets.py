"""How much of a GPU's measured bfloat16 rate the presets train at.

    python benchmarks/presets.py --fiction BOOKS --dialogue CHATS plato-k-24L plato-k-32L

A token costs 6 operations for each weight of the blocks, and for each weight of the head if it has a label.
Attention and filler tokens count for nothing.
"""

import argparse
import tempfile
import time

import torch
from datasets import concatenate_datasets
from train import Stopwatch, shared_arguments
from transformers import TrainingArguments

from plato_fiction import PlatoKTrainer, load_sessions
from plato_fiction.model.presets import build_preset, find_preset
from plato_fiction.training.init import texts_of


def matmul_rate(size=8192, repeats=50):
    left, right = torch.randn(2, size, size, device="cuda", dtype=torch.bfloat16)
    for _ in range(2):  # The first round warms up.
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(repeats):
            left @ right
        torch.cuda.synchronize()
    return 2 * size**3 * repeats / (time.perf_counter() - started)


def training_rate(name, sessions, options):
    with torch.device("cuda"):
        model, tokenizer = build_preset(find_preset(name), texts_of(sessions))
    with tempfile.TemporaryDirectory() as folder:
        size = {"max_steps": 2 * options.steps, "per_device_train_batch_size": options.rows}
        args = TrainingArguments(folder, learning_rate=1e-4, **size, **shared_arguments())
        trainer = PlatoKTrainer(model, args, train_dataset=sessions, processing_class=tokenizer, compile=True)
        trainer.add_callback(stopwatch := Stopwatch())
        trainer.train()
    rows = trainer.train_dataset
    timed = [sample for row in range(len(rows) // 2, len(rows)) for sample in rows[row].samples]
    tokens = sum(len(sample.input_ids) for sample in timed)
    labels = sum(label != -100 for sample in timed for label in sample.labels)
    operations = 6 * (tokens * model.num_parameters(exclude_embeddings=True) + labels * model.lm_head.weight.numel())
    seconds = stopwatch.stopped - stopwatch.started
    return tokens / seconds, operations / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--fiction", required=True)
    parser.add_argument("--dialogue", required=True)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--rows", type=int, default=32, help="rows of 512 tokens in an update")
    options = parser.parse_args()

    sessions = concatenate_datasets([load_sessions(options.fiction), load_sessions(options.dialogue, "dialogue")])
    peak = matmul_rate()
    print(f"{torch.cuda.get_device_name()}: {peak / 1e12:.0f} TFLOP/s on a large matrix product")
    for name in options.presets:
        tokens, rate = training_rate(name, sessions, options)
        memory = torch.cuda.max_memory_reserved() / 1e9
        print(f"{name}: {tokens:,.0f} tokens/s, {rate / 1e12:.0f} TFLOP/s, {rate / peak:.1%} of that, {memory:.0f} GB")


if __name__ == "__main__":
    main()
