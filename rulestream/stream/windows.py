"""Which records count: all of them, the last so many, or those within a span of the newest event time."""

from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Self

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools, Ints
from rulestream.stream.times import NO_TIME, TimeReader, parse_span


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

    def cutoff(self, newest: int) -> int:
        """The earliest event time inside the window, when `newest` is the latest seen."""
        return NO_TIME if self.span is None else newest - self.span + 1

    def has_passed(self, records: int, seconds: float) -> bool:
        """As a period: whether so many records, or so long a time, make a whole one."""
        return records >= (self.records or inf) or 1000 * seconds >= (self.span or inf)

    def covers(self, other: "Window") -> bool:
        """Whether every record that `other` keeps is sure to be kept by this window too."""
        if self.records is not None:
            return other.records is not None and other.records <= self.records
        return self.span is None or (other.span is not None and other.span <= self.span)


def is_recent(times: Ints, since: str | int | datetime) -> Bools:
    """Which records are among the last so many, within a span of the newest, or from a time on."""
    try:
        window = Window.parse(str(since))
    except UsageError:
        try:
            start = TimeReader()(since)
        except ValueError:
            raise UsageError(
                f"--since takes a number of records, a span such as 7d, or a time; not {since!r}"
            ) from None
    else:
        if window.span is None:
            return np.arange(len(times)) >= len(times) - (window.records or len(times))
        start = window.cutoff(int(times.max(initial=0)))
    if (times == NO_TIME).any():
        raise UsageError("the records have no times; give --since a number of records")
    return times >= start
