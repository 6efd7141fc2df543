"""Ways to train the tiny model. Under torchrun, this saves the weights that two processes reach."""

import os
import sys

import tiny
import torch
from transformers import TrainingArguments

from plato_fiction import PlatoKTrainer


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


def fit(trainer):
    trainer.train()
    return trainer.model.state_dict() | {"eval_loss": torch.tensor(trainer.evaluate()["eval_loss"])}


if __name__ == "__main__":
    out = sys.argv[1]
    results = fit(build(out, 2, 2))
    if torch.distributed.get_rank() == 0:
        torch.save(results, f"{out}/weights.pt")
    torch.distributed.barrier()
    os._exit(0)  # The work is saved, and an ordinary exit sometimes aborts while threads are torn down.
