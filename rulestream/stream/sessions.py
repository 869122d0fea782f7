"""Events into baskets. A basket counts from its first event, and each later one replaces it with a larger basket.

Events are taken one at a time, so the baskets are the same however the stream is cut into batches.
"""

from array import array
from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Container, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import chain, count, pairwise, repeat
from math import inf, isnan, nan
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Ints, offsets_of
from rulestream.stream.batches import Baskets
from rulestream.stream.values.names import Vocabulary
from rulestream.stream.values.times import parse_span
from rulestream.stream.windows import Clock

NO_GAP = 2**63 - 1
"""The gap of a long table, whose keys have one basket each."""

_LAST = attrgetter("last")

TimedItems = Sequence[tuple[str, int]]


class Sale(NamedTuple):
    """A basket's segment, and what was spent on each of its items in turn, if that is known."""

    segment: str
    amounts: "array[float] | None"


def gap_of(pause: str | None) -> int:
    return parse_span(pause) if pause else NO_GAP


@dataclass(eq=False, slots=True)
class Session:
    key: str
    opened: int
    last: int
    items: tuple[str, ...]
    serial: int
    item_times: "array[int] | None"
    """When each item first came. A long table's baskets have no order, and are spared the room."""
    sale: Sale | None

    def timed_items(self) -> Iterator[tuple[str, int]]:
        return zip(self.items, self.item_times or count(), strict=False)


class Sessions:
    """The baskets that may still grow, by key. Events may come in any order."""

    def __init__(self, gap: int, span: int | None) -> None:
        self.span, self.is_timed = span, gap != NO_GAP
        self.gap = min(gap, span - 1) if span else gap
        """A pause as long as the window ends a basket too, whether or not other keys have moved the clock meanwhile."""
        self.grace = self.gap if span else 0
        """A basket is held so long after it leaves the window, as an event inside the window may yet extend it."""
        self.of_key: dict[str, list[Session]] = {}
        self.by_serial: dict[int, Session] = {}
        """The same baskets, in order of serial."""
        self._by_time: list[tuple[int, int]] = []

    def could_exceed(self, events: Baskets, most: int) -> bool:
        """False if it is plain that no basket would have more than so many items."""
        longest = int(np.diff(events.offsets).max(initial=0))
        return any(
            count * longest + sum(len(session.items) for session in self.of_key.get(key, ())) > most
            for key, count in Counter(events.keys).items()
        )

    def hold(self, baskets: Baskets, serials: Ints) -> list[int]:
        """Take whole baskets, and return the serials of those that they cover, and so replace."""
        replaced = []
        for (key, opened, last, items, sale), serial in zip(keyed_records(baskets), serials.tolist(), strict=True):
            sessions = self.of_key.setdefault(key, [])
            first, end = _near(sessions, opened, last)
            replaced += [self.by_serial.pop(earlier.serial).serial for earlier in sessions[first:end]]
            names, times = zip(*items, strict=True) if items else ((), ())
            session = Session(key, opened, last, names, serial, array("q", times) if self.is_timed else None, sale)
            self.by_serial[serial] = session
            sessions[first:end] = [session]
            if self.span:
                heappush(self._by_time, (last, serial))
        return replaced

    def baskets(self, held: Sequence["_Held"]) -> Baskets:
        baskets = with_sales(Baskets.of([one.items for one in held], map(_LAST, held)), [one.sale for one in held])
        times = (time for one in held for _, time in one.timed_items())
        return replace(
            baskets,
            keys=[one.key for one in held],
            opened=np.array([one.opened for one in held], np.int64),
            item_times=np.fromiter(times, np.int64) if self.is_timed else None,
        )

    def forget(self, serials: Iterable[int]) -> None:
        for session in filter(None, (self.by_serial.pop(serial, None) for serial in serials)):
            sessions = self.of_key[session.key]
            del sessions[bisect_left(sessions, session.last, key=_LAST)]
            if not sessions:
                del self.of_key[session.key]

    def forget_before(self, time: int) -> None:
        while self._by_time and self._by_time[0][0] < time:
            self.forget([heappop(self._by_time)[1]])
        if len(self._by_time) > 2 * len(self.by_serial) + 1000:
            self._by_time = sorted((session.last, serial) for serial, session in self.by_serial.items())


