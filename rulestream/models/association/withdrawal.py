"""Taking the last records of a chunk back from a transactions model."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, repeat
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from rulestream.models.association import basket_rows
from rulestream.models.association.writer import AssociationWriter
from rulestream.models.writer import Writer
from rulestream.rules.arrays import Ints
from rulestream.stream.batches import Baskets
from rulestream.stream.chunks import Chunk
from rulestream.stream.files.cursor import checksum
from rulestream.stream.sessions import gap_of, gather, keyed_records
from rulestream.stream.values.times import NO_TIME


class _Line(NamedTuple):
    item: str
    time: int
    amount: float | None


class _KeyedBasket(NamedTuple):
    """A basket that has a key, or a part of one."""

    key: str
    opened: int
    last: int
    lines: list[_Line]
    serial: int
    segment: str

    @property
    def items(self) -> set[str]:
        return {line.item for line in self.lines}

    def covers(self, opened: int, last: int) -> bool:
        return self.opened <= opened and last <= self.last


def commit(writer: Writer, chunk: Chunk, first: int) -> dict[str, Any]:
    """Commit a chunk, and return what undoes its records from `first` on: their serials, or the baskets they grew."""
    learner, batch = _model(writer).learner, chunk.batch
    if batch.keys is None:
        writer.commit(chunk)
        return {"serials": [learner.next_serial - (len(batch) - first), learner.next_serial]}
    events = _by_key(_baskets(batch[np.arange(first, len(batch))]))
    keys, serial = set(map(checksum, events)), learner.next_serial
    others = list(_held(writer, keys))
    if rows := [row for row, key in enumerate(batch.keys[:first]) if key in events]:
        others += _baskets(gather(batch[np.array(rows)], gap_of(writer.settings.input.pause)))
    writer.commit(chunk)
    grown, parts = [], _by_key(others)
    for basket in _held(writer, keys, serial):
        tail = [line for e in events[basket.key] if basket.covers(e.opened, e.last) for line in e.lines]
        if added := {line.item for line in tail}:
            own = [part for part in parts[basket.key] if basket.covers(part.opened, part.last)]
            grown.append(
                {
                    "key": checksum(basket.key),
                    "serial": basket.serial,
                    "times": [basket.opened, basket.last],
                    "added": list(map(checksum, added.difference(*(part.items for part in own)))),
                    "refunds": _nameless(line._replace(amount=-line.amount) for line in tail if line.amount),
                    "parts": [[part.opened, part.last, _nameless(part.lines), bool(part.segment)] for part in own],
                }
            )
    return {"grown": grown}


def withdraw(writer: Writer, learned: dict[str, Any]) -> int:
    if "serials" in learned:
        _remove(writer, serials := np.arange(*learned["serials"]))
        return len(serials)
    held = defaultdict[int, list[_KeyedBasket]](list)
    for basket in _held(writer, {grown["key"] for grown in learned["grown"]}):
        held[checksum(basket.key)].append(basket)
    left = dict[int, list[_KeyedBasket]]()
    for grown in learned["grown"]:
        for basket in held[grown["key"]]:
            if basket.covers(*grown["times"]):
                left[basket.serial] = _without(left.get(basket.serial, [basket])[0], grown)
    _remove(writer, np.array(list(left), np.int64))
    if not (parts := [part for parts in left.values() for part in parts if part.lines]):
        return len(left)
    keys, opened, last, lines, _, segments = zip(*parts, strict=True)
    _, times, amounts = zip(*chain.from_iterable(lines), strict=True)
    baskets = replace(
        Baskets.of([[line.item for line in some] for some in lines], last),
        keys=list(keys),
        opened=np.array(opened),
        item_times=np.array(times),
        amounts=np.array(amounts, np.float64) if set(amounts) != {None} else None,
        segments=list(segments) if any(segments) else None,
    )
    return len(left) - writer.model.add(baskets)


def _without(basket: _KeyedBasket, grown: dict[str, Any]) -> list[_KeyedBasket]:
    """A basket falls into its earlier parts, unless something else has grown it since."""
    names = {checksum(item): item for item in basket.items}

    def named(lines: list[list[Any]]) -> list[_Line]:
        return [_Line(names[code], time, amount) for code, time, amount in lines if code in names]

    if basket.serial != grown["serial"]:
        lines = [*basket.lines, *named(grown["refunds"])]
        return [basket._replace(lines=[line for line in lines if checksum(line.item) not in grown["added"]])]
    return [
        basket._replace(opened=opened, last=last, lines=named(lines), segment=basket.segment if has_segment else "")
        for opened, last, lines, has_segment in grown["parts"]
    ]


def _nameless(lines: Iterable[_Line]) -> list[list[Any]]:
    return [[checksum(item), time, amount] for item, time, amount in lines]


def _remove(writer: Writer, serials: Ints) -> None:
    basket_rows.keep_only(writer.store, np.setdiff1d(_model(writer).learner.held(), serials))
    writer.recover()


def _held(writer: Writer, keys: Collection[int], first: int = 0) -> Iterator[_KeyedBasket]:
    """The baskets whose keys have these checksums, from a serial on."""
    held = _model(writer).learner.held()
    for batch, serials in basket_rows.read(writer.store, first, NO_TIME):
        rows = np.array([row for row, key in enumerate(batch.keys or ()) if checksum(key) in keys], np.int64)
        if len(rows := rows[np.isin(serials[rows], held)] if len(rows) else rows):
            yield from _baskets(batch[rows], serials[rows])


def _baskets(batch: Baskets, serials: Ints | None = None) -> Iterator[_KeyedBasket]:
    numbers = [-1] * len(batch) if serials is None else serials.tolist()
    for (key, opened, last, items, sale), serial in zip(keyed_records(batch), numbers, strict=True):
        amounts = [None if isnan(amount) else amount for amount in sale.amounts or ()] if sale else []
        lines = [
            _Line(item, time, amount) for (item, time), amount in zip(items, chain(amounts, repeat(None)), strict=False)
        ]
        yield _KeyedBasket(key, opened, last, lines, serial, sale.segment if sale else "")


def _by_key(baskets: Iterable[_KeyedBasket]) -> defaultdict[str, list[_KeyedBasket]]:
    found = defaultdict(list)
    for basket in baskets:
        found[basket.key].append(basket)
    return found


def _model(writer: Writer) -> AssociationWriter:
    assert isinstance(writer.model, AssociationWriter)
    return writer.model
