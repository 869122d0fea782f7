"""Rules that share an adjustment of their weights, and what is believed of it before the evidence.

A path is a kind of its own. A rule with constants holds too seldom for that, and is another rule once facts are
hidden, so its kind is its two predicates, its shape, and its rough confidence and count.
"""

from dataclasses import replace

import numpy as np

from rulestream.inference.documents.noisy_or import Prior
from rulestream.inference.documents.priors import TYPICAL_SIMILARITY, WORDNET_PULL
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.facts import NONE, Schema
from rulestream.rules.relational.graph.anchors import plain_rules
from rulestream.rules.relational.graph.edges import STEP_BITS
from rulestream.rules.relational.graph.search import Paths
from rulestream.rules.relational.rules import HornRules

_SIZES = (1 << STEP_BITS, 1 << STEP_BITS, 3, 32, 7)


def kinds_of(anchored: HornRules) -> Ints:
    subject, object, end = anchored.constants.T
    shape = np.select([end == NONE, end == np.maximum(subject, object)], [1, 2])
    doubt, support = -2 * np.log2(anchored.weight), np.log2(np.maximum(anchored.count - 1, 1))
    columns = 2 * anchored.head + (subject != NONE), anchored.steps[:, 0], shape, doubt.astype(int), support.astype(int)
    return np.ravel_multi_index(columns, _SIZES, mode="clip")


def of_paths(paths: Paths) -> Prior:
    """For the logarithm of what multiplies a path's precision."""
    rules, alike = paths.rules, np.nan_to_num(paths.rules.wordnet - TYPICAL_SIMILARITY)
    head, length, own = rules.head, rules.length, np.arange(len(rules))
    merits = np.log([paths.precision, rules.weight, paths.value + 1e-4]).T / 2 + [1.5, 1.5, 2.5]
    surest = np.zeros(len(rules.schema.predicates))
    np.maximum.at(surest, head, paths.precision)
    behind = np.log(paths.precision / surest[head])
    families: list[tuple[list[Ints], float]] = [
        ([length], 0.6),
        ([head, length], 2),
        ([head, rules.steps[:, 0]], 4),
        ([head, rules.steps[own, length - 1]], 4),
        ([own], 1),
    ]
    return Prior.of(WORDNET_PULL * alike + behind, np.column_stack([merits, behind, alike]), 2, families)


def of_anchored(kinds: Ints, schema: Schema, lexicon: Lexicon) -> Prior:
    """For the logarithm of what multiplies a smoothed confidence."""
    toward, step, shape, doubt, support = np.unravel_index(kinds, _SIZES)
    examples = plain_rules(replace(schema, entities=()), toward // 2, step[:, None], support, support)
    alike = np.nan_to_num(lexicon.similarity(examples, "wup-avg") - TYPICAL_SIMILARITY)
    families: list[tuple[list[Ints], float]] = [
        ([shape], 0.6),
        ([shape, doubt, support], 4),
        ([toward, shape], 2),
        ([toward, doubt // 2], 4),
        ([toward, support], 6),
        ([toward, step, shape], 2),
    ]
    return Prior.of(WORDNET_PULL * alike - 2 - 0.17 * doubt, np.column_stack([(doubt - 6) / 4, alike]), 2, families)
