"""A network with the certain part summed out. Rules whose bodies are certain are independent, so they merge."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rulestream.inference.network import Network, noisy_or
from rulestream.rules.arrays import Floats, Index, Ints


@dataclass(frozen=True)
class ReducedNetwork:
    depth: int
    # One for each fact:
    document: Ints
    stated: Floats
    direct: Floats
    """The chance that a rule with a certain body gives it."""
    # One for each grounding that rests on an uncertain fact:
    head: Ints
    body: Ints
    choice: Ints
    weight: Floats

    @classmethod
    def of(cls, network: Network) -> Self:
        facts, weight = network.facts, network.weight[network.choice]
        sure = np.zeros(len(network.first_of_choice), bool)
        has_certain_body = np.append(facts.confidence == 1, True)[network.body].all(axis=0)
        sure[network.choice[has_certain_body]] = True
        certain = network.first_of_choice[sure]
        direct = noisy_or(network.head[certain], weight[certain], len(facts))
        rest = np.flatnonzero(~sure[network.choice])
        groundings = network.head[rest], network.body[:, rest], network.choice[rest], weight[rest]
        return cls(network.depth, facts.document[facts.subject], facts.confidence, direct, *groundings)

    @property
    def base_probability(self) -> Floats:
        """Each fact's probability without the groundings that rest on uncertain facts."""
        return self.stated + (1 - self.stated) * self.direct

    @cached_property
    def groundings(self) -> Index:
        return Index(self.head, len(self.stated))
