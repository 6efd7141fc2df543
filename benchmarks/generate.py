"""Time Chatbot beside stock `generate` on the same weights, dtype, prompts and sampling (top-k 10).

    python benchmarks/generate.py --json
    python benchmarks/generate.py --model FOLDER --random-weights    # needs only a config and a tokenizer

The peer is the bare backbone under its own architecture, both as it comes and with a static cache. Neither
side is compiled unless `--compile-peer` is given. Both write exactly `--new-tokens` tokens a candidate, so Chatbot
gains nothing here from dropping finished ones. Its times include tokenising, decoding and ranking; the peer's do not.
"""

import argparse
import json
import statistics
import sys
import time

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from plato_fiction import Chatbot
from plato_fiction.inference.text import decode, whole_sentences
from plato_fiction.model import convert
from plato_fiction.support.hardware import best_device, has_fast_bf16

TURNS = [
    "We left the harbour before dawn, and by noon the wind had backed to the south.",
    "That usually means rain on this coast. Did you shorten sail?",
    "Not at once. The mate wanted to make the headland first, and nobody liked to argue.",
    "And how did the old boat take it?",
]


def load(args):
    """The backbone, and a Chatbot on the very same weights."""
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    if args.random_weights:
        torch.manual_seed(0)
        with torch.device(args.device):
            stock = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(args.model), dtype=torch.float32)
    else:
        stock = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(args.device)
    model = convert(stock, tokenizer, context="causal")
    model.generation_config.eos_token_id = []
    stock.generation_config = model.generation_config
    return stock, Chatbot(model, tokenizer)


def conversation(bot, tokens):
    """Messages whose prompt has at least this many tokens, and that prompt."""
    messages = []
    while len(ids := bot.encoder.encode_prompt(messages)) < tokens or len(messages) % 2 == 0:
        turn = len(messages)
        messages.append({"role": ("user", "assistant")[turn % 2], "content": TURNS[turn % len(TURNS)]})
    return messages, torch.tensor([ids], device=bot.model.device)


def generate(stock, ids, new_tokens, **options):
    options = {"attention_mask": torch.ones_like(ids), "max_new_tokens": new_tokens, "eos_token_id": None} | options
    return stock.generate(ids, **options)[:, ids.shape[1] :].tolist()


def greedy_agrees(stock, bot, contexts, new_tokens):
    """Whether a padded batch of two candidates each gives stock generate's greedy replies."""
    chats = [conversation(bot, tokens) for tokens in contexts]
    ours = bot.candidates([messages for messages, _ in chats], candidates=2, max_new_tokens=new_tokens, temperature=0)
    theirs = [decode(bot.tokenizer, generate(stock, ids, new_tokens, do_sample=False)[0]) for _, ids in chats]
    cut = [whole_sentences(text) or text for text in theirs]  # As Chatbot cuts a reply that reaches the limit.
    return all(candidate.text == text for ranked, text in zip(ours, cut, strict=True) for candidate in ranked)


def compare(stock, bot, tokens, candidates, args):
    messages, ids = conversation(bot, tokens)
    sampling = {"do_sample": True, "top_k": 10, "top_p": 1.0, "temperature": 1.0, "num_return_sequences": candidates}
    static = {"cache_implementation": "static", "disable_compile": not args.compile_peer}
    runs = {
        "chatbot": lambda count: bot.reply(messages, candidates, count),
        "dynamic": lambda count: generate(stock, ids, count, **sampling),
        "static": lambda count: generate(stock, ids, count, **sampling, **static),
    }
    seconds = {name: [] for name in runs}
    if args.compile_peer:
        runs["static"](args.new_tokens)
    for _ in range(args.repeats):
        for name, run in runs.items():  # Each returns host values, so it has waited for the device.
            start = time.perf_counter()
            run(args.new_tokens)
            seconds[name].append(time.perf_counter() - start)
    ours, dynamic, static = (statistics.median(times) for times in seconds.values())
    return {
        "context_tokens": ids.shape[1],
        "candidates": candidates,
        "chatbot_seconds": round(ours, 3),
        "stock_seconds": round(dynamic, 3),
        "stock_static_seconds": round(static, 3),
        "vs_stock": round(dynamic / ours, 2),
        "vs_stock_static": round(static / ours, 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a plain causal LM")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--device", default=best_device().type)
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], help="default: the one Chatbot would pick")
    parser.add_argument("--contexts", type=int, nargs="+", default=[32, 512], help="prompt lengths, in tokens")
    parser.add_argument("--candidates", type=int, nargs="+", default=[20, 1])
    parser.add_argument("--new-tokens", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--compile-peer", action="store_true", help="on a GPU; its compile time is not counted")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    dtype = args.dtype or ("bfloat16" if has_fast_bf16(args.device) else "float32")

    stock, bot = load(args)
    agrees = greedy_agrees(stock, bot, [min(args.contexts), min(args.contexts) + 30], min(args.new_tokens, 24))
    for weight in bot.model.parameters():  # Not `.to`, which would also round the rotary frequencies.
        weight.data = weight.data.to(getattr(torch, dtype))
    messages, ids = conversation(bot, min(args.contexts))
    bot.reply(messages, 2, 8)
    generate(stock, ids, 8, do_sample=True, num_return_sequences=2)

    rows = [compare(stock, bot, tokens, count, args) for count in args.candidates for tokens in args.contexts]
    device = torch.cuda.get_device_name() if args.device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    setup = {"model": args.model, "device": device, "dtype": dtype, "new_tokens": args.new_tokens}
    if args.json:
        print(json.dumps(setup | {"greedy_equals_stock": agrees, "results": rows}, indent=2))
    else:
        print(*setup.values(), f"greedy equals stock in float32: {agrees}", sep=" | ")
        print(*rows[0], sep="  ")
        for row in rows:
            print(*(f"{value:>{len(name)}}" for name, value in row.items()), sep="  ")
    sys.exit(0 if agrees else "Greedy replies differ from stock generate's.")


if __name__ == "__main__":
    main()
