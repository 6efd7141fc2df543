"""Time a training step on an idle CPU, and beside one other process that keeps a core busy.

python benchmarks/busy.py --fiction BOOKS
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback, TrainingArguments

from plato_fiction import PlatoKTrainer, load_sessions
from plato_fiction.support.hardware import has_fast_bf16

PHASE = 3


class Neighbour(TrainerCallback):
    """A busy process comes and goes every few steps. The first step after a change is not timed."""

    def __init__(self):
        self.seconds = {False: [], True: []}

    def on_step_begin(self, args, state, control, **_):
        is_busy = state.global_step // PHASE % 2
        self.process = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if is_busy else None
        self.started = time.perf_counter()

    def on_step_end(self, args, state, control, **_):
        if state.global_step % PHASE != 1:
            self.seconds[bool(self.process)].append(time.perf_counter() - self.started)
        self.stop()

    def stop(self):
        if getattr(self, "process", None):
            self.process.kill()
            self.process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fiction", default=Path(__file__).parents[1] / "examples/stories/en")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--lora", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        size = {"max_steps": 2 * PHASE * options.repeats, "per_device_train_batch_size": 2}
        args = TrainingArguments(
            folder, use_cpu=True, bf16=has_fast_bf16("cpu"), save_strategy="no", disable_tqdm=True, **size
        )
        trainer = PlatoKTrainer(
            options.base,
            args,
            train_dataset=load_sessions(options.fiction, "speech"),
            peft_config=LoraConfig(r=16) if options.lora else None,
            callbacks=[neighbour := Neighbour()],
        )
        trainer.remove_callback(PrinterCallback)
        try:
            trainer.train()
        finally:
            neighbour.stop()
    idle, busy = (statistics.median(times) for times in neighbour.seconds.values())
    print(f"A step of 1,024 tokens: {idle:.2f} s alone, {busy:.2f} s beside a busy process, {busy / idle:.2f} times")


if __name__ == "__main__":
    main()
