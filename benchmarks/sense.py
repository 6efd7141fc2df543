"""Can the judge of sense tell? It reads real replies, then the same shuffled, then the same with words swapped.

python benchmarks/sense.py chats.jsonl
"""

import argparse
import random
import re
from itertools import pairwise

from plato_fiction import load_sessions
from plato_fiction.evaluation.sense import open_sense_judge
from plato_fiction.text.words import count_words

CONTENT_WORD = re.compile(r"[a-z]{5,}|[一-鿿]{2,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dialogue", help="conversations whose second turns make sense")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--judge")
    options = parser.parse_args()

    rng, sessions = random.Random(0), load_sessions(options.dialogue, "dialogue")
    pairs = [(asked["text"], reply["text"]) for each in sessions for asked, reply in pairwise(each["turns"][:2])]
    pairs = rng.sample([pair for pair in pairs if count_words(pair[1]) >= 12], options.count)
    messages, replies = map(list, zip(*pairs, strict=True))
    words = CONTENT_WORD.findall(" ".join(replies))
    arms = {
        "real": replies,
        "shuffled": replies[1:] + replies[:1],
        "half of the content words swapped": [
            CONTENT_WORD.sub(lambda found: rng.choice([found[0], rng.choice(words)]), reply) for reply in replies
        ],
    }
    judge = open_sense_judge(options.judge, sessions[0]["language"])
    for name, texts in arms.items():
        print(f"{name}: {sum(judge.makes_sense(texts, messages))} of {len(texts)} pass", flush=True)


if __name__ == "__main__":
    main()
