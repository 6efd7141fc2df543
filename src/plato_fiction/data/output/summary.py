"""What became of each file."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..files.finding import printable

_REASONS, _EXAMPLES = 10, 3


@dataclass
class FileReport:
    name: str
    encoding: str = ""
    languages: list[str] = field(default_factory=list)
    #: Characters of text in the file, and in its sessions.
    size: int = 0
    kept: int = 0
    sessions: int = 0
    #: Rows that were parts of another row's conversation, and so gave no session of their own.
    folded: int = 0
    #: Why the file was skipped, or where reading it stopped.
    skipped: str = ""
    #: For each reason, how many rows were skipped, followed by the numbers of the first few.
    skipped_rows: dict[str, list[int]] = field(default_factory=dict)
    #: For each filter, how many sessions it dropped, or turns if its name says "turns".
    dropped: dict[str, int] = field(default_factory=dict)
    #: Whether it is an export of someone's own chats.
    private: bool = False
    #: Whether it gave sessions before some were chosen by character or topic.
    was_read: bool = False

    def skip(self, reason: str, row: int | None) -> None:
        reason = printable(reason)
        if row is None:
            self.skipped = reason
            return
        if reason not in self.skipped_rows and len(self.skipped_rows) >= _REASONS and "tags" not in reason:
            reason = "other faults"
        count, *rows = self.skipped_rows.get(reason, [0])
        self.skipped_rows[reason] = [count + 1, *[*rows, row][:_EXAMPLES]]

    def drop(self, reason: str, count: int = 1) -> None:
        if count:
            self.dropped[reason] = self.dropped.get(reason, 0) + count

    def faults(self) -> list[str]:
        """Why the file, or some of its rows, gave nothing."""
        faults = [f"the rest skipped: {self.skipped}" if self.sessions else self.skipped] if self.skipped else []
        for reason, (count, *rows) in self.skipped_rows.items():
            more = f" and {count - len(rows):,} more" if count > len(rows) else ""
            faults.append(f"row{'s' * (count > 1)} {', '.join(map(str, rows))}{more}: {reason}")
        return faults

    def notes(self) -> list[str]:
        counts = {"folded into longer conversations": self.folded, **self.dropped}
        return [*self.faults(), *(f"{count:,} {reason}" for reason, count in counts.items() if count)]

    def warning(self) -> str | None:
        """A line for the log, unless the file was read in full. On a shelf, it is no fault to lack the character."""
        if not self.was_read:
            return f"skipped {self.name}: {'; '.join(self.notes())}"
        return f"{self.name}: skipped {'; '.join(self.faults())}" if self.faults() else None


def privacy_note(reports: Iterable[FileReport]) -> str | None:
    """What to tell someone who has converted their own chats. It names no file, as those are named after people."""
    if not (count := sum(report.private and report.sessions > 0 for report in reports)):
        return None
    return (
        f"{count:,} {'file is a personal chat' if count == 1 else 'files are personal chats'}. The sessions hold other "
        "people's names and private words, and a model trained on them can repeat those. Ask before you share either."
    )


def explain_nothing(reports: Iterable[FileReport]) -> str:
    causes = [f"{report.name}: {'; '.join(report.notes())}" for report in reports]
    more = f" | and {len(causes) - 5:,} more files" if len(causes) > 5 else ""
    return f"no sessions were made. {' | '.join(causes[:5])}{more}"
