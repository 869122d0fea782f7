"""The window's baskets in the model's file: a row a batch, under the serial number of its last basket."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.storage.blobs import pack, unpack
from rulestream.storage.checksums import DamagedError
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.values.cells import narrow
from rulestream.stream.values.times import NO_TIME

SCHEMA = """
CREATE TABLE IF NOT EXISTS baskets (last INTEGER PRIMARY KEY, size INTEGER, newest INTEGER, arrays BLOB NOT NULL)
"""

SMALL_ROW, SMALL_ROW_BYTES = 500, 200_000
"""A row below this size takes in the next batch, so that a slow stream does not fill the file with tiny rows."""
LARGE_ROW, LARGE_ROW_ITEMS = 50_000, 2_000_000
"""A larger batch is stored in parts, so that the file can shrink with the window."""


def append(store: Store, batch: Baskets, serials: Ints) -> None:
    serial = int(serials[0]) if len(batch) else 0
    query = "SELECT arrays FROM baskets WHERE last = ? AND size < ? AND length(arrays) < ?"
    if len(batch) and (row := store.sql.execute(query, [serial - 1, SMALL_ROW, SMALL_ROW_BYTES]).fetchone()):
        small, earlier = _unpacked(serial - 1, row[0])
        if (small.keys is None) == (batch.keys is None):
            store.sql.execute("DELETE FROM baskets WHERE last = ?", [serial - 1])
            batch, serials = Baskets.join([small, batch]), np.concatenate([earlier, serials])
    cells = batch.offsets + (batch.numbers.offsets if batch.numbers else 0)
    first = 0
    while first < len(batch):
        end = min(first + LARGE_ROW, int(np.searchsorted(cells, cells[first] + LARGE_ROW_ITEMS)), len(batch))
        _insert(store, batch if end - first == len(batch) else batch.only(np.arange(first, end)), serials[first:end])
        first = end


def drop_expired(store: Store, first: int, cutoff: int) -> None:
    """Drop the rows that lie wholly before the window's first serial, or its earliest time."""
    store.sql.execute("DELETE FROM baskets WHERE last < ?", [first])
    if cutoff > NO_TIME:
        store.sql.execute("DELETE FROM baskets WHERE newest < ?", [cutoff])


def keep_only(store: Store, held: Ints) -> None:
    """Erase every basket but those with these serials, which are in order, and the names that only the others had."""
    rows = store.sql.execute("SELECT last, size FROM baskets ORDER BY last").fetchall()
    ends = np.searchsorted(held, [last for last, _ in rows], side="right").tolist()
    for (last, size), (first, end) in zip(rows, pairwise([0, *ends]), strict=True):
        if end - first < size:
            (arrays,) = store.sql.execute("SELECT arrays FROM baskets WHERE last = ?", [last]).fetchone()
            store.sql.execute("DELETE FROM baskets WHERE last = ?", [last])
            if end > first:
                batch, serials = _unpacked(last, arrays)
                _insert(store, batch.only(np.searchsorted(serials, held[first:end])), held[first:end])


def read(store: Store, first: int, cutoff: int) -> Iterator[tuple[Baskets, Ints]]:
    """The stored baskets from that serial and that time on, with their serials."""
    for row in store.sql.execute("SELECT last, arrays FROM baskets ORDER BY last"):
        batch, serials = _unpacked(*row)
        kept = np.flatnonzero((serials >= first) & (batch.times >= cutoff))
        if len(kept):
            yield (batch if len(kept) == len(batch) else batch.only(kept)), serials[kept]


def verify(store: Store) -> None:
    for last, size, newest, arrays in store.sql.execute("SELECT * FROM baskets"):
        batch, _ = _unpacked(last, arrays)
        if (size, newest) != (len(batch), batch.times.max()):
            raise DamagedError("a stored batch does not match its description")


def _insert(store: Store, batch: Baskets, serials: Ints) -> None:
    arrays, last = batch.with_used_names().to_arrays(), int(serials[-1])
    if last - serials[0] >= len(serials):
        arrays["before_last"] = narrow(last - serials)
    values = last, len(batch), int(batch.times.max()), pack(arrays | {"last": last})
    store.sql.execute("INSERT INTO baskets VALUES (?, ?, ?, ?)", values)


def _unpacked(last: int, blob: bytes) -> tuple[Baskets, Ints]:
    arrays = unpack(blob)
    if arrays.get("last", last) != last:
        raise DamagedError("a stored batch is out of its place")
    batch = Baskets.from_arrays(arrays)
    return batch, last - arrays.get("before_last", np.arange(len(batch))[::-1]).astype(np.int64)
