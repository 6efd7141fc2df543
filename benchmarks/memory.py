"""The peak memory that `train` predicts, beside what the run then takes.

    python benchmarks/memory.py HuggingFaceTB/SmolLM2-135M-Instruct --lora --set base_bits=16

Anything after the base is passed to `train`. The run has two updates of one default micro-batch each, and is measured
from loading to saving: as resident memory on a CPU, and as what torch has reserved on a GPU. To try a smaller GPU
than yours, set PYTORCH_CUDA_ALLOC_CONF=per_process_memory_fraction:0.2 or the like.
"""

import io
import re
import resource
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import torch

from plato_fiction.cli import app
from plato_fiction.runs.folder import RunFolder

CHATS = Path(__file__).parents[1] / "examples/chats/en.jsonl"


def main(base, *options):
    short = ["--max-steps=2", "--set=gradient_accumulation_steps=1", "--no-compare", f"--dialogue={CHATS}"]
    with tempfile.TemporaryDirectory() as out, redirect_stdout(io.StringIO()) as said:
        app(["train", f"--base={base}", f"--out={out}", *short, *options], standalone_mode=False)
        losses = RunFolder(out).record().losses
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    measured = (torch.cuda.max_memory_reserved() if torch.cuda.is_available() else resident) / 1e9
    [(plan, predicted)] = re.findall(r"(On the .*about ([\d.]+) of .*)", said.getvalue())
    print(plan, f"Measured: {measured:.2f} GB. The prediction is off by {float(predicted) / measured - 1:+.0%}.")
    print("Held-out loss:", losses)


if __name__ == "__main__":
    main(*sys.argv[1:])
