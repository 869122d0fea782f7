from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.models.settings import tuning_period
from rulestream.rules.classification.objective import Objective


@dataclass(frozen=True, kw_only=True)
class ClassSettings:
    """Class rules"""

    method: Literal["beam", "rare"] = "beam"
    """Beam search, or the patterns that find most of a rare class."""
    max_rules: int = 30
    """The most rules."""
    beta: float = 1.0
    """Aim for F-beta; above 1 favours recall."""
    min_recall: float | None = None
    """Aim for precision at this recall instead."""
    min_local_support: float = 0.1
    """For the rare method: the least share of the class that a pattern holds."""
    min_risk: float = 2.0
    """For the rare method: the least relative risk."""
    tune_every: str = "10m"
    """How often the daemon tunes: a span such as 1h, so many records, or never."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where the daemon tunes."""

    def __post_init__(self) -> None:
        if not 1 <= self.max_rules <= 200 or not 0 < self.min_local_support <= 1:
            raise UsageError("`max_rules` is from 1 to 200, and `min_local_support` a share above 0")
        Objective(self.beta, self.min_recall)
        tuning_period(self.tune_every)

    @property
    def objective(self) -> Objective:
        return Objective(self.beta, self.min_recall)
