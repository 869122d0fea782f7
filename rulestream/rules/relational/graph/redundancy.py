"""How much a rule with constants adds to the others for the same head and constant.

Born in Dublin and born in Ireland both predict speaking English, but for the same people. A ridge regression of the
head on all its bodies shares the evidence among them, as EASE (Steck, 2019) does for recommendations.
"""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.jit import kernel
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.workers import SearchBudget
from rulestream.rules.relational.keys import run_starts
from rulestream.rules.relational.rules import HornRules

RIDGE = 50.0
SWEEPS, DAMPING = 4, 0.5
"""Of coordinate descent. Stopping so early regularises too, and scored higher on the validation splits."""
_CIRCULAR_SHARE = 0.3
"""That of a rule such as p(X, a) :- p(X, Z), which is left out of the regression since its head implies its body."""
_PARTS = 16


class ConstantRules(NamedTuple):
    rules: HornRules
    share: Floats
    """Each rule's coefficient among the others, over its coefficient alone. It may be negative."""


def with_shares(graph: Adjacency, rules: HornRules, effort: SearchBudget) -> ConstantRules:
    """The rules were found in this graph, and those for one head and constant are together."""
    subject, object, end = rules.constants.T
    head = graph.groups(np.maximum(subject, object), 2 * rules.head + (subject == NONE))
    body = graph.groups(np.where(end == NONE, graph.wildcard, end), rules.steps[:, 0] ^ 1)
    degree = np.maximum(np.diff(graph.start[graph.first])[:-1], 1)
    weight = np.sqrt(degree.sum() / max(len(degree), 1) / degree)  # an entity with many facts says less by each
    starts, share = np.append(np.flatnonzero(run_starts(head)), len(head)), np.empty(len(head))
    parts = np.array_split(np.arange(len(starts) - 1), _PARTS)
    effort.map(lambda part: _regress(graph, head, body, starts[part], starts[part + 1], weight, share), parts)
    return ConstantRules(rules, share)


@kernel
def _regress(graph: Adjacency, head: Ints, body: Ints, lows: Ints, highs: Ints, weight: Floats, share: Floats) -> None:
    residual = np.zeros(graph.wildcard)
    for problem in range(len(lows)):
        own, bodies = head[lows[problem]], body[lows[problem] : highs[problem]]
        members = graph.target[graph.start[own] : graph.start[own + 1]]
        for member in members:
            residual[member] = 1
        size, alone, coefficient = np.full(len(bodies), RIDGE), np.zeros(len(bodies)), np.zeros(len(bodies))
        for rule, group in enumerate(bodies):
            for entity in graph.target[graph.start[group] : graph.start[group + 1]]:
                size[rule] += weight[entity]
                alone[rule] += weight[entity] * residual[entity]
            alone[rule] /= size[rule]
        for _ in range(SWEEPS):
            for rule, group in enumerate(bodies):
                if graph.owner[group] == graph.wildcard and graph.step[group] == graph.step[own]:
                    coefficient[rule] = _CIRCULAR_SHARE * alone[rule]
                    continue
                entities, slope = graph.target[graph.start[group] : graph.start[group + 1]], -RIDGE * coefficient[rule]
                for entity in entities:
                    slope += weight[entity] * residual[entity]
                change = DAMPING * slope / size[rule]
                coefficient[rule] += change
                for entity in entities:
                    residual[entity] -= change
        for rule, group in enumerate(bodies):
            share[lows[problem] + rule] = coefficient[rule] / alone[rule]
            for entity in graph.target[graph.start[group] : graph.start[group + 1]]:
                residual[entity] = 0
        for member in members:
            residual[member] = 0
