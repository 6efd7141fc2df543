"""Bytes to text."""

import re

import chardet

from ...errors import InputError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp932", "euc_jis_2004", "iso2022_jp_2", "cp1252")
#: A terminal's codes for colours and for moving the cursor.
TERMINAL_CODE = r"\x1b\[[0-9;?]{0,40}[A-Za-z]"


def detect_encoding(data: bytes) -> str:
    if b"\x1b[" in data and b"\0" not in data:  # or a coloured text would pass for binary
        data = re.sub(TERMINAL_CODE.encode(), b"", data)
    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=max(1, len(data)), no_match_encoding=None, compat_names=False
    )
    if found["encoding"] is None:
        if found["mime_type"] not in (None, "text/plain"):
            raise InputError(f"a binary file ({found['mime_type']}), not text")
        raise InputError("its encoding cannot be detected; name it with --encoding")
    return found["encoding"]


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, with "\\n" line ends and no byte order mark, and the name of its encoding."""
    encoding = encoding or detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise undecodable(encoding) from None
    return with_newlines(text.removeprefix("\ufeff")), encoding


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def undecodable(encoding: str) -> InputError:
    return InputError(f"not valid {encoding}; name its encoding with --encoding")
