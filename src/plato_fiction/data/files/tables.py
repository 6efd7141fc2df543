"""The rows of JSON, JSONL, CSV, TSV and Parquet files, read a few at a time."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from ...errors import InputError
from .archives import MAX_SIZE, MB, read_whole
from .decoding import decode, detect_encoding, undecodable

SUFFIXES = frozenset([".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"])
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+(?:"[\t\n]|"?\Z)')


@dataclass(frozen=True)
class BadRow:
    reason: str


#: Each row with its number, which is its line wherever a row is a line.
Rows = Iterator[tuple[int, Any]]


def read_table(file: IO[bytes], suffix: str, encoding: str | None, columns: frozenset[str]) -> tuple[Rows, str]:
    """The rows of a table and its encoding. A header is known by having one of `columns`."""
    if suffix == ".parquet":
        return _parquet_rows(file), ""
    lines, encoding = read_lines(file, encoding)
    if suffix in (".csv", ".tsv"):
        return _delimited_rows(lines, columns), encoding
    return _json_rows(lines, file, encoding, columns), encoding


def column_key(name: object) -> str:
    """A column's name without the case, spaces and underscores that vary between files."""
    return re.sub(r"[\s_-]", "", str(name)).lower()


def read_lines(file: IO[bytes], encoding: str | None) -> tuple[Iterator[str], str]:
    if encoding is None:
        # A table may be larger than memory. Its first stretch that is not plain ASCII shows the encoding.
        while (sample := file.read(MB) + file.readline(MB)).isascii() and b"\x1b" not in sample and b"\0" not in sample:
            if not sample:
                break
        file.seek(0)
        encoding = detect_encoding(sample)
    return _lines(file, encoding), encoding


def _lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(file, encoding=encoding)
    try:
        while line := text.readline(MAX_SIZE):
            if len(line) == MAX_SIZE:
                raise InputError(f"a line is longer than the limit of {MAX_SIZE // MB} MB")
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(encoding) from None
    finally:
        if not file.closed:
            text.detach()  # or it would close the file


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        return BadRow("JSON nested too deeply")
    except json.JSONDecodeError as error:
        return BadRow(f"not valid JSON ({error.msg}" + (f", line {error.lineno})" if "\n" in text else ")"))
    except ValueError:
        return BadRow("JSON with a number that is too long")


def _json_lines(lines: Iterator[str]) -> Rows:
    return ((number, _parse(line.rstrip())) for number, line in enumerate(lines, 1) if line.strip())


def _json_rows(lines: Iterator[str], file: IO[bytes], encoding: str, columns: frozenset[str]) -> Rows:
    """Either suffix is used for both forms: a value on each line, or one value that holds the rows."""
    rows = _json_lines(lines)
    head = list(islice(rows, 2))
    if len(head) == 1:
        yield from _rows_of(head[0][1], columns)
    elif head and isinstance(head[0][1], BadRow):
        file.seek(0)
        document = _parse(decode(read_whole(file), encoding)[0])
        if isinstance(document, BadRow) and isinstance(head[1][1], dict):
            file.seek(0)  # only the first line was bad
            yield from _json_lines(_lines(file, encoding))
        else:
            yield from _rows_of(document, columns)
    else:
        yield from chain(head, rows)


def _rows_of(document: Any, columns: frozenset[str]) -> Rows:
    if isinstance(document, BadRow):
        raise InputError(document.reason)
    if isinstance(document, dict):
        values = list(document.values())
        if all(isinstance(value, dict) for value in values) and columns.isdisjoint(map(column_key, document)):
            document = values  # keyed by id
        else:
            wrapped = (document.get(key) for key in ("data", "rows", "train", "stories", "books", "dialogues"))
            document = next((rows for rows in wrapped if isinstance(rows, list)), [document])
    return enumerate(document if isinstance(document, list) else [document], 1)


def _delimited_rows(lines: Iterator[str], columns: frozenset[str]) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_SIZE))
    head = list(islice(lines, 20))
    if not any(map(str.strip, head)):
        return
    # A title may stand above the header, and the suffix says little about the separator.
    *_, start, separator = max(
        (
            (sum(column_key(cell.strip('"\n')) in columns for cell in line.split(separator)), -at, at, separator)
            for at, line in enumerate(head)
            for separator in ",\t;|"
            if line.strip()
        ),
        key=lambda candidate: (*candidate[:2], head[candidate[2]].count(candidate[3])),
    )
    quoted = separator != "\t" or _is_quoted(head)
    reader = csv.reader(
        chain(head[start:], lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=quoted,
    )
    try:
        header = next(reader, [])
        for cells in reader:
            number = start + reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                yield number, BadRow("more cells than the header has")
            elif any(cell.strip() for cell in cells):
                yield number, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"line {start + reader.line_num}: a quote is misplaced or not closed ({error})") from None


def _is_quoted(head: list[str]) -> bool:
    """Spreadsheets quote a TSV's cells as in CSV. Most programs do not, and then a quotation mark is only text."""
    text = "".join(head)
    starts = [opening.end() - 1 for opening in re.finditer(r'(?:^|[\t\n])"', text)]
    return not starts or bool(_QUOTED_CELL.match(text, starts[0]))


def _parquet_rows(file: IO[bytes]) -> Rows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        batches = pq.ParquetFile(file, buffer_size=MB, pre_buffer=False).iter_batches(64, use_threads=False)
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"a corrupt Parquet file ({str(error).strip().partition(chr(10))[0]})") from None
