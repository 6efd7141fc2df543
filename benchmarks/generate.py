"""Time Chatbot beside stock `generate` and llama.cpp, on the same weights, dtype and lengths.

    python benchmarks/generate.py --llama-bench llama.cpp/build/bin/llama-batched-bench --json
    python benchmarks/generate.py --model FOLDER --random-weights    # needs only a config and a tokenizer

Stock `generate` runs the bare backbone as it comes, and compiled with a static cache. llama.cpp, which should be built
for this processor, shares the prompt between candidates, with and without flash attention; the quicker counts. Every
contender is warmed, and writes exactly `--new-tokens` tokens a candidate, so Chatbot gains nothing here from dropping
finished ones. Its times include tokenising, sampling, decoding and ranking. llama.cpp's include none of those.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, CompileConfig

from plato_fiction import Chatbot
from plato_fiction.hub import export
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


def timed(run):
    start = time.perf_counter()
    run()  # It returns host values, so it has waited for the device.
    return time.perf_counter() - start


def write_gguf(bot, folder, dtype):
    bot.model.save_pretrained(folder / "model")
    bot.tokenizer.save_pretrained(folder / "model")
    return export(folder / "model", folder / "model.gguf", quantize={"bfloat16": "bf16", "float32": "f32"}[dtype]).path


def llama_seconds(args, gguf, tokens, candidates, flash):
    threads = torch.get_num_threads()
    options = {"-m": gguf, "-npp": tokens, "-ntg": args.new_tokens, "-npl": candidates, "-fa": flash}
    options |= {"-c": tokens + candidates * args.new_tokens + 256, "-t": threads, "--output-format": "jsonl"}
    words = [str(word) for option in options.items() for word in option]
    said = subprocess.run([args.llama_bench, "-pps", "-kvu", *words], capture_output=True, text=True, check=True)
    return next(json.loads(line)["t"] for line in said.stdout.splitlines() if line.startswith("{"))


def compare(stock, bot, gguf, tokens, candidates, args):
    messages, ids = conversation(bot, tokens)
    sampling = {"do_sample": True, "top_k": 10, "top_p": 1.0, "temperature": 1.0, "num_return_sequences": candidates}
    compiled = CompileConfig(mode="reduce-overhead" if args.device == "cuda" else "default")
    compiled._compile_all_devices = True  # By itself, `generate` compiles only on a GPU.
    by_stock = partial(generate, stock, ids, args.new_tokens, **sampling)
    runs = {
        "chatbot": partial(timed, partial(bot.reply, messages, candidates, args.new_tokens)),
        "stock": partial(timed, by_stock),
    }
    if not args.no_compile:
        runs["compiled"] = partial(timed, partial(by_stock, cache_implementation="static", compile_config=compiled))
    for flash in ("on", "off") if gguf else ():
        name = f"llama.cpp, flash attention {flash}"
        runs[name] = partial(llama_seconds, args, gguf, ids.shape[1], candidates, flash)
    _warming, *rounds = ([run() for run in runs.values()] for _ in range(args.repeats + 1))
    seconds = dict(zip(runs, zip(*rounds, strict=True), strict=True))
    ours = statistics.median(seconds["chatbot"])
    return {
        "context_tokens": ids.shape[1],
        "candidates": candidates,
        "contenders": {
            name: {"seconds": median, "range": [min(times), max(times)], "ratio": median / ours}
            for name, times in seconds.items()
            for median in [statistics.median(times)]
        },
    }


def show(row):
    print(f"\n{row['context_tokens']} tokens of context, {row['candidates']} candidates")
    for name, each in row["contenders"].items():
        print("  {:32} {seconds:.2f} s ({range[0]:.2f} to {range[1]:.2f}) {ratio:5.2f}x".format(name, **each))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a plain causal LM")
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--device", default=best_device().type)
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], help="default: the one Chatbot would pick")
    parser.add_argument("--contexts", type=int, nargs="+", default=[32, 512], help="prompt lengths, in tokens")
    parser.add_argument("--candidates", type=int, nargs="+", default=[20, 1])
    parser.add_argument("--new-tokens", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--llama-bench", help="the path of llama.cpp's llama-batched-bench")
    parser.add_argument("--no-compile", action="store_true", help="leave out the compiled peer, which takes minutes")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    dtype = args.dtype or ("bfloat16" if has_fast_bf16(args.device) else "float32")

    stock, bot = load(args)
    agrees = greedy_agrees(stock, bot, [min(args.contexts), min(args.contexts) + 30], min(args.new_tokens, 24))
    for weight in bot.model.parameters():  # Not `.to`, which would also round the rotary frequencies.
        weight.data = weight.data.to(getattr(torch, dtype))
    with tempfile.TemporaryDirectory() as folder:
        gguf = args.llama_bench and write_gguf(bot, Path(folder), dtype)
        rows = [compare(stock, bot, gguf, tokens, count, args) for count in args.candidates for tokens in args.contexts]
    device = torch.cuda.get_device_name() if args.device == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    setup = {"model": args.model, "device": device, "dtype": dtype, "new_tokens": args.new_tokens}
    if args.json:
        print(json.dumps(setup | {"greedy_equals_stock": agrees, "results": rows}, indent=2))
    else:
        print(*setup.values(), f"greedy equals stock in float32: {agrees}", sep=" | ")
        for row in rows:
            show(row)
    sys.exit(0 if agrees else "Greedy replies differ from stock generate's.")


if __name__ == "__main__":
    main()
