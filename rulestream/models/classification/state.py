"""What a model with a target stores beside its baskets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from rulestream.models.classification.classifier import Classifier
from rulestream.storage.store import Store


@dataclass(frozen=True, kw_only=True)
class ClassState:
    cards: dict[str, Any] | None = None
    other: str | None = None
    seen: dict[str, list[str]] = field(default_factory=dict)
    """The classifier, as JSON."""
    numeric: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    """The types of the columns that it was fitted to."""
    held_out: dict[str, float] | None = None
    by_class: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """The figures of which `held_out` is the mean."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The columns that were not tested, each with the reason."""
    leaks: list[str] = field(default_factory=list)
    """The columns that give the class away."""
    codes: list[str] = field(default_factory=list)
    """The columns of numbers that may be codes."""
    curves: dict[str, Any] | None = None
    stray_labels: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why the last fit gave no rules."""
    serial: int | None = None
    """The serial number of the first record that the fit has not seen."""
    refit_from: int = 0
    """Rules that were saved without their records stand until the model has learned as many."""
    tuned: dict[str, Any] | None = None
    """The parameters of the search."""
    tuning: dict[str, Any] | None = None
    grid: list[dict[str, float]] | None = None
    last_tuned: dict[str, float] | None = None

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls(**store.get("classes") or {})

    def save(self, store: Store) -> None:
        store.set("classes", vars(self))

    @property
    def classifier(self) -> Classifier:
        return Classifier.from_json(self.cards or {}, self.other, self.seen)

    @property
    def tuning_fields(self) -> dict[str, Any]:
        return {"tuned": self.tuned, "tuning": self.tuning, "grid": self.grid, "last_tuned": self.last_tuned}

    @property
    def rule_count(self) -> int:
        return sum(len(card["rules"]) for card in (self.cards or {}).values())

    @property
    def why_no_rules(self) -> str:
        return self.problem or "they have yet to be fitted"
