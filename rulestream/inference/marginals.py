"""The probability of each fact in a network: by formula where it can be, exactly where that is cheap, else sampled."""

from contextlib import suppress

import numpy as np

from rulestream.inference.bdd import TooLargeError, exact_probability
from rulestream.inference.doubts import Doubts
from rulestream.inference.network import Network
from rulestream.inference.worlds import MARGIN, sampled_probabilities
from rulestream.rules.arrays import Bools, Ints

SMALL_NETWORK = 200
SMALL_FIRST_ROUND = 50_000


class Marginals:
    """A fact's answer depends on its own document alone, whatever else is in the batch and whatever was asked."""

    def __init__(self, network: Network) -> None:
        self._doubts = doubts = Doubts.of(network)
        self.probability = sampled_probabilities(doubts) if len(doubts.head) else doubts.alone
        whole = ~network.cut[network.facts.subject]
        self.doubtful = doubts.groundings.sizes
        """For each fact, its groundings that rest on uncertain ones."""
        doubtful = self.doubtful > 0
        self.exact: Bools = (whole & ~doubtful) | (doubts.alone == 1)
        # After one round a fact rests on its own groundings; after more, on much of its document's.
        groundings = np.bincount(doubts.document, doubts.groundings.sizes)[doubts.document]
        self._unsettled = (
            whole & doubtful & (groundings <= (SMALL_FIRST_ROUND if network.depth == 1 else SMALL_NETWORK))
        )

    def settle(self, facts: Ints, floor: float = 0.0) -> None:
        """Replace estimates with exact values, for those of the facts that may reach `floor` and are small enough."""
        for fact in facts[self._unsettled[facts] & (self.probability[facts] >= floor - MARGIN * np.sqrt(floor))]:
            self._unsettled[fact] = False
            with suppress(TooLargeError):
                self.probability[fact] = exact_probability(self._doubts, int(fact))
                self.exact[fact] = True
