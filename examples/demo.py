"""Teach a small chat model from the stories in this folder, and print its replies beside a one-line prompt's.

A teacher would take too long, so this starts from what `synthesize` wrote from those stories, in lessons/.
"""

import argparse
from pathlib import Path

import plato_fiction
from plato_fiction import Chatbot
from plato_fiction.cli.output import hide_dataset_bars, quieten
from plato_fiction.synthesis.prompts import one_line_prompt

HERE = Path(__file__).parent
BASES = {"en": "HuggingFaceTB/SmolLM2-135M-Instruct", "ja": "ibm-granite/granite-4.0-350m"}
TOPICS = {"en": "the sea, ships and sailing", "ja": "海と船"}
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
    parser.add_argument("--base", help="by default, the smallest that speaks the language")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), help="replaced on each run")
    options = parser.parse_args()

    language, base = options.language, options.base or BASES[options.language]
    lessons = HERE / "lessons" / f"{language}.jsonl"
    print(f"Starting from the conversations that a teacher model wrote from the stories, in {lessons.name}.")
    out = plato_fiction.train(
        base=base,
        fiction=HERE / "stories" / language,
        topic=TOPICS[language],
        teacher=str(lessons),
        # These lessons have no small talk, so the base's own answers and the stories' narration make up for it.
        replay_weight=0.4,
        narration_weight=0.4,
        out=options.out,
        overwrite=True,
        **{"max_steps": options.steps} if options.steps else {},
    )
    untuned, taught = Chatbot.from_pretrained(base), Chatbot.from_pretrained(out)
    one_line = one_line_prompt(TOPICS[language], language)
    bots = {"untuned": (untuned, None), "prompted": (untuned, one_line), "taught": (taught, None)}
    for prompt in PROMPTS[language]:
        print(f"\n> {prompt}")
        for name, (bot, system) in bots.items():
            reply = bot.reply(prompt, candidates=4, system=system, seed=0)
            print(f"{name:>8}: {' '.join(reply.split())}")
    print(f"\nTalk to it: plato-fiction chat {out}")


if __name__ == "__main__":
    quieten()
    hide_dataset_bars()
    main()
