"""Counting any rules on a graph, by applying them."""

from dataclasses import replace

import numpy as np

from rulestream.rules.arrays import Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency, edges_of
from rulestream.rules.relational.graph.rule_index import RuleIndex, apply_rules, prediction_buffer
from rulestream.rules.relational.graph.traversal import CUTS, Traversal
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.rules import HornRules

MOST_QUESTIONS = 50_000
"""Past so many pairs of a subject and a head, the counts are estimated from a sample of the subjects."""


def counted_on(graph: Adjacency, type: Ints, rules: HornRules) -> HornRules:
    """The rules, numbered for the graph, with their counts. A type inside a path makes them estimates."""
    index = RuleIndex.of(graph, replace(rules, weight=np.ones(len(rules))))
    heads, traversal, predictions = np.unique(rules.head).tolist(), Traversal.of(graph), prediction_buffer()
    subjects = np.random.default_rng(0).permutation(len(type))[: max(MOST_QUESTIONS // len(heads), 1)].tolist()
    first_type, last_type = rules.types[:, 0], rules.types[np.arange(len(rules)), rules.length]
    has_inner_type = (rules.types != NONE).sum(axis=1) > (first_type != NONE).astype(int) + (last_type != NONE)
    count, body_count = np.zeros((2, len(rules)))
    sampled = has_inner_type | (len(subjects) < len(type))
    for head in heads:
        for subject in subjects:
            if size := apply_rules(graph, index, traversal, subject, 2 * head, predictions):
                rule, end = predictions[distinct(*predictions[:size].T)[0]].T
                fits = np.isin(first_type[rule], (NONE, type[subject]))
                fits &= (last_type[rule] == NONE) | (last_type[rule] == type[end])
                stated = graph.target[slice(*edges_of(graph, subject, 2 * head))]
                np.add.at(body_count, rule[fits], 1)
                np.add.at(count, rule[fits], np.isin(end[fits], stated))
                sampled[rule] |= traversal.counters[CUTS] > 0
    scaled = np.rint(np.array([count, body_count]) * len(type) / len(subjects)).astype(np.int64)
    return replace(rules, count=scaled[0], body_count=scaled[1], sampled=sampled)
