"""Score who is given which line in Japanese novels, against model-labelled quotations.

    python benchmarks/japanese_speakers.py FOLDER

FOLDER holds the Aozora Bunko files that japanese_speakers.csv names, as aozora.gr.jp serves them once unzipped. Each
row there is a quotation's place in the decoded text and its speaker, who is blank for a title, a thought or a chorus.
A language model labelled one unbroken passage of each work, without seeing this program's output. No person has
checked the labels. docs/speech.md explains the figures.
"""

import argparse
import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from plato_fiction.data.files.finding import find_inputs
from plato_fiction.data.options import Options
from plato_fiction.data.pipeline import Conversion

#: Kokoro and Sorekara, whose errors were read to write the rules. The other three are only scored.
STUDIED = ("773_ruby_5968.txt", "56143_ruby_50824.txt")


class Quotation(NamedTuple):
    letters: int
    speaker: str
    #: The session and turn that it went to, if any, and that turn's speaker.
    turn: tuple[int, int] | None
    label: str


def letters(text: str) -> str:
    return re.sub(r"《[^》]*》|［＃[^］]*］|[\W_]", "", text)


def follow(file: Path, rows: list[dict[str, str]]) -> Iterator[Quotation]:
    """Find each labelled quotation in the sessions."""
    book = file.read_text(encoding="cp932")
    sessions = Conversion(find_inputs(str(file)), Options(style="speech", max_turns=1000, keep_duplicates=True))
    mined, places = "", []
    for number, session in enumerate(sessions):
        for at, turn in enumerate(session["turns"]):
            mined += (text := letters(turn["text"]))
            places += [((number, at), turn["speaker"])] * len(text)
    cursor = 0
    for row in rows:
        text = letters(book[int(row["start"]) : int(row["end"])])
        # A few letters could be found anywhere, so they must follow the last quotation directly.
        end = cursor + len(text) + 2 if len(text) < 10 else cursor + 3000 if cursor else None
        start = mined.find(text[:20], cursor, end)
        cursor = cursor if start < 0 else start + len(text)
        if row["speaker"]:
            yield Quotation(len(text), row["speaker"], *(places[start] if start >= 0 else (None, "")))


def tally(quotations: list[Quotation]) -> Counter[str]:
    counts: Counter[str] = Counter()
    spoken: Counter[str] = Counter()
    under: defaultdict[str, Counter[str]] = defaultdict(Counter)
    turns: dict[tuple[int, int], list[Quotation]] = {}
    for each in quotations:
        spoken[each.speaker] += each.letters
        if each.turn:
            counts["kept"] += each.letters
            turns.setdefault(each.turn, []).append(each)
            under[each.label][each.speaker] += each.letters * (not re.fullmatch(r"話者\d+", each.label))
    for speaker, total in spoken.most_common(3):
        theirs = [said for said in under.values() if said.most_common(1)[0][0] == speaker]
        best = max(theirs, key=lambda said: said[speaker], default=Counter())
        counts.update(right=best[speaker], labelled=best.total(), theirs=total)
    for (session, at), (first, *rest) in turns.items():
        counts.update(turns=1, mixed=any(each.speaker != first.speaker for each in rest))
        for name, gap in (("next", 1), ("skip", 2)):
            for later in turns.get((session, at + gap), [])[:1]:
                counts[f"{name} pairs"] += 1
                counts[name] += (first.label == later.label) != (first.speaker == later.speaker)
    counts.update(letters=spoken.total(), quotations=len(quotations))
    return counts


def figures(counts: Counter[str]) -> dict[str, float]:
    shares = {
        "precision": ("right", "labelled"),
        "recall": ("right", "theirs"),
        "next": ("next", "next pairs"),
        "skip": ("skip", "skip pairs"),
        "kept": ("kept", "letters"),
        "mixed": ("mixed", "turns"),
    }
    rounded = {name: round(counts[part] / max(1, counts[whole]), 3) for name, (part, whole) in shares.items()}
    return {"quotations": counts["quotations"], **rounded}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    works = defaultdict(list)
    for row in csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()):
        works[row["file"]].append(row)
    if missing := [name for name in works if not (folder / name).is_file()]:
        parser.error(f"{folder} lacks {', '.join(missing)}")
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, rows in works.items():
        totals["studied" if name in STUDIED else "set aside"] += tally(list(follow(folder / name, rows)))
    print(json.dumps({name: figures(counts) for name, counts in totals.items()}, indent=2))


if __name__ == "__main__":
    main()