@dataclass(eq=False, slots=True)
class _Draft:
    """A basket that the events in hand have started or extended."""

    key: str
    opened: int
    last: int
    items: dict[str, int]
    """When each first came."""
    segment: str = ""
    amounts: dict[str, float] | None = None

    @property
    def sale(self) -> Sale | None:
        if self.amounts is None:
            return Sale(self.segment, None) if self.segment else None
        return Sale(self.segment, array("d", map(self.amounts.get, self.items, repeat(nan))))

    def timed_items(self) -> Iterable[tuple[str, int]]:
        return self.items.items()

    def add(self, items: TimedItems, sale: Sale | None) -> None:
        for item, time in items:
            if time < self.items.setdefault(item, time):
                self.items[item] = time
        if sale:
            self.segment = self.segment or sale.segment
            if sale.amounts is not None:
                self._spend(items, sale.amounts)

    def _spend(self, items: TimedItems, amounts: Iterable[float]) -> None:
        """An item leaves the basket when returns have taken back all that was spent on it."""
        spent, returned = self.amounts or {}, set()
        for (item, _), amount in zip(items, amounts, strict=True):
            if not isnan(amount):
                spent[item] = spent.get(item, 0) + amount
            if amount < 0:
                returned.add(item)
        for item in returned:
            if spent[item] <= 0:
                del spent[item], self.items[item]
        self.amounts = spent


_Held = Session | _Draft


class SessionUpdate:
    """What some events do to the sessions, worked out without changing them.

    A window of so many records has `vacancies` for more, and then loses its `oldest` serials.
    """

    def __init__(
        self,
        sessions: Sessions,
        clock: Clock,
        vacancies: float,
        oldest: Iterator[int],
        events: Baskets,
        most: float = inf,
    ) -> None:
        self._sessions, self._vacancies, self._oldest, self._most = sessions, vacancies, oldest, most
        self._of_key: dict[str, list[_Held]] = {}
        self._drafts = OrderedDict[_Draft, None]()
        self._item_sets: dict[Session, set[str]] = {}
        self.clock = deepcopy(clock)
        self.gone: set[int] = set()
        """The serials of the baskets that were extended, or pushed from the window."""
        self.records = self.late = 0
        self.refusals: dict[int, str] = {}
        """Why each event that would have given its basket more than the `most` items was left out."""
        if events.whole:
            self._take_table(events)
        else:
            self._take_stream(events)

    def baskets(self) -> Baskets:
        """The baskets that were started or extended and are still held, in the order of their last events."""
        earliest = self.clock.cutoff - self._sessions.grace
        return self._sessions.baskets([draft for draft in self._drafts if draft.last >= earliest])

    def _take_stream(self, events: Baskets) -> None:
        """Most events just follow the newest basket of their key, which takes no search."""
        clock, drafts, of_key, gap, most = self.clock, self._drafts, self._of_key, self._sessions.gap, self._most
        span = self._sessions.span or inf
        for row, (key, opened, last, items, sale) in enumerate(keyed_records(events)):
            if (
                sale is None
                and (held := of_key.get(key))
                and type(draft := held[-1]) is _Draft
                and clock.now - span < draft.last <= opened <= draft.last + gap
                and len(draft.items) + len(items) <= most
            ):
                if last > draft.last:
                    clock.tick(last)
                    draft.last = last
                for item, time in items:
                    draft.items.setdefault(item, time)
                drafts.move_to_end(draft)
            elif problem := self._take(key, opened, last, items, sale):
                self.refusals[row] = problem

    def _take_table(self, events: Baskets) -> None:
        """Gather each basket first. If one is too large, take its rows one by one."""
        rows = gather(replace(events, items=np.arange(len(events))), self._sessions.gap)
        for place, record in enumerate(keyed_records(replace(rows, items=events.items[rows.items]))):
            if self._take(*record):
                own = rows.items[rows.offsets[place] : rows.offsets[place + 1]]
                for row, event in zip(own.tolist(), keyed_records(events[own]), strict=True):
                    if problem := self._take(*event):
                        self.refusals[row] = problem

    def _take(self, key: str, opened: int, last: int, items: TimedItems, sale: Sale | None) -> str | None:
        """Add items to their key's basket, or return why they are left out."""
        held, gap, earliest = self._held(key), self._sessions.gap, self.clock.cutoff - self._sessions.grace
        first, end = _near(held, max(opened - gap, earliest), last + gap)
        near = held[first:end]
        if not near and sale and sale.amounts and all(amount < 0 for amount in sale.amounts):
            return None  # a credit note is no basket
        if self._most < inf and (problem := self._excess(near, items)):
            return problem
        if not near or near[-1].last != last:  # the lines of one invoice have one vote on the time
            self.clock.tick(last)
        if near:
            opened, last = min(opened, near[0].opened), max(last, near[-1].last)
        self.late += last < self.clock.cutoff
        if len(near) == 1 and isinstance(draft := near[0], _Draft):
            draft.opened, draft.last = opened, last
            self._drafts.move_to_end(draft)
        else:
            draft = _Draft(key, opened, last, {})
            for earlier in near:
                self._drop(earlier)
                draft.add(list(earlier.timed_items()), earlier.sale)
            self.records += 1 - len(near)
            if not near and last < earliest:
                return None
            held[first:end], self._drafts[draft] = [draft], None
            self._vacancies += len(near) - 1
            if self._vacancies < 0:
                self._push_out()
        draft.add(items, sale)
        return None

    def _excess(self, near: list[_Held], items: TimedItems) -> str | None:
        size = sum(len(earlier.items) for earlier in near)
        if size + len(items) <= self._most:
            return None
        new = sum(all(item not in self._items_of(earlier) for earlier in near) for item in dict(items))
        if size + new <= self._most or (len(near) == 1 and not new):
            return None
        return f"with it the basket has {size + new:,} items, and a basket may have {self._most:,}"

    def _items_of(self, held: _Held) -> Container[str]:
        if isinstance(held, _Draft):
            return held.items
        if held not in self._item_sets:
            self._item_sets[held] = set(held.items)
        return self._item_sets[held]

    def _held(self, key: str) -> list[_Held]:
        if key not in self._of_key:
            self._of_key[key] = [*self._sessions.of_key.get(key, ())]
        return self._of_key[key]

    def _drop(self, held: _Held) -> None:
        if isinstance(held, Session):
            self.gone.add(held.serial)
        else:
            del self._drafts[held]

    def _push_out(self) -> None:
        self._vacancies += 1
        oldest: _Held | None
        if (serial := next((serial for serial in self._oldest if serial not in self.gone), None)) is None:
            oldest = self._drafts.popitem(last=False)[0]
        else:
            self.gone.add(serial)
            oldest = self._sessions.by_serial.get(serial)  # None for a basket that came whole
        if oldest:
            held = self._held(oldest.key)
            del held[bisect_left(held, oldest.last, key=_LAST)]


