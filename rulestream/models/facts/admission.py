"""What both learners check before they learn: a caller's records and rules, and the limits on their size."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.relational.parsing import Parsed
from rulestream.stream.formats.validation import reason_for
from rulestream.stream.records import Record
from rulestream.stream.rows import frame_rows
from rulestream.stream.values.times import NO_TIME
from rulestream.stream.windows import Clock

RESERVE = 1.04
"""A full window stretches by this factor for records that are a whole span ahead, or its clock could never move."""


def limit_with_reserve(limit: int, time: int, clock: Clock) -> int:
    return int(limit * RESERVE) if clock.span and NO_TIME < clock.now < time - clock.span else limit


def require_valid(parsed: Parsed) -> Parsed:
    if parsed.problems:
        line, problem = min(parsed.problems.items())
        raise UsageError(f"the rule at line {line} cannot be used: {problem}")
    return parsed


def refuse_any(refusals: Mapping[int, str], noun: str) -> None:
    if refusals:
        place, reason = min(refusals.items())
        raise UsageError(f"{noun} {place}: {reason}")


def read_messages(messages: Iterable[Any], read: Callable[[Any], Record | None], noun: str) -> list[Record]:
    if isinstance(messages, str) or not isinstance(messages, Iterable):
        raise UsageError(f"give a {noun} or a list of them, not {messages!r:.100}")
    messages = frame_rows(messages) if hasattr(messages, "columns") else messages
    messages = messages.tolist() if isinstance(messages, np.ndarray) else messages
    records: list[Record | None] = []
    try:
        records.extend(map(read, [messages] if isinstance(messages, Mapping) else messages))
    except ValueError as error:
        raise UsageError(f"{noun} {len(records)}: {reason_for(error)}") from None
    return [record for record in records if record is not None]
