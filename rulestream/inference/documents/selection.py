"""Which documents would teach the fit the most if they were reviewed."""

import numpy as np

from rulestream.inference.network import Network
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.keys import distinct

_GROWTH, _MOST_VARIANCE = 5.0, 0.25
"""How fast a family's variance in a document grows with its facts, up to that of one fact of probability 0.5."""


def _variances(network: Network) -> tuple[Ints, Ints, Floats]:
    """A document, a family of rules (a head and a path), and the variance of the facts that it gives there.

    It soon levels off, since the facts of one document stand or fall together: breadth teaches more than depth.
    """
    rules, facts = network.rules, network.facts
    _, family = distinct(rules.head, *rules.steps.T)
    head, rule = network.head[network.first_of_choice], network.rule[network.first_of_choice]
    probability, weight = network.approximate(), rules.weight[rule]
    share = weight / np.bincount(head, weight)[head]
    variance = share * (probability * (1 - probability) * (network.first_round > 0))[head]
    document = facts.document[facts.subject[head]]
    example, group = distinct(document, family[rule])
    return document[example], family[rule][example], np.minimum(_GROWTH * np.bincount(group, variance), _MOST_VARIANCE)


def most_informative(wanted: Network, reviewed: Network, count: int) -> list[tuple[int, float]]:
    """Greedily, the documents that most reduce the variance of all inferred facts, each with its gain.

    The variance of a family counts as often as the family is used, and falls with each review that holds it.
    """
    document, family, variance = _variances(wanted)
    families, information = len(wanted.rules), np.sqrt(variance)
    use = np.bincount(family, variance, families)
    _, known_family, known_variance = _variances(reviewed)
    precision = 1.0 + np.bincount(known_family, np.sqrt(known_variance), families)
    picked: list[tuple[int, float]] = []
    while len(picked) < count and information.any():
        gain = np.bincount(document, use[family] * (1 / precision[family] - 1 / (precision[family] + information)))
        best = int(gain.argmax())
        picked.append((best, gain.item(best)))
        precision[family[document == best]] += information[document == best]
        information[document == best] = 0
    return picked
