"""Ways to train the tiny model. Under torchrun, this saves the weights that two processes reach."""

import os
import sys

import tiny
import torch
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from transformers import TrainingArguments

from plato_fiction import PlatoKTrainer
from plato_fiction.training.strength import remember_start


def build(out, rows, accumulation):
    model, tokenizer = tiny.model(tie_word_embeddings=True)
    args = TrainingArguments(
        out,
        use_cpu=True,
        per_device_train_batch_size=rows,
        gradient_accumulation_steps=accumulation,
        num_train_epochs=2,
        optim="sgd",
        learning_rate=0.1,
        save_strategy="no",
    )
    sessions = tiny.sessions(9) + tiny.sessions(9, "narration")
    return PlatoKTrainer(
        model, args, train_dataset=sessions, eval_dataset=sessions, processing_class=tokenizer, max_length=96
    )


def step_by_hand(trainer, rows):
    """One update at half strength. Trainer turns FSDP into DDP on a CPU, so sharding is tested without its loop."""
    model = trainer.model.train()
    keep = remember_start(model)
    if torch.distributed.is_initialized():
        mesh = torch.distributed.init_device_mesh("cpu", (2,))
        for module in [*model.model.backbone.layers, model]:
            fully_shard(module, mesh=mesh)
    batch = trainer.data_collator([trainer.train_dataset[row] for row in rows])
    trainer.compute_loss(model, batch, num_items_in_batch=100).backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    keep(0.5)
    return {name: p.full_tensor() if isinstance(p, DTensor) else p for name, p in model.named_parameters()}


def fit(trainer):
    trainer.train()
    return trainer.model.state_dict() | {"eval_loss": torch.tensor(trainer.evaluate()["eval_loss"])}


if __name__ == "__main__":
    out = sys.argv[1]
    results = {"ddp": fit(build(out, 2, 2))}
    results["fsdp"] = step_by_hand(build(out, 2, 2), [torch.distributed.get_rank()])
    if torch.distributed.get_rank() == 0:
        torch.save(results, f"{out}/weights.pt")
    torch.distributed.barrier()
    os._exit(0)  # The work is saved, and an ordinary exit sometimes aborts while threads are torn down.
