"""The Modelfile. Ollama reads no Jinja, so the turn format is written again as a Go template."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...runs.layout import MODELFILE

if TYPE_CHECKING:
    from ...model.turn_format import TurnFormat

#: How `Chatbot` draws a token. Ollama's own defaults add a penalty on repeats, which changes even greedy replies.
SAMPLING = {"temperature": 1.0, "top_k": 10, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0}
_START = """\
{{- $start := %(opening)s }}{{ $host := -1 }}{{ $note := "" }}
{{- if .System }}{{ $start = print %(before_system)s .System %(after_system)s }}{{ end }}
"""
# For a model with no system turn: the user's turn number `$host` takes in the system prompt.
_HOSTING = """\
{{- $may := true }}
{{- range $i, $_ := .Messages }}{{ if ne .Role "system" }}
{{- if and $may (ne .Role "assistant") }}{{ $host = $i }}{{ end }}{{ $may = %(later_may_host)s }}
{{- end }}{{ end }}
{{- if and (ge $host 0) (or .System %(has_persona)s) }}
{{- $start = %(bare)s }}{{ $note = %(persona)s }}
{{- if .System }}{{ $note = print %(before_note)s .System %(after_note)s }}{{ end }}
{{- end }}
"""
# A last turn by the assistant is one to go on with, so it is left open.
_TURNS = """\
{{- $start }}{{ $open := false }}
{{- range $i, $_ := .Messages }}{{ if ne .Role "system" }}
{{- if $open }}{{ %(reply_footer)s }}{{ end }}{{ $open = eq .Role "assistant" }}
{{- if $open }}{{ %(assistant)s }}{{ if eq (len (slice $.Messages $i)) 1 }}{{ %(reply_prefix)s }}{{ end }}{{ .Content }}
{{- else }}{{ %(user)s }}{{ if eq $i $host }}{{ $note }}{{ end }}{{ .Content }}{{ %(footer)s }}
{{- end }}
{{- end }}{{ end }}
{{- if not $open }}{{ %(prompt)s }}{{ end }}"""


def modelfile(turn_format: TurnFormat, stops: Sequence[str], *, added_first: str) -> bytes:
    """The Modelfile of the folder that it is in. `added_first` is the token that the tokenizer begins any text with."""
    template, user = _template(turn_format, added_first), turn_format.headers[1]
    stops = [stop for stop in dict.fromkeys([*stops, user.strip()]) if _can_be_quoted(stop)]
    lines = [f'TEMPLATE """{template}"""', *(f'PARAMETER stop "{stop}"' for stop in stops)]
    lines += [f"PARAMETER {name} {value}" for name, value in SAMPLING.items()]
    return _sealed(b"FROM .\n" + "".join(f"{line}\n" for line in lines).encode())


def _template(turns: TurnFormat, added_first: str) -> str:
    from ...model.turn_format import dated

    assistant, user = turns.headers[:2]
    opening, before = (text.removeprefix(added_first) for text in (turns.opening, turns.before_system))
    bare, _, before_note = before.partition(user)
    texts = {name: getattr(turns, name) for name in ("after_system", "reply_footer", "footer", "reply_prefix")} | {
        "opening": opening,
        "before_system": before,
        "assistant": assistant,
        "user": user,
        "prompt": (assistant + turns.reply_prefix).rstrip(" "),
        "bare": bare,
        "persona": opening.removeprefix(bare + user).removesuffix(turns.footer) + turns.system_joiner,
        "before_note": before_note,
        "after_note": turns.after_system.removesuffix(turns.footer) + turns.system_joiner,
    }
    flags = {"has_persona": opening.startswith(before), "later_may_host": turns.system_in == "last"}
    values = {name: go_string(dated(text, datetime.now())) for name, text in texts.items()}
    values |= {name: str(flag).lower() for name, flag in flags.items()}
    return (_START + (_HOSTING if turns.system_in else "") + _TURNS) % values


def go_string(text: str) -> str:
    r"""A Go literal that survives a Modelfile, whose parser ends a value at quotes and drops what it cannot print.

    >>> print(go_string('海\u3000"{{ .X }}"\n'))
    "海\u3000\u0022{{ .X }}\u0022\n"
    """

    def written(letter: str) -> str:
        if ord(letter) > 0xFFFF:  # Go's table of printable letters may be older than Python's.
            return f"\\U{ord(letter):08x}"
        if letter.isprintable() and letter not in '"\\':
            return letter
        return "\\n" if letter == "\n" else f"\\u{ord(letter):04x}"

    return f'"{"".join(map(written, text))}"'


def place_beside(gguf: Path) -> Path:
    """Where a GGUF file's Modelfile goes. One that is edited, or is for another model, keeps its place."""
    if not _can_be_quoted(gguf.name):
        raise InputError(f"Ollama cannot read the name {gguf.name!r}. Choose one with no quotes or special spaces.")
    for path in (gguf.with_name(MODELFILE), gguf.with_suffix(f".{MODELFILE}")):
        if not path.exists() or (path.is_file() and path.read_bytes() == pointed_at(gguf.name, path)):
            return path
    raise InputError(f"{path} holds your own text, so it cannot be replaced. Move it, or choose another name.")


def pointed_at(name: str, source: Path) -> bytes:
    """The Modelfile at `source`, for the GGUF file of this name beside it."""
    between = source.read_bytes().splitlines(keepends=True)[1:-1]
    return _sealed(b"".join([f'FROM "./{name}"\n'.encode(), *between]))


def _can_be_quoted(text: str) -> bool:
    return text.isprintable() and '"' not in text


def _sealed(text: bytes) -> bytes:
    """The last line is a digest of the others, which tells whether someone has edited them."""
    return text + f"# plato-fiction {hashlib.sha256(text).hexdigest()[:16]}\n".encode()
