"""A generated card ends with a digest of its text, which tells anywhere whether someone has edited it since."""

import hashlib
from pathlib import Path


def sealed(text: str) -> str:
    return f"{text}\n<!-- plato-fiction card {hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"


def is_sealed(path: Path) -> bool:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    return text == sealed(text[: -len(sealed(""))])
