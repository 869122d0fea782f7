"""What an association model stores beside its baskets: its progress, and the counts that readers derive rules from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from rulestream.rules.association.bundles import Bundles
from rulestream.rules.association.itemsets import Itemsets
from rulestream.rules.association.recommending import WeightedRules
from rulestream.storage.store import Store
from rulestream.stream.values.ranges import Cuts
from rulestream.stream.values.times import NO_TIME

MOST_LINKED = 500_000
"""Up to this many itemsets, their lattice is published too, which spares readers the loading of numba."""


class Publication(NamedTuple):
    itemsets: dict[str, Any]
    bundles: dict[str, Any]
    status: dict[str, Any]

    def save(self, store: Store) -> dict[str, Any]:
        """Returns the fields for `status`."""
        store.publish("itemsets", self.itemsets)
        store.publish("bundles", self.bundles)
        return self.status


@dataclass(frozen=True)
class Progress:
    """What it takes, beside the stored baskets, to resume exactly."""

    first_serial: int = 0
    next_serial: int = 0
    cutoff: int = NO_TIME
    held_from: int = NO_TIME
    clock: dict[str, Any] | None = None
    late: int = 0
    cuts: dict[str, Cuts] = field(default_factory=dict)
    checked: int = 0
    check_due: int | None = None

    @classmethod
    def stored(cls, store: Store) -> Self:
        fields = store.get("progress", {})
        if fields.pop("unfitted", None) is not None:  # format 1, whose cut points stand until a check
            fields |= {"held_from": fields["cutoff"], "checked": fields["next_serial"]}
        return cls(**fields)


class Fit(NamedTuple):
    """The weighted rules behind recommendations, and the window's next serial and its size when they were fitted."""

    rules: WeightedRules
    serial: int = 0
    size: int = 0

    @classmethod
    def stored(cls, store: Store) -> "Fit | None":
        """A model of format 1 has none until it next learns."""
        if (arrays := store.published("weights")) is None:
            return None
        moment = arrays.pop("moment")
        return cls(WeightedRules(**arrays), *moment)

    def publish(self, store: Store) -> None:
        store.publish("weights", self.rules.to_arrays() | {"moment": [self.serial, self.size]})

    def behind(self, serial: int, size: int) -> int:
        """How many baskets have come, grown or, beyond those, gone since."""
        return serial - self.serial + max(self.size - size, 0)


def publication(itemsets: Itemsets, cuts: dict[str, Cuts]) -> Publication:
    status = {
        "window_records": itemsets.records,
        "min_count": itemsets.min_count,
        "limited": itemsets.limited,
        "giant_baskets": itemsets.giants,
        "items": len(itemsets.singles),
        "itemsets": len(itemsets),
        "cuts": {column: points for column, points in cuts.items() if points},
    }
    arrays = itemsets.to_arrays(with_lattice=len(itemsets) <= MOST_LINKED)
    return Publication(arrays, Bundles.of(itemsets).to_arrays(), status)


def bundles(store: Store) -> Bundles | None:
    """A model of format 1 has none."""
    published = store.published("bundles")
    return None if published is None else Bundles.from_arrays(published)


def itemsets(store: Store) -> Itemsets:
    published = store.published("itemsets")
    assert published is not None, "a writer publishes in the transaction that creates the model"
    return Itemsets.from_arrays(published)
