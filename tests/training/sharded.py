"""Whole runs through Trainer's own FSDP2 path, on two CPU processes under torchrun."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
import torch
import yaml
from accelerate import DistributedType, FullyShardedDataParallelPlugin
from accelerate.state import AcceleratorState
from torch.distributed.tensor import DTensor

import plato_fiction
from plato_fiction import PlatoKTrainer

EXAMPLE = Path(__file__).parents[2] / "examples/accelerate/fsdp2.yaml"


def shard_on_cpus():
    """accelerate would turn FSDP into DDP here, so it is told what it concludes on GPUs from the example's settings."""
    settings = yaml.safe_load(EXAMPLE.read_text())["fsdp_config"]
    settings = {name if name == "fsdp_version" else name.removeprefix("fsdp_"): x for name, x in settings.items()}
    begin = AcceleratorState.__init__

    def as_on_gpus(self, *args, **kwargs):
        begin(self, *args, **kwargs)
        if "fsdp_plugin" not in vars(self) or self.fsdp_plugin is None:
            self.fsdp_plugin = FullyShardedDataParallelPlugin(**settings)
        self.distributed_type = DistributedType.FSDP

    AcceleratorState.__init__ = as_on_gpus


def terminate_one_rank_in_step(step):
    usual = PlatoKTrainer.training_step

    def training_step(self, *args, **kwargs):
        assert all(isinstance(weight, DTensor) for group in self.optimizer.param_groups for weight in group["params"])
        if self.state.global_step + 1 == step and torch.distributed.get_rank() == 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return usual(self, *args, **kwargs)

    PlatoKTrainer.training_step = training_step


if __name__ == "__main__":
    shard_on_cpus()
    terminate_one_rank_in_step(2)
    for out, settings in json.loads(sys.argv[1]).items():
        with pytest.raises(KeyboardInterrupt, match="Stopped at step 2"):
            plato_fiction.train(out=out, **settings)
        torch.distributed.barrier()
        plato_fiction.train(out=out, resume=True)
    torch.distributed.barrier()
    os._exit(0)  # The work is saved, and an ordinary exit sometimes aborts while threads are torn down.
