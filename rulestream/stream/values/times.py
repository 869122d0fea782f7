"""Event times and spans, held as whole milliseconds. A time without a zone is in UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from numbers import Integral, Real
from typing import Literal

from rulestream.errors import UsageError
from rulestream.stream.records import BadTime
from rulestream.stream.values.zones import split_zone

DateOrder = Literal["dmy", "mdy", "excel", "seconds"]
"""How ambiguous times are written: day or month first, or a bare number as Excel's days or as seconds."""

NO_TIME = -(2**62)
DAY = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS = re.compile(r"\s*[34]\d{4}(\.\d+)?\s*")  # from 1982 to 2036
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)
_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": DAY, "w": 7 * DAY}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d{6}(\d{4}|\d{6}|\d{9})?")
_FINE_MILLISECONDS = range(788_918_400_000, 4_102_444_800_000)
"""Micro- and nanoseconds are taken for such from 1995 to 2099, which keeps out the ticks of Windows and .NET."""
_LOG_DATE = re.compile(r"^\[?(\d\d/[A-Za-z]{3}/\d{4}):([^]]*)\]?$")  # as web servers write it
_LONGEST = 200
_YEAR_LAST = re.compile(r"\b(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)\b")


def parse_span(text: str) -> int:
    match = _SPAN.fullmatch(text.strip())
    if not match or not (span := round(min(float(match[1]) * _UNITS[match[2]], 4_000_000 * DAY))):
        raise UsageError(f"{text!r} is not a span of time, such as 90s, 30m, 12h, 7d or 2w")
    return span


def format_time(time: int) -> str:
    return (_EPOCH + timedelta(milliseconds=time)).isoformat().replace("+00:00", "Z")


def check_event_time(time: int) -> None:
    """Raise a ValueError unless a window of event time can take a record with this time."""
    if time == NO_TIME:
        raise ValueError(BadTime("it has no time, which a window of event time needs"))
    if time > datetime.now(UTC).timestamp() * 1000 + DAY:  # one mistyped year would empty the window for good
        raise ValueError(BadTime(f"its time, {format_time(time)}, is more than a day in the future"))


class AmbiguousDateError(ValueError):
    """A date's day could be its month."""


