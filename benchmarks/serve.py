"""Time `plato-fiction serve` with one client and with eight at once, through the official `openai` client.

    python benchmarks/serve.py

The same eight greedy requests are streamed one after another, and then all at once. The times include reading the
prompts, and the clients share the machine with the server. It fails if any reply differs between the two.
"""

import argparse
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import openai

QUESTIONS = [
    "Tell me a story about a lighthouse keeper.",
    "How do sailors find their way at night?",
    "Explain why the sea has tides.",
    "What should I pack for a week of walking in the hills, if it may rain every day?",
    "Describe a busy harbour at dawn.",
    "How is bread made?",
    "Write a letter to a friend who has moved far away.",
    "What makes a good detective story?",
]


@contextmanager
def serving(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    key = secrets.token_hex()
    command = [sys.executable, "-m", "plato_fiction", "serve", model, "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"PLATO_FICTION_API_KEY": key})
    try:
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key, max_retries=0)
        while server.poll() is None:
            with suppress(openai.APIConnectionError):
                client.models.list()
                break
            time.sleep(0.2)
        yield client
    finally:
        server.terminate()
        server.wait()


def ask(client, model, question, tokens):
    """The reply, its tokens, and the seconds until its first words."""
    start, text, first = time.perf_counter(), "", None
    options = {"temperature": 0, "max_tokens": tokens, "stream": True, "stream_options": {"include_usage": True}}
    messages = [{"role": "user", "content": question}]
    for chunk in client.chat.completions.create(model=model, messages=messages, **options):
        if chunk.choices and (piece := chunk.choices[0].delta.content):
            text, first = text + piece, first or time.perf_counter() - start
    return text, chunk.usage.completion_tokens, first


def run(client, clients, args):
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(lambda question: ask(client, args.model, question, args.new_tokens), QUESTIONS))
    seconds = time.perf_counter() - start
    texts, tokens, waits = zip(*answers, strict=True)
    figures = {"tokens": sum(tokens), "tokens_a_second": sum(tokens) / seconds, "longest_first_wait": max(waits)}
    return texts, {name: round(figure, 2) for name, figure in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    with serving(args.model) as client:
        ask(client, args.model, "Hello.", 8)  # The first request packs the weights.
        for _ in range(args.repeats):
            (alone, one), (together, eight) = (run(client, clients, args) for clients in (1, len(QUESTIONS)))
            gain = round(eight["tokens_a_second"] / one["tokens_a_second"], 2)
            print(json.dumps({"one": one, "eight": eight, "gain": gain, "same_replies": alone == together}), flush=True)
            if alone != together:
                sys.exit("Greedy replies differ between one client and eight.")


if __name__ == "__main__":
    main()
