"""Time each format at a usual size and at ten times that. Ten times the size should take ten times the time.

python benchmarks/formats.py --lines 3000 30000
"""

import argparse
import json
import random
import tempfile
import textwrap
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from plato_fiction.data.files.finding import find_inputs
from plato_fiction.data.options import Options
from plato_fiction.data.pipeline import Conversion

WORDS = "the ferry left at six and nobody had come to see her off so she stood by a rail in cold mist".split()
Talk = list[tuple[int, str, str]]


def each(layout: str, start: str = "") -> Callable[[Talk], str]:
    def write(talk: Talk) -> str:
        fields = ({"n": n, "name": name, "NAME": name.upper(), "text": text} for n, name, text in talk)
        return start + "".join(layout.format(**one) for one in fields)

    return write


def rows(make: Callable[[int, str, str], dict]) -> Callable[[Talk], str]:
    return lambda talk: "".join(json.dumps(make(*line)) + "\n" for line in talk)


def chat(make: Callable[[int, str, str], dict], **fields: object) -> Callable[[Talk], str]:
    return lambda talk: json.dumps({**fields, "messages": [make(*line) for line in talk]}, indent=1)


def chatgpt(talk: Talk) -> str:
    def node(n: int, text: str) -> dict:
        message = {"author": {"role": ("user", "assistant")[n % 2]}, "content": {"parts": [text]}}
        return {"parent": str(n - 1), "message": message}

    return json.dumps([{"current_node": str(len(talk) - 1), "mapping": {n: node(n, text) for n, _, text in talk}}])


def pages(talk: Talk) -> list[list[str]]:
    lines = textwrap.wrap(" ".join(text for *_, text in talk), 60)
    return [["THE FERRY", *lines[at : at + 40], str(at // 40 + 1)] for at in range(0, len(lines), 40)]


def pdf(talk: Talk) -> str:
    streams = ["BT /F 10 Tf 12 TL 50 750 Td " + "".join(f"({line})'" for line in page) + " ET" for page in pages(talk)]
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(streams)))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(streams)}>>"]
    for n, stream in enumerate(streams):
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {4 + 2 * n} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{content}\nendobj\n" for n, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF"


#: Each file's name, its style, and how it is written.
FORMATS: dict[str, tuple[str, Callable[[Talk], str]]] = {
    "chatgpt.json": ("dialogue", chatgpt),
    "meta.json": ("dialogue", chat(lambda n, name, text: {"sender_name": name, "timestamp_ms": -n, "content": text})),
    "telegram.json": ("dialogue", chat(lambda _, name, text: {"from": name, "text": text, "text_entities": []})),
    "discord.json": (
        "dialogue",
        chat(lambda _, name, text: {"type": 0, "author": {"id": name, "name": name}, "content": text}, channel={}),
    ),
    "sillytavern.jsonl": ("dialogue", rows(lambda _, name, text: {"name": name, "is_user": False, "mes": text})),
    "personachat.jsonl": ("dialogue", rows(lambda n, _, text: {"history": [f"Hi {n}."], "candidates": [text]})),
    "tree.jsonl": ("dialogue", rows(lambda n, _, text: {"id": n, "parent_id": n - n % 8 + n % 8 // 2, "text": text})),
    "cells.csv": ("dialogue", each('{n},"{name}: {text}\nCy: Yes."\n', "id,dialogue\n")),
    "subtitles.srt": ("dialogue", each("{n}\n00:00:01,000 --> 00:00:02,000\n{text}\n\n")),
    "whatsapp.txt": ("dialogue", each("1/3/25, 21:04 - {name}: {text}\n")),
    "line.txt": ("dialogue", each("21:04\t{name}\t{text}\n", "[LINE]\n")),
    "transcript.txt": ("dialogue", each("[00:01] {name}: {text}\n")),
    "screenplay.fountain": ("speech", each("{NAME}\n{text}\n\nA wave breaks.\n\n")),
    "dashes.txt": ("speech", each("—Well, said {name}. {text}\n\n")),
    "pages.txt": ("narration", lambda talk: "\n\n".join(map("\n".join, pages(talk)))),
    "book.pdf": ("narration", pdf),
    "ao3.html": ("narration", each('<p>Notes</p><blockquote class="userstuff">Hi.</blockquote><p>{text}</p>')),
    "narou.txt": ("narration", each(f"第1話\n　船(ふね)は{{n}}時に出る。\n{'*' * 48}\n続きます。\n")),
}


def measure(path: Path, style: str) -> dict[str, float]:
    """CPU time, and the peak memory of the whole process, as Linux reports it."""
    start = time.process_time()
    turns = sum(len(session["turns"]) for session in Conversion(find_inputs(path), Options(style=style)))
    seconds = time.process_time() - start
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return {"megabytes": path.stat().st_size / 1e6, "turns": turns, "seconds": seconds, "peak_megabytes": peak / 1e3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lines", type=int, nargs="+", default=[3000, 30_000], help="messages or paragraphs")
    sizes, pick = parser.parse_args().lines, random.Random(0).choices
    talk = [(n, ("Ann", "Bob")[n % 2], " ".join(pick(WORDS, k=14)).capitalize() + ".") for n in range(max(sizes))]
    with tempfile.TemporaryDirectory() as folder:
        for name, (style, write) in FORMATS.items():
            runs = []
            # Each format has a new process, which the first, small file warms up.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                for size in [100, *sizes]:
                    Path(folder, name).write_text(write(talk[:size]), encoding="utf-8")
                    runs.append(pool.submit(measure, Path(folder, name), style).result())
            figures = {key: [round(run[key], 2) for run in runs[1:]] for key in runs[0]}
            print(json.dumps({"file": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