class TimeReader:
    """Reads times as people and programs write them, and never guesses whether 03/04 is in March or April."""

    def __init__(self, order: DateOrder | None = None) -> None:
        self.order = order
        self.remembered: DateOrder | None = None
        """The order of earlier files, which serves where this one leaves doubt."""
        self.dates_without_order: dict[bool, str] = {}
        """Dates read while no order was known: one that fits both orders, and one that does not."""
        self._counts_seconds = order == "seconds"

    def _refuse_excel_days(self, texts: Iterable[str]) -> None:
        """A spreadsheet's date that has lost its format is a number of days, which would pass for seconds."""
        stated = filter(str.strip, texts)
        first = next(stated, "")
        if all(map(_EXCEL_DAYS.fullmatch, chain([first], stated))):
            raise UsageError(
                f"the time {first.strip()} may be days as Excel counts them, or seconds; "
                "say which with `dates=excel` or `dates=seconds`"
            )

    def detect_order(self, texts: Iterable[str]) -> None:
        """Take the order of day and month from the first of these dates that leaves no doubt."""
        if self.order in ("excel", "seconds"):
            return
        self._refuse_excel_days(distinct := dict.fromkeys(texts))
        if self.order:
            return
        ambiguous = None
        for match in filter(None, map(_YEAR_LAST.search, distinct)):
            first, second = int(match[1]), int(match[3])
            if min(first, second) <= 12 < max(first, second) <= 31:
                self.order = "dmy" if first > 12 else "mdy"
                return
            if _fits_both_orders(match):
                ambiguous = ambiguous or match[0]
        self.order = self.remembered if ambiguous else None
        if ambiguous and not self.order:
            raise UsageError(_ambiguity(ambiguous))

    def __call__(self, value: object) -> int:
        """The time in milliseconds, as windows count it."""
        return NO_TIME if value is None or (time := self.microseconds(value)) == NO_TIME else time // 1000

    def microseconds(self, value: object) -> int:
        """The time as finely as it takes to put a machine's events in order."""
        if type(value) is int and 0 <= value < 1e19:  # the checks below take longer than the reading
            return self._from_number(value)
        if isinstance(value, str):
            value = self._parse(value.strip())
        if value is None:
            return NO_TIME
        if isinstance(value, date) and not isinstance(value, datetime):
            value = datetime(value.year, value.month, value.day)
        if isinstance(value, datetime):
            try:
                in_utc = value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
            except (OverflowError, ValueError):
                raise ValueError(BadTime(f"the date {value.date()} is out of range in its zone")) from None
            return (in_utc - _EPOCH) // timedelta(microseconds=1)
        if isinstance(value, bool) or not isinstance(value, Real) or value < -1e10 or not value < 1e19:
            raise ValueError(BadTime(_no_count(value)))
        return self._from_number(int(value) if isinstance(value, Integral) else float(value))

    def _from_number(self, value: float) -> int:
        if 1e9 <= value < 2e10 or 1e12 <= value < 1e13:  # the usual case, which can be nothing else
            return round(value * (1_000_000 if value < 2e10 else 1000))
        if self.order == "excel" and 0 < value < 200_000:
            return round((float(value) - _EXCEL_EPOCH) * DAY / 1000) * 1_000_000
        if value >= 1e7 and value == int(value) and not self._counts_seconds:
            digits = str(int(value))
            if _COMPACT_DATE.fullmatch(digits):
                if not (compact := _compact_date(digits)):
                    raise ValueError(
                        BadTime(f"{digits} is not a date; if it counts seconds, say so with `dates=seconds`")
                    )
                return self.microseconds(compact)
            # A clock that started at zero shows itself before it reaches the numbers that look like dates.
            self._counts_seconds = value < 1.9e7 and not _compact_date(digits)
        if value < 2e13:
            return round(value * (1_000_000 if value <= 2e10 else 1000))
        for time in (int(value), int(value) // 1000):
            if time // 1000 in _FINE_MILLISECONDS:
                return time
        raise ValueError(BadTime(_no_count(value)))

    def _parse(self, text: str) -> float | datetime | None:
        if not text:
            return None
        if len(text) > _LONGEST:
            raise ValueError(BadTime(_no_date(text)))
        if _NUMBER.fullmatch(text):
            return float(text) if "." in text else int(text)
        if text[10:11] != "+":  # which would pass for the T
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        try:
            local, zone = split_zone(_LOG_DATE.sub(r"\1 \2", " ".join(text.split())))
        except ValueError:
            raise ValueError(BadTime(_no_date(text))) from None
        if not (time := self._parse_local(local)):
            raise ValueError(BadTime(_no_date(text)))
        return time.replace(tzinfo=time.tzinfo or zone)

    def _parse_local(self, text: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        from dateutil.parser import parse  # slow to load, and ISO 8601 needs none of it

        day_first = False
        if year_last := _YEAR_LAST.search(text):
            day_first = self.order == "dmy"
            if not self.order:
                self.dates_without_order[_fits_both_orders(year_last)] = text
            if self.order not in ("dmy", "mdy") and _fits_both_orders(year_last):
                raise AmbiguousDateError(BadTime(_ambiguity(text)))
        with suppress(ValueError, ArithmeticError):
            # What the text leaves out comes from the default, so two defaults expose an incomplete date.
            one, other = (parse(text, default=default, dayfirst=day_first, tzinfos=_zone) for default in _DEFAULTS)
            if one == other:
                return one
        return None


def _compact_date(digits: str) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:14].ljust(6, '0')}.{digits[14:] or 0}")
    except ValueError:
        return None


def _no_date(text: str) -> str:
    return f"{text[:_LONGEST]!r} is not a date; write it like 2026-03-04 17:30:00"


def _no_count(value: object) -> str:
    return f"the time {value!r:.40} is not a date, nor a count of seconds, or of their parts, since 1970"


def _fits_both_orders(match: re.Match[str]) -> bool:
    first, second = int(match[1]), int(match[3])
    return first != second and max(first, second) <= 12


def _ambiguity(text: str) -> str:
    return f"the date {text} may have the day or the month first; say which with `dates=dmy` or `dates=mdy`"


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("abbreviations such as CST name several zones")
    return offset
