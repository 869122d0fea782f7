"""What a writer does for its file between commits: erase what was deleted, and notice if the file is gone."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from time import monotonic

from rulestream.errors import RulestreamError
from rulestream.storage.store import Store

VACUUM_SECONDS, VACUUM_BYTES_A_SECOND = 10, 1_000_000
"""After a removal, a running writer vacuums its file in so long, or in a second for each so many bytes if longer."""


class FileLostError(RulestreamError):
    """What is written no longer reaches the model's path."""


class Upkeep:
    def __init__(self, store: Store) -> None:
        self._store, self._files = store, _identities(store.path)
        self._removed: float | None = None
        self.trouble: str | None = None
        """Why what was removed could not be erased, until it has been."""

    def note_removal(self) -> None:
        self._removed = self._removed or monotonic()

    def run(self, final: bool = False) -> None:
        """Do what is due or, after the `final` commit, all that waits. No transaction may be open."""
        self._check_files()
        if self._removed:
            delay = max(VACUUM_SECONDS, self._store.path.stat().st_size / VACUUM_BYTES_A_SECOND)
            if final or monotonic() > self._removed + delay:
                self._vacuum()
        if final and self.trouble:
            raise RulestreamError(self.trouble)
        self._store.log.empty_if_due()

    def _check_files(self) -> None:
        files = _identities(self._store.path)
        if lost := [name for name, identity in self._files.items() if files.get(name) != identity]:
            self._store.log.empty(patience=5)  # wherever the file is now, it then holds every commit
            raise FileLostError(f"{lost[0]} was deleted, moved or replaced while it was being written")
        self._files = files

    def _vacuum(self) -> None:
        """When SQLite moves a row it leaves a copy in the page's spare room, which deleting the row does not reach."""
        try:
            self._store.sql.execute("VACUUM")
        except sqlite3.OperationalError as error:
            self._removed = monotonic()
            self.trouble = (
                f"all records are stored, but those that have left cannot be erased from {self._store.path} ({error}); "
                "that needs free space of its size, beside it and in the temporary folder"
            )
            return
        self._removed = self.trouble = None
        self._store.log.empty(patience=1)
        with self._store.transaction():  # so that the log is emptied in its turn, if a reader held it
            pass


def _identities(path: Path) -> dict[str, tuple[int, int]]:
    """The device and inode of each of a model's files."""
    identities = {}
    for suffix in ("", "-wal", "-shm", ".lock"):
        with suppress(FileNotFoundError):
            found = Path(f"{path.resolve()}{suffix}").stat()
            identities[f"{path}{suffix}"] = found.st_dev, found.st_ino
    return identities
