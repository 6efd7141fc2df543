"""Working space on disk, so that memory does not grow with the corpus."""

import sqlite3


def scratch_database(schema: str) -> sqlite3.Connection:
    """A database in a temporary file, which is gone once it is closed or the process dies."""
    db = sqlite3.connect("", check_same_thread=False)
    db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; {schema}")
    return db
