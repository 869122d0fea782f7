"""Weighted rules, with the choices that turn them into probabilities."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from rulestream.errors import UsageError
from rulestream.inference.context import Context
from rulestream.inference.features import Effects
from rulestream.inference.scores import Bin
from rulestream.ontology.constraints import Constraints
from rulestream.rules.relational.matching import Matcher
from rulestream.rules.relational.rules import Cardinality, HornRules

MAX_DEPTH = 100


class ErrorModel(NamedTuple):
    """A stated fact is right with log-odds that are the sum of its `effects`, less the `log_odds` of an error."""

    effects: Effects
    log_odds: float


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

    context: Context = field(default_factory=Context)
    """In documents: what else bears on the weights of the learned rules."""
    imported_context: Context = field(default_factory=Context)
    errors: ErrorModel | None = None
    learned_depth: int | None = None
    """If given, the learned rules take only so many of the rounds, and the imported ones go on without pruning."""

    def __post_init__(self) -> None:
        check_depth(self.depth)

    def with_background(self, imported: Context, declared: Constraints) -> Self:
        """With the context that came with the imported rules, which ProbLog's semantics has no place for."""
        imported = Context() if self.each_grounding else imported
        return replace(self, context=self.context.declaring(declared), imported_context=imported.declaring(declared))

    def chaining(self) -> Self:
        return replace(self, depth=MAX_DEPTH, learned_depth=self.depth)

    def at_depth(self, depth: int | None) -> Self:
        """With so many rounds for all the rules, if that is given."""
        return replace(self, depth=depth, learned_depth=None) if depth else self

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.rules[self.rules.weight > 0])


def check_depth(depth: int) -> None:
    if not 1 <= depth <= MAX_DEPTH:
        raise UsageError(f"`depth` is from 1 to {MAX_DEPTH}, not {depth}")
