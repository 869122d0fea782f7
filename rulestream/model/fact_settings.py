"""The settings of a facts model."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class FactSettings:
    weights: str | None = None
    """For facts: fitted, confidence, wup-avg, wup-max, wup-max-rel or a constant. Default: fitted."""
    depth: int | None = None
    """For facts: the rounds of rules that may lead to a fact. Default: 0, which lets the fit choose."""
    each_grounding: bool | None = None
    """For facts: a rule counts for each way that its body holds, as in ProbLog, and not once for a head."""
    heads: Literal["all", "rarer"] | None = None
    """For facts: 'rarer' keeps only rules whose head is stated less often than each body relation. Default: all."""
    top_per_head: int | None = None
    """For facts: keep only the best supported so many rules for each head. Default: 0, which keeps all."""
    conjunctions: int | None = None
    """For facts: the most conjunctions that beam search seeks for each head; 0 turns it off. Default: 15."""
    labels: str | None = None
    """For facts: a file with words for opaque predicates, as in P27,country of citizenship; 'none' removes it."""
