"""Compare a GGUF file with the checkpoint that it was exported from: prompts, greedy replies and `evaluate` scores.

llama-server -m model.gguf &
python benchmarks/export.py out --topic "the sea" --contexts examples/contexts/sea.txt
"""

import argparse
from collections import deque

import httpx
import torch

from plato_fiction import Chatbot
from plato_fiction.evaluation import build_probes, collect_replies, score_replies
from plato_fiction.evaluation.probe_files import read_contexts
from plato_fiction.evaluation.texts import lines
from plato_fiction.inference.text import whole_sentences

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("checkpoint")
parser.add_argument("--url", default="http://127.0.0.1:8080")
parser.add_argument("--topic")
parser.add_argument("--contexts", help="without these, nothing is scored")
parser.add_argument("--every", type=int, default=1, help="score only one probe in so many")
parser.add_argument("--tokens", type=int, default=40)
args = parser.parse_args()

bot = Chatbot.from_pretrained(args.checkpoint, dtype=torch.float32)
server = httpx.Client(base_url=args.url, timeout=600)


def ask(messages, **options):
    answer = server.post("/v1/chat/completions", json={"messages": messages, "max_tokens": args.tokens} | options)
    if not answer.is_success:
        print(f"The server failed: {answer.text}")
        return "", False
    [choice] = answer.json()["choices"]
    return choice["message"]["content"].strip(), choice["finish_reason"] == "stop"


for language in ("en", "ja"):
    same_ids = same_replies = 0
    for prompt in lines(language, "prompts")[:10]:
        messages = [{"role": "user", "content": prompt}]
        text = server.post("/apply-template", json={"messages": messages}).json()["prompt"]
        ids = server.post("/tokenize", json={"content": text, "add_special": True}).json()["tokens"]
        same_ids += ids == bot.encoder.encode_prompt(messages)
        [ours] = deque(bot.write(messages, temperature=0, max_new_tokens=args.tokens), maxlen=1)
        theirs, _ = ask(messages, temperature=0)
        same_replies += ours.text.strip() == theirs
        if ours.text.strip() != theirs:
            print(f"{prompt}\n  checkpoint: {ours.text!r}\n  export:     {theirs!r}")
    print(f"{language}: of 10 prompts, {same_ids} have the same ids and {same_replies} the same greedy reply")

if args.contexts:
    probes = build_probes(read_contexts(args.contexts))[:: args.every]
    replies = {"checkpoint": collect_replies(bot, probes, max_new_tokens=args.tokens), "export": []}
    for seed, probe in enumerate(probes):
        text, finished = ask(probe["messages"], seed=seed, temperature=1, top_k=10, top_p=1, min_p=0)
        reply = text if finished else whole_sentences(text) or text
        replies["export"].append(probe | {"sample": 0, "reply": reply, "finished": finished})
    ours, theirs = (scores.estimates() for scores in score_replies(replies, topic=args.topic).values())
    print(f"{len(probes)} probes: the checkpoint's score with its interval, then the export's")
    for name, estimate in ours.items():
        if estimate.value is not None:
            print(
                f"{name:20} {estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f}) {theirs[name].value:.3f}"
            )
