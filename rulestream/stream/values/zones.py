"""The zone at the end of a time, as programs write it. It is read here, as dateutil takes GMT+1 for an hour west."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_REMARKS = re.compile(r"( m=[+-][\d.]+|\[!?[a-z_][\w-]*=[\w-]+\])+$")  # Go's monotonic clock, and RFC 9557's tags
_NAME = re.compile(r" ?\[!?([\w/:+-]+)\]$| ([A-Z][A-Za-z]+(?:/[\w+-]+)+)$")
_OFFSET = re.compile(
    r"(?: ?\(?(?:UTC|GMT|UT) ?|(?<=:\d\d)(?P<fraction>[.,]\d+)? ?|(?<=[AP]M) ?|(?<=\d) ?(?=\+))"
    r"(?P<sign>[-+−])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?\)?"
    r"(?: [A-Z][A-Za-z]{1,4}| [-+]\d{2,4}| \([^()]*\))?"  # the zone's name, as Go and JavaScript add it
    r"(?P<year> \d{4})?$",
    re.IGNORECASE,
)
_UNREAD = re.compile(r"(?<![-A-Z])(?![AP]M)[A-Z]{1,5} ?[-+]\d")


def split_zone(text: str) -> tuple[str, tzinfo | None]:
    """The local time, and its zone if that is an offset or a name such as Europe/Paris. An offset beats a name."""
    text = _REMARKS.sub("", text)
    if name := _NAME.search(text):
        text = text[: name.start()]
    if offset := _OFFSET.search(text):
        east = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        local = text[: offset.start()] + (offset["fraction"] or "") + (offset["year"] or "")
        return local, timezone(east if offset["sign"] == "+" else -east)
    if text.endswith("Z") and text[-2:-1].isdecimal():
        return text[:-1], UTC
    if _UNREAD.search(text.partition(":")[2]):
        raise ValueError("its offset cannot be read")
    try:
        return text, ZoneInfo(name[1] or name[2]) if name else None
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError("its zone is unknown") from None
