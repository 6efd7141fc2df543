"""Mine what the characters of a book say."""

import re
from collections.abc import Iterator, Sequence

__all__ = ["mine_speech"]

_QUOTE = re.compile(r'["“]([^"“”]+)["”]|「([^「」]+)」')


def mine_speech(chapters: Sequence[Sequence[str]], language: str) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Yield (chapter index, [(speaker, text), ...]) for each conversation of a book, in reading order."""
    joiner = "" if language == "ja" else " "
    for index, paragraphs in enumerate(chapters):
        turns: list[tuple[str, str]] = []
        for paragraph in [*paragraphs, ""]:
            if quotes := _QUOTE.findall(paragraph):
                text = joiner.join(western or japanese for western, japanese in quotes)
                turns.append((f"Speaker {len(turns) % 2 + 1}", text))
                continue
            if len(turns) > 1:
                yield index, turns
            turns = []
