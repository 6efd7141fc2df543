"""Sessions as Arrow tables."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

_NAMES = [(name, pa.string()) for name in ("id", "source", "style", "language")]
_TURN = pa.struct([("speaker", pa.string()), ("role", pa.int32()), ("text", pa.string())])
_MESSAGE = pa.struct([("role", pa.string()), ("content", pa.string()), ("name", pa.string())])
SESSIONS = pa.schema([*_NAMES, ("turns", pa.list_(_TURN))])
MESSAGES = pa.schema([*_NAMES, ("messages", pa.list_(_MESSAGE))])


def to_tables(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> Iterator[pa.Table]:
    rows = iter(rows)
    while batch := list(islice(rows, 1000)):
        yield pa.Table.from_pylist(batch, schema)
