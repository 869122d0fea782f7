"""Watching the rules that `rulestream rules` shows: how many there are, and which have changed."""

from collections.abc import Iterator
from pathlib import Path
from time import thread_time
from typing import Any

import orjson

from rulestream.learners.results import json_ready
from rulestream.model.outbox import Letter, Outbox
from rulestream.model.store import Store
from rulestream.service.answers import rules

MOST_WATCHED = 10_000
SHIFT = 0.05
"""A rule is announced again once its weight, or else its confidence, has moved this far."""
LEAST_REST_SECONDS = 2
SHARE = 0.05
"""The most of a core that watching takes."""


class RuleWatch:
    def __init__(self, model: Path, announces: bool) -> None:
        self._model, self._announces = model, announces
        self._status: Any = None
        self.count: int | None = None

    def look(self) -> float:
        """Returns how long to rest."""
        started = thread_time()
        with Store(self._model) as store:
            if (status := store.get("status")) == self._status:
                return LEAST_REST_SECONDS
            fitted = status.get("rules", True)
            self.count, rows = rules(store, MOST_WATCHED if self._announces else 1) if fitted else (0, [])
        if self._announces:
            self._announce({_key(row): row for row in rows}, status["records"])
        self._status = status
        return max(LEAST_REST_SECONDS, (thread_time() - started) / SHARE)

    def _announce(self, now: dict[str, dict[str, Any]], records: int) -> None:
        """What was announced is committed with the announcements, so that after a crash no rule fades unsaid."""
        with Store(self._model, write=True) as store:
            announced = store.get("announced", {})
            letters = [
                Letter(key.encode(), orjson.dumps({"change": change, **json_ready(row), "records": records}))
                for key, change, row in _changes(announced, now)
            ]
            if letters:
                with store.transaction():
                    Outbox(store).put("changes", letters)
                    store.set("announced", announced)


def _changes(announced: dict[str, float], now: dict[str, dict[str, Any]]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Also brings `announced` up to date."""
    for key in sorted(announced.keys() - now.keys()):
        del announced[key]
        yield key, "faded", orjson.loads(key)
    for key, row in now.items():
        strength = row.get("weight", row["confidence"])
        if key not in announced or abs(strength - announced[key]) >= SHIFT:
            yield key, "shifted" if key in announced else "emerged", row
            announced[key] = strength


def _key(row: dict[str, Any]) -> str:
    return orjson.dumps({name: row[name] for name in ("rule", "if", "then") if name in row}).decode()
