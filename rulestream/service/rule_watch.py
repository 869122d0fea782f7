"""Watching the rules that `rulestream rules` shows: how many there are, and which have changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from time import thread_time
from typing import Any, NamedTuple

import numpy as np
import orjson

from rulestream.models.results import Row, RuleTable, Table, json_ready
from rulestream.service.answers import rule_table
from rulestream.storage.outbox import OutboxMessage
from rulestream.storage.store import Store

MOST_WATCHED = 10_000
"""A rule is first announced when it is among the best so many. From then on it is followed, whatever its rank."""
MOST_RULE_BYTES = 100_000
"""A rule whose names are longer than this is not announced."""
SHIFT = 0.05
"""A rule is announced again once its weight, or else its confidence, has moved this far."""
LEAST_REST_SECONDS = 2
SHARE = 0.05
"""The most of a core that watching takes."""


class Announcement(NamedTuple):
    """The two are committed together, so that after a crash no rule fades unsaid."""

    messages: list[OutboxMessage]
    strengths: dict[str, float]
    """What was last announced of each rule that has not faded."""


class RuleWatch:
    def __init__(self, model: Path, announces: bool) -> None:
        self._model, self._announces = model, announces
        self._status: Any = None
        self.count: int | None = None
        self.announcement: Announcement | None = None
        """For the ingest loop to store. Watching goes on once it has cleared this."""

    def look(self) -> float:
        """Returns how long to rest."""
        started = thread_time()
        if self.announcement:
            return LEAST_REST_SECONDS
        with Store(self._model) as store:
            if (status := store.get("status")) == self._status:
                return LEAST_REST_SECONDS
            table = rule_table(store) if status.get("rules", True) else []
            announced = store.get("announced", {})
        self.count = len(table)
        if self._announces:
            messages = [
                OutboxMessage(
                    key.encode(), orjson.dumps({"change": change, **json_ready(row), "records": status["records"]})
                )
                for key, change, row in _changes(announced, _watched(table, announced))
            ]
            self.announcement = Announcement(messages, announced) if messages else None
        self._status = status
        return max(LEAST_REST_SECONDS, (thread_time() - started) / SHARE)


def _watched(table: Table | list[Row], announced: Iterable[str]) -> dict[str, Row]:
    """The best rules and those announced before, by their keys."""
    rows = dict(_keyed(table[:MOST_WATCHED] if isinstance(table, list) else table.head(MOST_WATCHED)))
    if len(table) > MOST_WATCHED and (others := set(announced) - rows.keys()):
        rest = _narrowed(table, list(map(orjson.loads, others))) if isinstance(table, RuleTable) else table
        rows |= {key: row for key, row in _keyed(rest) if key in others}
    return rows


def _narrowed(table: RuleTable, wanted: list[Row]) -> RuleTable:
    """The wanted rules and by chance a few more, found by sums of random numbers, as millions are too many to spell."""
    rules, singles = table.rules, table.rules.itemsets.singles
    codes = np.random.default_rng(0).integers(2**50, size=len(rules.itemsets.counts))
    sums = rules.itemsets.total(codes)

    def total(names: list[str]) -> int:
        return sum(int(codes[singles.get(name, 0)]) for name in names)

    sought = [total(rule["if"]) + 3 * total(rule["then"]) for rule in wanted if "if" in rule]
    return RuleTable(rules[np.isin(sums[rules.left] + 3 * sums[rules.right], sought)], table.hidden)


def _keyed(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    for row in rows:
        key = orjson.dumps({name: row[name] for name in ("rule", "if", "then") if name in row})
        if len(key) <= MOST_RULE_BYTES:
            yield key.decode(), row


def _changes(announced: dict[str, float], now: dict[str, Row]) -> Iterator[tuple[str, str, Row]]:
    """Also brings `announced` up to date."""
    for key in sorted(announced.keys() - now.keys()):
        del announced[key]
        yield key, "faded", orjson.loads(key)
    for key, row in now.items():
        strength = row["weight" if "weight" in row else "confidence"]
        if key not in announced or abs(strength - announced[key]) >= SHIFT:
            yield key, "shifted" if key in announced else "emerged", row
            announced[key] = strength
