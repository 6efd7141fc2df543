"""What a layout is shown: the rows of a table, or the lines of a text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..files.tables import BadRow, Rows
from .columns import Columns, Names, listed, present


@dataclass(frozen=True)
class Records:
    #: The first few, by which the layout is recognised.
    head: list[Any]
    #: All of them, each with its number.
    rows: Rows
    columns: Columns = field(default_factory=Columns)

    @property
    def example(self) -> Any:
        return max(self.head, key=_filled_cells)

    def have(self, *names: str, inside: Names = ()) -> bool:
        """Whether one of the first rows has all these columns, or one of the first records `inside` a row does."""
        rows = self.head
        if inside:
            lists = [row[column] for row in rows for column in present(row, inside) if isinstance(row[column], list)]
            rows = [record for records in lists for record in records[:20]]
        return any(len(present(row, names)) == len(names) for row in rows)


def _filled_cells(row: Any) -> int:
    return sum(cell is not None for cell in row.values()) if isinstance(row, dict) else 0


def adapted(rows: Iterable[tuple[int, Any]], adapt: Callable[[Any], Any]) -> Rows:
    """Adapt each row. An adapter takes its format for granted, so a row that breaks it is reported here."""
    for number, row in rows:
        try:
            yield number, row if isinstance(row, BadRow) else adapt(row)
        except LookupError, TypeError, AttributeError, ValueError:
            yield number, BadRow(f"not in the form that its layout has (it has: {listed(row)})")
