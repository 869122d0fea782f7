"""The window's baskets in the model's file: a row a batch, under the serial number of its last basket."""

from collections.abc import Iterator

import numpy as np

from rulestream.model.store import Store, pack, unpack
from rulestream.rules.arrays import Ints
from rulestream.stream.batches import Baskets
from rulestream.stream.times import NO_TIME

SCHEMA = "CREATE TABLE baskets (last INTEGER PRIMARY KEY, size INTEGER, newest INTEGER, arrays BLOB NOT NULL)"

SMALL_ROW = 500
"""A row below this size takes in the next batch, so that a slow stream does not fill the file with tiny rows."""
LARGE_ROW = 50_000
"""A larger batch is stored in parts, so that the file can shrink with the window."""


def append(store: Store, batch: Baskets, serial: int) -> None:
    """Store a batch whose first basket has this serial."""
    query = "SELECT arrays FROM baskets WHERE last = ? AND size < ?"
    if row := store.sql.execute(query, [serial - 1, SMALL_ROW]).fetchone():
        small = Baskets.from_arrays(unpack(row[0]))
        if (small.keys is None) == (batch.keys is None):
            store.sql.execute("DELETE FROM baskets WHERE last = ?", [serial - 1])
            batch, serial = Baskets.join([small, batch]), serial - len(small)
    for first in range(0, len(batch), LARGE_ROW):
        rows = np.arange(first, min(first + LARGE_ROW, len(batch)))
        part = batch if len(rows) == len(batch) else batch[rows].with_used_names()
        values = serial + int(rows[-1]), len(part), int(part.times.max()), pack(part.to_arrays())
        store.sql.execute("INSERT INTO baskets VALUES (?, ?, ?, ?)", values)


def drop_expired(store: Store, first: int, cutoff: int) -> None:
    """Drop the rows that lie wholly before the window's first serial, or its earliest time."""
    store.sql.execute("DELETE FROM baskets WHERE last < ?", [first])
    if cutoff > NO_TIME:
        store.sql.execute("DELETE FROM baskets WHERE newest < ?", [cutoff])


def read(store: Store, first: int, cutoff: int) -> Iterator[tuple[Baskets, Ints]]:
    """The stored baskets from that serial and that time on, with their serials."""
    for last, arrays in store.sql.execute("SELECT last, arrays FROM baskets ORDER BY last"):
        batch = Baskets.from_arrays(unpack(arrays))
        serials = np.arange(last + 1 - len(batch), last + 1)
        kept = np.flatnonzero((serials >= first) & (batch.times >= cutoff))
        if len(kept):
            yield (batch if len(kept) == len(batch) else batch[kept]), serials[kept]
