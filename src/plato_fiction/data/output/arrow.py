"""Sessions as Arrow tables."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa

from ...errors import InputError

_NAMES = [(name, pa.string()) for name in ("id", "source", "style", "language")]
_TURN = pa.struct([("speaker", pa.string()), ("role", pa.int32()), ("text", pa.string())])
_MESSAGE = pa.struct([("role", pa.string()), ("content", pa.string()), ("name", pa.string())])
SESSIONS = pa.schema([*_NAMES, ("turns", pa.list_(_TURN))])
MESSAGES = pa.schema([*_NAMES, ("messages", pa.list_(_MESSAGE))])


def with_metadata(schema: pa.Schema) -> pa.Schema:
    """As JSON, because the keys differ from row to row and datasets cannot read Arrow's maps."""
    return schema.append(pa.field("metadata", pa.json_()))


def to_tables(rows: Iterable[Mapping[str, Any]], schema: pa.Schema) -> Iterator[pa.Table]:
    encoded = (_encode_metadata(row, schema) if "metadata" in row else row for row in rows)
    plain = pa.schema(field.with_type(pa.string()) if field.name == "metadata" else field for field in schema)
    while batch := list(islice(encoded, 1000)):
        yield pa.Table.from_pylist(batch, plain).cast(schema)


def _encode_metadata(row: Mapping[str, Any], schema: pa.Schema) -> dict[str, Any]:
    if "metadata" not in schema.names:
        raise InputError(f"{row['id']} has metadata, and the start of this stream had none; load it without streaming")
    return {**row, "metadata": json.dumps(row["metadata"], ensure_ascii=False)}
