"""The model-written texts that ship with the metrics."""

from functools import cache
from pathlib import Path

TEXTS = Path(__file__).parent
#: The registers of ordinary replies: what a reply on the topic, or in the books' voice, stands out from.
REGISTERS = ("casual", "assistant")


@cache
def lines(language: str, name: str) -> list[str]:
    return (TEXTS / language / f"{name}.txt").read_text(encoding="utf-8").splitlines()


@cache
def function_words(language: str) -> frozenset[str]:
    return frozenset(word for line in lines(language, "function_words") for word in line.split())
