"""Priors for what multiplies a rule's weight. The constants were chosen on the benchmark graphs' validation splits.

Each path has a multiplier of its own. A rule with constants holds too seldom for that, so it shares one with the rules
of its signature: its two predicates, its shape, and its rough confidence, count and redundancy. A family of rules
shares an effect, and the number beside it is the precision of that effect's normal prior.
"""

from dataclasses import replace

import numpy as np

from rulestream.inference.documents.noisy_or import Prior
from rulestream.ontology.similarity import Lexicon
from rulestream.rules.arrays import Ints
from rulestream.rules.relational.facts import NONE, Schema
from rulestream.rules.relational.graph.constants import untyped_rules
from rulestream.rules.relational.graph.edges import STEP_BITS
from rulestream.rules.relational.graph.redundancy import ConstantRules
from rulestream.rules.relational.graph.search import ScoredPaths

TYPICAL_SIMILARITY, WORDNET_PULL = 0.6, 0.5
_SIZES = (1 << STEP_BITS, 1 << STEP_BITS, 3, 32, 7, 10)
_TYPICAL_LOG_MERITS = -3, -3, -5  # of a path's precision, confidence and value
_FEATURE_PRECISION = 2
_CONSTANT_RULE_CENTRE, _PER_RARITY, _TYPICAL_RARITY = -2, -0.17, 6  # rarity is -2 log2(confidence)
_SHARE_BOUNDS = (
    0.8,
    0.5,
    0.3,
    0.2,
    0.125,
    0.08,
    0.05,
    0,
    -0.1,
)  # redundancy is how many of these a rule's share is under
_PER_REDUNDANCY, _TYPICAL_REDUNDANCY = -0.3, 4


def signatures(constants: ConstantRules) -> Ints:
    rules, redundancy = constants.rules, np.digitize(constants.share, _SHARE_BOUNDS)
    subject, object, end = rules.constants.T
    shape = np.select([end == NONE, end == np.maximum(subject, object)], [1, 2])
    rarity, support = -2 * np.log2(rules.weight), np.log2(np.maximum(rules.count - 1, 1))
    columns = 2 * rules.head + (subject != NONE), rules.steps[:, 0], shape, rarity.astype(int), support.astype(int)
    return np.ravel_multi_index((*columns, redundancy), _SIZES, mode="clip")


def of_paths(paths: ScoredPaths) -> Prior:
    """The prior for the logarithm of what multiplies a path's precision."""
    rules, alike = paths.rules, np.nan_to_num(paths.rules.wordnet - TYPICAL_SIMILARITY)
    head, length, own = rules.head, rules.length, np.arange(len(rules))
    merits = (np.log([paths.precision, rules.weight, paths.value + 1e-4]).T - _TYPICAL_LOG_MERITS) / 2
    best = np.zeros(len(rules.schema.predicates))
    np.maximum.at(best, head, paths.precision)
    behind = np.log(paths.precision / best[head])
    families: list[tuple[list[Ints], float]] = [
        ([length], 0.6),
        ([head, length], 2),
        ([head, rules.steps[:, 0]], 4),
        ([head, rules.steps[own, length - 1]], 4),
        ([own], 1),
    ]
    features = np.column_stack([merits, behind, alike])
    return Prior.of(WORDNET_PULL * alike + behind, features, _FEATURE_PRECISION, families)


def of_signatures(signatures: Ints, schema: Schema, lexicon: Lexicon) -> Prior:
    """The prior for the logarithm of what multiplies a smoothed confidence."""
    toward, step, shape, rarity, support, redundancy = np.unravel_index(signatures, _SIZES)
    examples = untyped_rules(replace(schema, entities=()), toward // 2, step[:, None], support, support)
    alike = np.nan_to_num(lexicon.similarity(examples, "wup-avg") - TYPICAL_SIMILARITY)
    families: list[tuple[list[Ints], float]] = [
        ([shape], 0.6),
        ([redundancy], 0.6),
        ([redundancy, support], 3),
        ([toward, redundancy // 3], 4),
        ([shape, rarity, support], 4),
        ([toward, shape], 2),
        ([toward, rarity // 2], 4),
        ([toward, support], 6),
        ([toward, step, shape], 2),
    ]
    centre = WORDNET_PULL * alike + _CONSTANT_RULE_CENTRE + _PER_RARITY * rarity
    centre += _PER_REDUNDANCY * (redundancy - _TYPICAL_REDUNDANCY)
    return Prior.of(centre, np.column_stack([(rarity - _TYPICAL_RARITY) / 4, alike]), _FEATURE_PRECISION, families)