def keyed_records(baskets: Baskets) -> Iterator[tuple[str, int, int, TimedItems, Sale | None]]:
    """The key of each basket, the times of its first and last events, its items, and what else is known of it."""
    assert baskets.keys is not None
    assert baskets.opened is not None
    held = baskets.items >= 0
    names = map(baskets.names.__getitem__, baskets.items[held].tolist())
    pairs = list(zip(names, baskets.times_of_items()[held].tolist(), strict=True))
    ends = offsets_of(held.view(np.int8))[baskets.offsets].tolist()
    items = (pairs[first:end] for first, end in pairwise(ends))
    sales: Iterable[Sale | None] = repeat(None, len(baskets))
    if baskets.amounts is not None:
        amounts = array("d", baskets.amounts[held].tobytes())
        sales = map(Sale, baskets.segments or repeat(""), (amounts[first:end] for first, end in pairwise(ends)))
    elif baskets.segments:
        sales = map(Sale, baskets.segments, repeat(None))
    return zip(baskets.keys, baskets.opened.tolist(), baskets.times.tolist(), items, sales, strict=True)


def with_sales(baskets: Baskets, sales: Sequence[Sale | None]) -> Baskets:
    if not any(sales):
        return baskets
    segments, amounts = zip(*(sale or ("", None) for sale in sales), strict=True)
    if any(segments):
        baskets = replace(baskets, segments=list(segments))
    if any(some is not None for some in amounts):
        known = (
            some or repeat(nan, size) for some, size in zip(amounts, np.diff(baskets.offsets).tolist(), strict=True)
        )
        baskets = replace(baskets, amounts=np.fromiter(chain.from_iterable(known), np.float64))
    return baskets


def _near(sessions: Sequence[_Held], start: int, stop: int) -> tuple[int, int]:
    """The slice of a key's baskets that reach into the time from `start` to `stop`."""
    first = end = bisect_left(sessions, start, key=_LAST)
    while end < len(sessions) and sessions[end].opened <= stop:
        end += 1
    return first, end


def gather(events: Baskets, gap: int) -> Baskets:
    """One basket for each run of a key's events with no pause above `gap`, in the order of their last events."""
    assert events.keys is not None
    keys = Vocabulary().encode(events.keys)
    order = np.lexsort((events.times, keys))
    times = events.times[order]
    starts = np.flatnonzero(np.append(True, (np.diff(keys[order]) != 0) | (np.diff(times) > gap)))
    lasts, sorted_events = np.append(starts[1:], len(order)) - 1, replace(events, keys=None)[order]
    stated = sorted_events.segments
    runs = Baskets(
        events.names,
        sorted_events.items,
        sorted_events.offsets[np.append(starts, len(order))],
        times[lasts],
        keys=[events.keys[row] for row in order[starts].tolist()],
        opened=times[starts],
        item_times=sorted_events.times_of_items(),
        amounts=sorted_events.amounts,
        segments=stated
        and [next(filter(None, stated[first : last + 1]), "") for first, last in zip(starts, lasts, strict=True)],
    )
    return runs[np.argsort(np.maximum.reduceat(order, starts))]
