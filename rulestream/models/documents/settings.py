from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.models.facts.settings import FactSettings


@dataclass(frozen=True, kw_only=True)
class DocumentSettings(FactSettings):
    """First-order rules from documents"""

    each_grounding: bool = False
    """A rule counts for each way that its body holds, as in ProbLog, and not once for a head."""
    conjunctions: int = 15
    """The most conjunctions that beam search seeks for each head; 0 turns it off."""
    tune_every: str = "never"
    """How often the daemon tunes that search."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where the daemon tunes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.conjunctions < 0:
            raise UsageError("`conjunctions` is at least 0")
