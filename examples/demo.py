"""Tune a small chat model on the stories in this folder, and print its replies from before and after."""

import argparse
from pathlib import Path

import plato_fiction
from plato_fiction import Chatbot

HERE = Path(__file__).parent
PROMPTS = {
    "en": [
        "What is it like out on the open water?",
        "A storm is coming. What should I do?",
        "What is the capital of France?",
    ],
    "ja": ["海の上はどんな感じですか。", "嵐が来そうです。どうすればいいですか。"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=PROMPTS, default="en")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), help="replaced on each run")
    options = parser.parse_args()

    out = plato_fiction.train(
        base=options.base,
        fiction=HERE / "stories" / options.language,
        dialogue=HERE / "chats" / f"{options.language}.jsonl",
        teacher="none",
        lora=True,
        max_steps=options.steps,
        out=options.out,
        overwrite=True,
    )
    bots = {"before": Chatbot.from_pretrained(options.base), "after": Chatbot.from_pretrained(out)}
    for prompt in PROMPTS[options.language]:
        print(f"\n> {prompt}")
        for name, bot in bots.items():
            reply = bot.reply([{"role": "user", "content": prompt}], seed=0)
            print(f"{name:>6}: {' '.join(reply.split())}")
    print(f"\nTalk to it: plato-fiction chat {out}")


if __name__ == "__main__":
    main()
