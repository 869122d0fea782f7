"""The probability of each fact in a network: by formula where it can be, exactly where that is cheap, else sampled."""

from contextlib import suppress

import numpy as np

from rulestream.inference.bdd import DiagramTooLargeError, exact_probability
from rulestream.inference.network import Network
from rulestream.inference.reduction import ReducedNetwork
from rulestream.inference.sampling import ERROR_BOUND, sampled_probabilities
from rulestream.rules.arrays import Bools, Ints

MAX_EXACT_GROUNDINGS = 200
MAX_EXACT_GROUNDINGS_ONE_ROUND = 50_000
"""After one round a fact rests on its own groundings; after more, on much of its document's."""


class Marginals:
    """A fact's answer depends on its own document alone, whatever else is in the batch and whatever was asked."""

    def __init__(self, network: Network) -> None:
        self._reduced = reduced = ReducedNetwork.of(network)
        self.probability = sampled_probabilities(reduced) if len(reduced.head) else reduced.base_probability
        self.uncertain_groundings = reduced.groundings.sizes
        unpruned, sampled = ~network.pruned[network.facts.subject], self.uncertain_groundings > 0
        self.exact: Bools = (unpruned & ~sampled) | (reduced.base_probability == 1)
        in_document = np.bincount(reduced.document, self.uncertain_groundings)[reduced.document]
        limit = MAX_EXACT_GROUNDINGS_ONE_ROUND if network.depth == 1 else MAX_EXACT_GROUNDINGS
        self._worth_trying = unpruned & sampled & (in_document <= limit)

    def make_exact(self, facts: Ints, floor: float = 0.0) -> None:
        """Replace estimates with exact values, for those of the facts that may reach `floor` and are small enough."""
        may_reach_floor = self.probability[facts] >= floor - ERROR_BOUND * np.sqrt(floor)
        for fact in facts[self._worth_trying[facts] & may_reach_floor]:
            self._worth_trying[fact] = False
            with suppress(DiagramTooLargeError):
                self.probability[fact] = exact_probability(self._reduced, int(fact))
                self.exact[fact] = True
