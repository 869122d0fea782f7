"""What makes one set of predictions better than another. Precision alone would reward tiny rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulestream.errors import UsageError
from rulestream.rules.arrays import Bools, Floats
from rulestream.rules.measures import calibration_error

CURVE_POINTS = 200


@dataclass(frozen=True)
class Objective:
    """F-beta or, given `min_recall`, the precision at that recall."""

    beta: float = 1.0
    min_recall: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.beta < 1e6 or not (self.min_recall is None or 0 < self.min_recall <= 1):
            raise UsageError("`beta` must be above 0, and `min_recall` a share above 0 and up to 1")

    def __str__(self) -> str:
        return f"precision at recall {self.min_recall:g}" if self.min_recall else f"F{self.beta:g}"

    def __call__(self, hits: Any, alarms: Any, positives: Any, negatives: Any) -> Any:
        """The score of flagging `hits` of the positives and `alarms` of the negatives."""
        if self.min_recall is None:
            return (1 + self.beta**2) * hits / np.maximum(self.beta**2 * positives + hits + alarms, 1e-9)
        # Any recall that is lacking is made up with rows drawn at random from the rest.
        drawn = np.maximum(self.min_recall * positives - hits, 0) / np.maximum(positives - hits, 1)
        hits, alarms = hits + drawn * (positives - hits), alarms + drawn * (negatives - alarms)
        return hits / np.maximum(hits + alarms, 1e-9)

    def of(self, flagged: Bools, positive: Bools, weights: Floats | float = 1) -> float:
        counts = (np.sum(rows * weights) for rows in (flagged & positive, flagged & ~positive, positive, ~positive))
        return float(self(*counts))

    def threshold(self, probabilities: Floats, positive: Bools, weights: Floats) -> float:
        """The probability from which to flag a row, from calibrated, held-out probabilities."""
        thresholds, hits, flagged = running_counts(probabilities, positive, weights)
        if self.min_recall is not None:
            return float(thresholds[np.searchsorted(hits, self.min_recall * hits[-1])])
        # A row raises F-beta when its probability is above F / (1 + beta²), which is steadier than the best cut seen.
        return float(self(hits, flagged - hits, hits[-1], flagged[-1] - hits[-1]).max() / (1 + self.beta**2))


def running_counts(probabilities: Floats, positive: Bools, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each distinct probability, the highest first, with the positives and all the rows that reach it."""
    distinct, groups = np.unique(-probabilities, return_inverse=True)
    return -distinct, np.bincount(groups, positive * weights).cumsum(), np.bincount(groups, weights).cumsum()


def precision_recall(probabilities: Floats, positive: Bools, weights: Floats) -> dict[str, list[float]]:
    """The precision and recall of flagging from each of some thresholds, spread evenly over recall."""
    thresholds, hits, flagged = running_counts(probabilities, positive, weights)
    cuts = np.unique(np.searchsorted(hits, np.linspace(0, hits[-1], CURVE_POINTS + 1)[1:]))
    return {
        "threshold": thresholds[cuts].tolist(),
        "precision": (hits[cuts] / flagged[cuts]).tolist(),
        "recall": (hits[cuts] / (hits[-1] or 1)).tolist(),
    }


def performance(flagged: Bools, positive: Bools, probabilities: Floats, weights: Floats) -> dict[str, float | None]:
    def share(part: Bools, whole: Bools) -> float | None:
        return float(weights[part & whole].sum() / weights[whole].sum()) if whole.any() else None

    return {
        "precision": share(positive, flagged),
        "recall": share(flagged, positive),
        "f1": Objective().of(flagged, positive, weights),
        "sensitivity": share(flagged, positive),
        "specificity": share(~flagged, ~positive),
        "calibration_error": calibration_error(probabilities, positive, weights / weights.mean())
        if len(positive)
        else 0.0,
    }
