"""Time the conversion of a book that is one long paragraph. Twice the size should take twice the time.

python benchmarks/long_paragraph.py --megabytes 0.4 0.8 1.6
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import datasets

from plato_fiction import InputError, load_sessions

#: How each paragraph starts, and what it then repeats. The text is model-written.
PARAGRAPHS = {
    "Japanese": ("", "朝の港には、まだ誰もいなかった。「船は出るの」と美咲は尋ねた。「出るよ」と老人は答えた。"),
    "Japanese, unclosed 「": ("「", "朝の港には、まだ誰もいなかった。"),
    "English": ("", "The ferry left at six. “Is it cold?” asked Mara. “Only on the water,” said Mr. Penn. "),
    "English, unclosed “": ("", "“The ferry left at six, and Mara stood at the rail. Nobody had come. "),
    "English, single quotes": ("", "The ferry (a slow one) left. 'Is it cold?' asked Mara. 'No,' said Penn. "),
}


def seconds(text: str, style: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "book.txt")
        book.write_text(text, encoding="utf-8")
        start = time.perf_counter()
        try:
            load_sessions(book, style, cache_dir=folder)
        except InputError as error:
            if "no conversation" not in str(error):
                raise
        return round(time.perf_counter() - start, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[0.4, 0.8, 1.6])
    sizes = parser.parse_args().megabytes
    datasets.disable_progress_bars()
    seconds("Warm up.", "narration")
    for name, (start, unit) in PARAGRAPHS.items():
        texts = [start + unit * int(size * 1e6 / len(unit.encode())) for size in sizes]
        timings = {style: [seconds(text, style) for text in texts] for style in ("narration", "speech")}
        print(json.dumps({"paragraph": name, "megabytes": sizes, **timings}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
