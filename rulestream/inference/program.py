"""Weighted rules, with the choices that turn them into probabilities."""

from dataclasses import dataclass, field
from functools import cached_property

from rulestream.errors import UsageError
from rulestream.inference.scores import Bin
from rulestream.rules.relational.matching import Matcher
from rulestream.rules.relational.rules import Cardinality, HornRules

MAX_DEPTH = 100


@dataclass(frozen=True)
class Program:
    rules: HornRules
    depth: int = 1
    """The most rounds of rules between stated facts and an inferred one."""
    each_grounding: bool = False
    """Whether a rule gets a chance at a head for each way that its body holds, or one chance in all."""
    meaning: str = ""
    """What its probabilities mean, in a sentence."""
    calibration: tuple[Bin, ...] = ()
    """How they fared on evidence that the weights were not fitted to."""
    cardinality: Cardinality = field(default_factory=dict)
    """In one graph: how the facts that an entity already has bear on its having more."""

    def __post_init__(self) -> None:
        check_depth(self.depth)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.rules[self.rules.weight > 0])


def check_depth(depth: int) -> None:
    if not 1 <= depth <= MAX_DEPTH:
        raise UsageError(f"`depth` is from 1 to {MAX_DEPTH}, not {depth}")
