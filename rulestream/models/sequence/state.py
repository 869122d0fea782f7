"""What a sequences model stores beside its records: its progress, and the results that readers answer from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rulestream.models.results import Row
from rulestream.models.sequence.predictions import Predictor
from rulestream.rules.sequential.patterns import Patterns
from rulestream.storage.store import Store

if TYPE_CHECKING:
    from rulestream.models.sequence.window import SequenceWindow

LAST_ALERTS = "CREATE TABLE IF NOT EXISTS last_alerts (key TEXT PRIMARY KEY, time INTEGER) WITHOUT ROWID"


@dataclass(frozen=True)
class Checkpoint:
    """The window when it was last compacted. The stored records before `serial` are exactly those that it held."""

    serial: int = 0
    clock: dict[str, Any] | None = None
    late: int = 0
    cuts: int = 0

    @classmethod
    def of(cls, window: "SequenceWindow", serial: int) -> Self:
        return cls(serial, window.clock.state(), window.late, window.cuts)

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls(**store.get("progress", {}))

    def save(self, store: Store) -> None:
        store.set("progress", vars(self))


class Results(NamedTuple):
    patterns: Patterns
    predictor: Predictor
    alert_rules: list[Row] | None
    sequences: int

    def save(self, store: Store) -> dict[str, Any]:
        """Returns the fields for `status`."""
        patterns = self.patterns
        store.publish("patterns", patterns.to_arrays())
        store.publish("next events", self.predictor.to_arrays())
        store.set("alert rules", self.alert_rules)
        return {
            "window_records": self.sequences,
            "min_count": patterns.min_count,
            "limited": patterns.limited,
            "items": len(patterns.singles),
            "patterns": len(patterns),
            **({} if self.alert_rules is None else {"alert_rules": len(self.alert_rules)}),
        }


def patterns(store: Store) -> Patterns:
    return Patterns.from_arrays(_published(store, "patterns"))


def predictor(store: Store) -> Predictor:
    return Predictor.from_arrays(_published(store, "next events"))


def _published(store: Store, name: str) -> dict[str, Any]:
    published = store.published(name)
    assert published is not None, "a writer publishes in the transaction that creates the model"
    return published
