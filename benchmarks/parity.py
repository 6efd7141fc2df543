"""Does conversion cost quality? Held-out reply loss after equal tuning, beside TRL with the plain backbone.

    python benchmarks/parity.py --dialogue CHATS

Both sides tune every weight on the same conversations for one epoch, with the same rate and number of updates. The
second speaker of each is the assistant. TRL has a causal context, and sees a conversation once; with a bidirectional
one, ours sees the same replies, but each with its own copy of the context.
"""

import argparse
import math
import tempfile
from pathlib import Path

from datasets import Dataset
from train import shared_arguments
from transformers import AutoModelForCausalLM, TrainingArguments
from trl import SFTConfig, SFTTrainer

from plato_fiction import PlatoKTrainer, load_model, load_sessions
from plato_fiction.sessions import ASSISTANT, USER, make_turns


def as_chat(session):
    turns = make_turns((ASSISTANT if turn["role"] == 1 else USER, turn["text"]) for turn in session["turns"])
    return {"turns": turns}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dialogue", default=Path(__file__).parents[1] / "examples/chats/en.jsonl")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--conversations", type=int, default=256, help="a quarter of them are held out")
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--contexts", nargs="+", default=["causal", "bidirectional"])
    options = parser.parse_args()

    sessions = load_sessions(options.dialogue, "dialogue").shuffle(seed=0)
    split = sessions.take(min(len(sessions), options.conversations)).map(as_chat).train_test_split(0.25, seed=0)
    settings = shared_arguments() | {"learning_rate": 1e-4, "num_train_epochs": 1}

    def ours(context, folder, rows=1):
        model, tokenizer = load_model(options.base, context=context)
        args = TrainingArguments(folder, per_device_train_batch_size=1, gradient_accumulation_steps=rows, **settings)
        return PlatoKTrainer(
            model, args, train_dataset=split["train"], eval_dataset=split["test"], processing_class=tokenizer
        )

    def plain_samples(rows):
        return Dataset.from_list([{"input_ids": sample.input_ids, "labels": sample.labels} for sample in rows.samples])

    with tempfile.TemporaryDirectory() as folder:
        causal = ours("causal", folder)
        train, test = plain_samples(causal.train_dataset), plain_samples(causal.eval_dataset)
        batch = math.ceil(len(train) / options.steps)
        args = SFTConfig(folder, per_device_train_batch_size=batch, activation_checkpointing=False, **settings)
        peer = SFTTrainer(
            AutoModelForCausalLM.from_pretrained(options.base, dtype="float32"), args, train_dataset=train
        )
        peer.train()
        # One batch, so that the mean is over tokens, as ours is.
        peer.args.per_device_eval_batch_size = len(test)
        reference = peer.evaluate(test)["eval_loss"]
        print(f"TRL: {reference:.4f} after {peer.state.global_step} updates")
        for context in options.contexts:
            trainer = ours(context, folder, math.ceil(len(ours(context, folder).train_dataset) / options.steps))
            trainer.train()
            loss = trainer.evaluate()["eval_loss"]
            print(f"{context}: {loss:.4f} after {trainer.state.global_step} updates, {loss / reference - 1:+.1%}")


if __name__ == "__main__":
    main()
