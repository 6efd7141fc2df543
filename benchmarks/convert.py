"""Time conversion beside a plain pySBD and `datasets` script.

    python benchmarks/convert.py books/

Each measurement is a fresh process with an empty cache. `seconds` starts once Python has imported the libraries;
`total_seconds` is the whole process.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def plain_sessions(files: list[str]) -> Iterator[dict[str, Any]]:
    """The paper's conversion as one would first write it. pySBD is at its fastest given a paragraph at a time."""
    import pysbd

    segmenter = pysbd.Segmenter(language="en", clean=False)
    for file in files:
        turns, pending = [], ""
        for paragraph in Path(file).read_text(encoding="utf-8", errors="replace").split("\n\n"):
            for sentence in segmenter.segment(" ".join(paragraph.split())):
                pending = f"{pending} {sentence.strip()}".strip()
                if len(pending.split()) >= 12:
                    turns.append({"speaker": "narrator", "role": 0, "text": pending})
                    pending = ""
        yield from ({"source": Path(file).name, "turns": turns[at : at + 8]} for at in range(0, len(turns), 8))


def run(job: dict[str, Any]) -> dict[str, Any]:
    import datasets

    import plato_fiction.data.builder  # noqa: F401

    datasets.disable_progress_bars()
    style, files, start = job.pop("style"), job.pop("files"), time.perf_counter()
    with tempfile.TemporaryDirectory() as cache:
        if style == "pysbd":
            rows = datasets.Dataset.from_generator(plain_sessions, gen_kwargs={"files": files}, cache_dir=cache, **job)
        else:
            rows = datasets.load_dataset(
                "plato_fiction", style, data_files=files, split="train", cache_dir=cache, **job
            )
        seconds = time.perf_counter() - start
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        "sessions": len(rows),
        "seconds": round(seconds, 2),
        "peak_mb": peak >> (20 if sys.platform == "darwin" else 10),
    }


def measure(style: str, files: list[str], **keywords: Any) -> dict[str, Any]:
    job, start = json.dumps({"style": style, "files": files, **keywords}), time.perf_counter()
    done = subprocess.run([sys.executable, __file__, "--job"], input=job, stdout=subprocess.PIPE, text=True, check=True)
    return {**json.loads(done.stdout), "total_seconds": round(time.perf_counter() - start, 2)}


def speed(files: list[str], num_proc: int | None) -> dict[str, Any]:
    results = {style: measure(style, files, num_proc=num_proc) for style in ("pysbd", "narration", "speech")}
    for style in ("narration", "speech"):
        results[style]["vs_pysbd"] = round(results["pysbd"]["seconds"] / results[style]["seconds"], 1)
    return {"megabytes": round(sum(Path(file).stat().st_size for file in files) / 1e6, 1), **results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("books", type=Path, nargs="+", help="English .txt files, or folders of them")
    parser.add_argument("--num-proc", type=int, help="processes, for both sides")
    parser.add_argument("--json", type=Path, help="also write the results here")
    args = parser.parse_args()
    files = [str(file) for path in args.books for file in (sorted(path.rglob("*.txt")) if path.is_dir() else [path])]
    if not files:
        parser.error("no .txt files were found")
    results = speed(files, args.num_proc)
    print(json.dumps(results, indent=2))
    if args.json:
        args.json.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:] == ["--job"]:
        print(json.dumps(run(json.load(sys.stdin))))
    else:
        main()
