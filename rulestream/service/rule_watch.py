"""Watching the rules that `rulestream rules` shows: how many there are, and which have changed."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from time import thread_time
from typing import Any, NamedTuple

import orjson

from rulestream.models.results import ListTable, Row, Table, json_ready
from rulestream.models.settings import Settings
from rulestream.storage.announced import Announced
from rulestream.storage.outbox import Outbox, OutboxMessage
from rulestream.storage.store import Store

MOST_WATCHED = 10_000
"""A rule is first announced when it is among the best so many. From then on it is followed, whatever its rank."""
MOST_RULE_BYTES = 100_000
"""A rule whose names are longer than this is not announced."""
SHIFT = 0.05
"""A rule is announced again once its weight, or else its confidence, has moved this far."""
LEAST_WAIT_SECONDS = 2
SHARE = 0.05
"""The most of a core that watching takes."""


class Announcement(NamedTuple):
    """Messages and the record of them. They are committed together, so that after a crash no rule fades unsaid."""

    messages: list[OutboxMessage]
    announced: Announced


class ChangesTopic(NamedTuple):
    name: str
    sender: str
    """What tells a new model's messages from those of others that share the topic."""
    replay: Callable[[], Iterable[Any]]

    def standing(self, sender: str) -> set[str]:
        """The keys of the rules whose last message is from that sender, and does not say that they have faded."""
        rules = dict[bytes, str]()
        for message in self.replay():
            rules.pop(message.key, None)
            row = orjson.loads(message.value) if ("model", sender.encode()) in message.headers else None
            if row and row["change"] != "faded":
                rules[message.key] = _key(row).decode()  # a long key is sent as its digest
        return set(rules.values())


class RuleWatch:
    def __init__(self, model: Path, topic: ChangesTopic | None) -> None:
        self._model, self._topic = model, topic
        self._status: Any = None
        self.count: int | None = None
        self._announced: Announced | None = None
        self.announcements: list[Announcement] = []
        """What the ingest loop is to store, in order, and then remove."""

    def poll(self) -> float:
        """Count the rules and announce their changes. Returns the seconds to wait."""
        started = thread_time()
        with Store(self._model) as store:
            if (status := store.get("status")) == self._status:
                return LEAST_WAIT_SECONDS
            reader = Settings.stored(store).kind.reader_class(store)
            table = reader.rules() if status.get("rules", True) else ListTable()
        self.count = len(table)
        if self._topic:
            self._announce(self._topic, table, status["records"])
        self._status = status
        return max(LEAST_WAIT_SECONDS, (thread_time() - started) / SHARE)

    def _announce(self, topic: ChangesTopic, table: Table, records: int) -> None:
        with Store(self._model) as store:
            strengths, heard_by, sender = self._announced or Announced.stored(store, topic.name, topic.sender)
            is_in_step = heard_by == topic.name
            waiting = [] if is_in_step else Outbox(store).keys("changes")
        known, strengths = set(strengths), dict(strengths) if is_in_step else {}
        if not is_in_step:  # as after a restore, when the topic has heard what the lost run said
            known |= {key.decode() for key in waiting} | topic.standing(sender)
        watched = _watched(table, known)
        gone = [orjson.loads(key) for key in known - watched.keys()]
        # A rule that still holds, but whose bundle now has another row, has faded only from the view.
        under = {key: {"under": row["under"]} for key, row in _keyed(table.folded(gone) if gone else [])}
        messages = [
            OutboxMessage(
                key.encode(),
                orjson.dumps({"change": change, **json_ready(row), **under.get(key, {}), "records": records}),
                {"model": sender},
            )
            for key, change, row in _changes(strengths, known, watched)
        ]
        self._announced = Announced(strengths, topic.name, sender)
        if messages or not is_in_step:
            self.announcements.append(Announcement(messages, self._announced))


def _watched(table: Table, announced: Iterable[str]) -> dict[str, Row]:
    """The best rules and those announced before, by their keys."""
    rows = dict(_keyed(table.head(MOST_WATCHED)))
    if len(table) > MOST_WATCHED and (others := set(announced) - rows.keys()):
        rest = table.narrowed_to(list(map(orjson.loads, others))).head(None)
        rows |= {key: row for key, row in _keyed(rest) if key in others}
    return rows


def _key(row: Row) -> bytes:
    return orjson.dumps({name: row[name] for name in ("rule", "if", "then") if name in row})


def _keyed(rows: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    for row in rows:
        if len(key := _key(row)) <= MOST_RULE_BYTES:
            yield key.decode(), row


def _changes(announced: dict[str, float], known: set[str], now: dict[str, Row]) -> Iterator[tuple[str, str, Row]]:
    """`known` has the rules that the topic may take to hold. This also brings `announced` up to date."""
    for key in sorted(known - now.keys()):
        announced.pop(key, None)
        yield key, "faded", orjson.loads(key)
    for key, row in now.items():
        strength = row["weight" if "weight" in row else "confidence"]
        if key not in announced or abs(strength - announced[key]) >= SHIFT:
            yield key, "shifted" if key in announced else "emerged", row
            announced[key] = strength
