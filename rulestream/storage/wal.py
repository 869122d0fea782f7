"""Looking after SQLite's write-ahead log: emptying it, and telling a model's own log from another's.

SQLite applies whatever log lies beside a file, so a backup copied over a killed model becomes a blend of the two. To
expose that, a file has two random anchors, each on a page of its own, and every commit repeats both on a third page.
One anchor is renewed as a writer begins, and each time that it has emptied the log. The other is then in the file
alone, while the log holds its repeat, and no older copy of the file has it.
"""

import sqlite3
from time import monotonic

from rulestream.storage.checksums import DamagedError

SCHEMA = """
CREATE TABLE anchor_0 AS SELECT random() AS value;
CREATE TABLE anchor_1 AS SELECT random() AS value;
CREATE TABLE last_commit AS
SELECT 0 AS number, 0 AS renewals, (SELECT value FROM anchor_0) AS anchor_0, (SELECT value FROM anchor_1) AS anchor_1
"""

BUSY_SECONDS = 30
EMPTY_SECONDS = 5
"""How often the log is emptied. Until then it keeps what has been deleted."""
WAIT_SHARE = 0.02
"""The most of its time that a writer spends waiting for readers to leave the log."""


class WriteAheadLog:
    """The log of a writing connection."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql, self._due = sql, 0.0
        self._filled: float | None = None

    @property
    def age(self) -> float:
        """Seconds since the oldest commit in the log."""
        return 0 if self._filled is None else monotonic() - self._filled

    def begin(self) -> None:
        """Before a writer first changes the file, set it apart from any copy taken until now."""
        if not self._due:
            self.empty(patience=1)
            renew_anchor(self._sql)
            self.empty(patience=1)
            self._due = monotonic()

    def stamp(self) -> None:
        """Put the anchors' repeats into the log, with the open transaction."""
        self._sql.execute("UPDATE last_commit SET number = number + 1")
        self._filled = self._filled or monotonic()

    def empty_if_due(self) -> None:
        if not self._filled or monotonic() < self._due:
            return
        patience = min(WAIT_SHARE * max(self.age, EMPTY_SECONDS), BUSY_SECONDS)
        if self.empty(patience):
            renew_anchor(self._sql)
            self._filled = None
        self._due = monotonic() + (patience / WAIT_SHARE if self._filled else EMPTY_SECONDS)

    def empty(self, patience: float) -> bool:
        """Move the log into the file. False if some reader still needs it after so many seconds."""
        self._sql.execute(f"PRAGMA busy_timeout = {1000 * patience:.0f}")
        try:
            return not self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            self._sql.execute(f"PRAGMA busy_timeout = {1000 * BUSY_SECONDS}")


def renew_anchor(sql: sqlite3.Connection) -> None:
    with sql:
        sql.execute("BEGIN IMMEDIATE")
        anchor = f"anchor_{sql.execute('SELECT renewals % 2 FROM last_commit').fetchone()[0]}"
        sql.execute(f"UPDATE {anchor} SET value = random()")
        sql.execute(f"UPDATE last_commit SET renewals = renewals + 1, {anchor} = (SELECT value FROM {anchor})")


def check_own_log(sql: sqlite3.Connection, version: int) -> None:
    """Format 1 has no anchors, but a later format's log would bring checksums into it."""
    query = (
        "SELECT count(*) FROM last_commit WHERE (anchor_0, anchor_1) = (SELECT * FROM anchor_0, anchor_1)"
        if version > 1
        else "SELECT min(typeof(json) = 'text') FROM state"
    )
    if not sql.execute(query).fetchone()[0]:
        raise DamagedError("it is mixed with another model's -wal file, as when a backup is copied over a model")
