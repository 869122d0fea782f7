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


@dataclass(frozen=True, kw_only=True)
class GraphSettings:
    budget: float | None = None
    """For triples: a multiple of the usual work spent on finding rules and fitting weights. Default: 1."""
    seed: int | None = None
    """For triples: the seed of the sampling. Default: 0."""
    threads: int | None = None
    """For triples: the threads that count and search, which do not affect the results. Default: 0, one a core."""
    lemmas: Literal["on", "off"] | None = None
    """For triples: join free-text predicates such as 'is located in' and 'was located in'. Default: on."""
    join: list[str] | None = None
    """For triples: take one predicate for another, as in 'purchase=buy'. Repeat it for several; 'none' removes all."""
    room: Literal["on", "off"] | None = None
    """For triples: weigh a fact by how many of its kind its two entities already have. Default: on."""
