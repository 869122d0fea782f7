from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.models.settings import tuning_period
from rulestream.rules.classification.objective import Objective

RULES, RULES_PER_CLASS, MOST_RULES = 30, 10, 200


@dataclass(frozen=True, kw_only=True)
class ClassSettings:
    """Class rules"""

    method: Literal["beam", "rare"] = "beam"
    """Beam search, or the patterns that find most of a rare class."""
    max_rules: int | None = None
    """The most rules. Default: 30, or 10 for each class if that is more."""
    max_length: int | None = None
    """The most conditions in a rule. Default: 4, or the tuned length if that is more."""
    use: list[str] | None = None
    """A column to test even if it looks like an identifier. Repeat it for several; 'none' forgets them."""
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
        if not (self.max_rules is None or 1 <= self.max_rules <= MOST_RULES) or not 0 < self.min_local_support <= 1:
            raise UsageError(f"`max_rules` is from 1 to {MOST_RULES}, and `min_local_support` a share above 0")
        if (self.max_length or 0) < 0:
            raise UsageError("`max_length` is a number of conditions, from 1")
        Objective(self.beta, self.min_recall)
        tuning_period(self.tune_every)

    def most_rules(self, classes: int) -> int:
        return self.max_rules or min(max(RULES, RULES_PER_CLASS * classes), MOST_RULES)

    @property
    def objective(self) -> Objective:
        return Objective(self.beta, self.min_recall)
