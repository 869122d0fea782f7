"""Documents in which some of the unstated facts are known to be true or false."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulestream.inference.documents.noisy_or import Cases
from rulestream.inference.network import Network, ground
from rulestream.inference.program import Program
from rulestream.inference.scores import average_precision
from rulestream.rules.arrays import Bools, Floats
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.matching import FIT_GROUNDINGS

_MOST_COMPLETED = 500


@dataclass(frozen=True)
class Evidence:
    """The three graphs have the same entities."""

    stated: Graph
    true: Graph
    false: Graph
    complete: Bools
    """For each document, whether all that is not in `true` is false, as after a review."""

    @classmethod
    def by_hiding(cls, graph: Graph, share: float) -> Self:
        hidden = np.random.default_rng(0).random(len(graph)) < share
        complete = np.ones(graph.document.max(initial=0) + 1, bool)
        return cls(graph.where(~hidden), graph.where(hidden), graph.where(np.zeros_like(hidden)), complete)

    def within(self, documents: Bools) -> Self:
        return replace(self, stated=self.stated.within(documents), complete=self.complete & documents)

    def cases(self, program: Program) -> Cases:
        """The reviewed versions show the rules many more bodies, but not the ones that they will meet.

        So they count for a little, and for less as reviews add up.
        """
        some = self.complete & (np.cumsum(self.complete) <= _MOST_COMPLETED)
        completed = Cases.of_statements(program, self.true.within(some), ignored=self.stated)
        network = ground(program, self.stated, most=FIT_GROUNDINGS)
        return Cases.of(network, *self._labels(network)).joined(completed, 10 / (25 + some.sum()))

    def score(self, program: Program) -> float:
        """Average precision, up to a factor that is the same for every program."""
        return average_precision(*self.outcomes(program), 1)

    def outcomes(self, program: Program) -> tuple[Floats, Bools]:
        """The probability of each inferred fact that was judged, and whether it is true."""
        network = ground(program, self.stated, most=FIT_GROUNDINGS)
        judged, true = self._labels(network)
        return network.approximate()[judged], true[judged]

    def _labels(self, network: Network) -> tuple[Bools, Bools]:
        facts = network.facts
        true, false = (facts.among(known.under(facts.schema)) for known in (self.true, self.false))
        judged = true | false | self.complete[facts.document[facts.subject]]
        return judged & (network.first_round > 0) & network.untruncated, true & ~false
