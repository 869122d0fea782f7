"""Which records count: all of them, the last so many, or those within a span of the stream's own clock."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from math import inf
from typing import Any, Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools, Ints
from rulestream.stream.values.times import NO_TIME, TimeReader, format_time, parse_span

VOTERS = 41
"""So many of the latest records decide whether time has jumped."""
QUORUM = 5
"""It takes so many records to start a clock, and at least so many to make it jump."""
_BLOCK = 1024


@dataclass(frozen=True)
class Window:
    records: int | None = None
    span: int | None = None

    @classmethod
    def parse(cls, window: str | int | None) -> Self:
        text = "all" if window is None else str(window).strip()
        if text.lower() == "all":
            return cls()
        digits = text.replace("_", "").replace(",", "")
        if digits.isdecimal() and len(digits) < 19 and int(digits):
            return cls(records=int(digits))
        try:
            return cls(span=parse_span(text))
        except UsageError:
            raise UsageError(f"a window is 'all', a number of records or a span such as 7d, not {text!r}") from None

    def has_passed(self, records: int, seconds: float) -> bool:
        """As a period: whether so many records, or so long a time, make a whole one."""
        return records >= (self.records or inf) or 1000 * seconds >= (self.span or inf)

    def covers(self, other: "Window") -> bool:
        """Whether every record that `other` keeps is sure to be kept by this window too."""
        if self.records is not None:
            return other.records is not None and other.records <= self.records
        return self.span is None or (other.span is not None and other.span <= self.span)


@dataclass
class Clock:
    """The event time that a span reaches back from: the newest seen, leaving out strays. It never goes back.

    A short step is followed at once. Short is a tenth of the span, or a few of the stream's usual pauses. A longer
    one is followed when, among the latest records, those beyond it outnumber those inside the window.
    It depends on the times and their order alone, and `Clock(span, **clock.state())` goes on as `clock` would.
    """

    span: int | None
    now: int = NO_TIME
    latest: list[int] = field(default_factory=list)
    """The times of the last records to arrive, but for late ones, which tell nothing of the pace or of a jump."""
    steps: list[int] = field(default_factory=lambda: [0, 0])
    """Its last two moves, which show the pace where many records share each time, as with dates."""

    def __post_init__(self) -> None:
        self._doubts = max(self.latest, default=NO_TIME) > self.now  # whether any of the latest is ahead of it

    @property
    def cutoff(self) -> int:
        """The earliest event time inside the window."""
        return NO_TIME if self.span is None else max(self.now - self.span + 1, NO_TIME)

    def state(self) -> dict[str, Any]:
        return {"now": self.now, "latest": list(self.latest), "steps": list(self.steps)}

    def advance(self, times: Ints | Sequence[int]) -> Ints:
        """Take records in order of arrival, and return the cutoff after each. One that is before its own is late."""
        if self.span is None:
            return np.full(len(times), NO_TIME)
        stamps, nows = np.asarray(times, np.int64), np.empty(len(times), np.int64)
        for first in range(0, len(stamps), _BLOCK):
            nows[first : first + _BLOCK] = self._follow(stamps[first : first + _BLOCK], self.span)
        return np.maximum(nows - self.span + 1, NO_TIME)

    def tick(self, time: int) -> None:
        """Take one record."""
        if self.span is None or time < self.cutoff:
            return
        self.latest.append(time)
        del self.latest[:-VOTERS]
        if self._doubts or time > self.now + self.span // 10:
            time = self._vote()
            self._doubts = max(self.latest) > time
        if time > self.now:
            self.now, self.steps = time, [self.steps[1], time - self.now if self.now > NO_TIME else 0]

    @classmethod
    def merge(cls, clocks: Sequence[Self]) -> Self:
        """The clock of a whole stream, from those of its shards."""
        first = max(clocks, key=lambda clock: clock.now)
        whole = cls(first.span, first.now, [time for clock in clocks for time in clock.latest], first.steps)
        return replace(whole, now=whole._vote())

    def _follow(self, times: Ints, span: int) -> Ints:
        newest = np.maximum.accumulate(np.append(self.now, times))
        steps, nows = np.diff(newest), newest[1:]
        if not self._doubts and steps.max() <= span // 10:
            self.now, self.steps = int(nows[-1]), (self.steps + steps[steps > 0][-2:].tolist())[-2:]
            self.latest = (self.latest + times[times > nows - span][-VOTERS:].tolist())[-VOTERS:]
            return nows
        for place, time in enumerate(times.tolist()):
            self.tick(time)
            nows[place] = self.now
        return nows

    def _vote(self) -> int:
        """How far the latest records carry the clock."""
        now, times = self.now, sorted(self.latest)
        if self.span is None or not times:
            return now
        if now == NO_TIME and len(times) < QUORUM:  # fewer will do if they fill the window at an even pace
            gaps = np.diff(times)
            return times[-1] if len(gaps) > 1 and gaps.sum() >= self.span and gaps.max() <= 4 * gaps.min() else now
        passed = bisect_right(times, now)
        trusted = times[: max(passed, (len(times) + 1) // 2)][-VOTERS // 2 :]
        pauses = sorted(later - earlier for earlier, later in pairwise(trusted)) or [0]
        short = max(self.span // 10, 4 * pauses[(len(pauses) - 1) * 7 // 8], min(self.steps))
        for place in range(passed, len(times)):
            ahead, inside = len(times) - place, place - bisect_left(times, now - self.span + 1)
            if times[place] > now + short and ahead < max(QUORUM, inside + 1):
                break
            now = times[place]
        return now


def _first_day(since: str, earliest: str, latest: str) -> str:
    """A month stands for its first day. So does a year, if it begins among the records: else it is a number of them."""
    if re.fullmatch(r"\d{4}-\d\d", since):
        return f"{since}-01"
    return f"{since}-01-01" if re.fullmatch(r"\d{4}", since) and earliest[:4] < since <= latest[:4] else since


def is_recent(times: Ints, since: str | int | datetime) -> Bools:
    """Which records are among the last so many, within a span of their clock, or from a time on."""
    if isinstance(since, str) and len(times) and times.min() != NO_TIME:
        since = _first_day(since.strip(), format_time(int(times.min())), format_time(int(times.max())))
    try:
        window = Window.parse(str(since))
    except UsageError:
        try:
            start = TimeReader()(since)
        except ValueError:
            raise UsageError(
                f"`since` takes a number of records, a span such as 7d, or a time such as 2026-03-01; not {since!r}"
            ) from None
    else:
        if window.span is None:
            return np.arange(len(times)) >= len(times) - (window.records or len(times))
        clock = Clock(window.span, int(times.max(initial=0)) if len(times) < QUORUM else NO_TIME)
        clock.advance(times)
        start = clock.cutoff
    if (times == NO_TIME).any():
        raise UsageError("the records have no times; give `since` a number of records")
    return times >= start
