"""Documents in which some of the unstated facts are known to be true or false."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulestream.inference.documents.cases import Cases, leave_one_out
from rulestream.inference.network import Network, ground
from rulestream.inference.program import Program
from rulestream.inference.scores import average_precision
from rulestream.rules.arrays import Bools, Floats
from rulestream.rules.relational.facts import Graph
from rulestream.rules.relational.matching import FIT_GROUNDINGS

_MOST_COMPLETED, _COMPLETED_SHARE = 500, 0.2
"""How many reviewed versions give cases of their own, and what each of those cases counts for."""
_MOST_TRUE_PER_FALSE = 10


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

    @property
    def can_teach(self) -> bool:
        """Whether any document has a review or a false verdict. True verdicts alone say nothing of a weight."""
        denied = self.false.document[self.false.subject]
        documents = self.stated.document[self.stated.subject]
        return bool(self.complete[documents].any() or np.isin(denied, documents).any())

    def cases(self, program: Program) -> Cases:
        network = ground(program, self.stated, most=FIT_GROUNDINGS)
        judged, true = self._labels(network)
        # Someone who reports only what is true has not said how much was false.
        by_verdict = judged & ~self.complete[network.facts.document[network.facts.subject]]
        confirmed, denied = by_verdict & true, by_verdict & ~true
        share = np.where(confirmed, min(1, _MOST_TRUE_PER_FALSE * denied.sum() / max(confirmed.sum(), 1)), judged)
        return Cases.of(program, network, share, true)

    def completed_cases(self, program: Program) -> Cases:
        """The reviewed versions show the rules many more bodies, but not those that they will meet, so count less."""
        some = self.complete & (np.cumsum(self.complete) <= _MOST_COMPLETED)
        network = leave_one_out(program, self.true.within(some))
        was_unstated = network.untruncated & ~network.facts.among(self.stated.renumbered_for(network.facts.schema))
        return Cases.of(program, network, np.where(was_unstated, _COMPLETED_SHARE, 0.0), network.first_round == 0)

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
        true, false = (facts.among(known.renumbered_for(facts.schema)) for known in (self.true, self.false))
        judged = true | false | self.complete[facts.document[facts.subject]]
        return judged & (network.first_round > 0) & network.untruncated, true & ~false
