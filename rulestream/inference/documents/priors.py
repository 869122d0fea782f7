"""What is believed of a rule's weight before the evidence: from its confidence, its form and WordNet.

The constants were set on a split of the review files (docs/fact-accuracy.md). None names a predicate.
"""

import numpy as np
from scipy.special import expit, logit

from rulestream.inference.documents.noisy_or import Prior
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.roles import AS_OBJECT, AS_SUBJECT
from rulestream.rules.relational.rules import HornRules

TYPICAL_SIMILARITY = 0.6
WORDNET_PULL = 0.5
_FORM_PRECISION = 3.0
# A logistic regression of what reviewers added on a rule's confidence and on the columns of `_form`:
_IMPLICIT_CEILING, _IMPLICIT_SLOPE = 0.5, 0.75
_IMPLICIT_EFFECTS = [0.25, -1.6, -0.3, -2.0, 1.4, WORDNET_PULL]
_OVERLAP_EFFECTS = [-1.0, -1.0, 0, 0, 0, WORDNET_PULL]


def _form(rules: HornRules) -> Floats:
    """Columns for: any rule, a longer path, types, a subject's role, an object's role, and alike words."""
    role = np.where(rules.roles[:, 0] == NONE, NONE, rules.roles[:, 0] % 4)
    kinds = rules.length > 1, (rules.types != NONE).any(axis=1), role == AS_SUBJECT, role == AS_OBJECT
    return np.column_stack([np.ones(len(rules)), *kinds, np.nan_to_num(rules.wordnet - TYPICAL_SIMILARITY)])


def implicit_weight(rules: HornRules) -> Floats:
    """The chance that a head is true though unstated, where text omits what goes without saying.

    A stream cannot show that chance, so here confidence is only a hint and WordNet is never overruled.
    """
    odds = _IMPLICIT_SLOPE * logit(rules.weight) + _form(rules) @ _IMPLICIT_EFFECTS
    return np.asarray(_IMPLICIT_CEILING * expit(odds))


def of_truth(rules: HornRules) -> Prior:
    """Before a stream is seen: a rule is worth its confidence, less what overlapping rules will explain."""
    return _around(rules, logit(rules.weight) + _form(rules) @ _OVERLAP_EFFECTS, precision=2)


def of_omissions(rules: HornRules, weight: Floats, precision: float = 1.5) -> Prior:
    """Before reviews are seen: a rule is worth what the stream alone suggests."""
    return _around(rules, logit(np.clip(weight, 1e-4, 0.999)), precision)


def _around(rules: HornRules, centre: Floats, precision: float) -> Prior:
    """Rules with a head, a path or a shape in common share an effect, so a few reviews inform them all."""
    head, first, last = rules.head, *rules.steps.T
    shape = [*(_relative(step, head) for step in (first, last)), first // 2 == last // 2]
    converses = [np.where(last == NONE, side, NONE) for side in (*np.sort([head, first // 2], axis=0), first % 2)]
    families: list[tuple[list[Ints], float]] = [
        ([head], 3),
        ([first, last], 3),
        (shape, 2),
        ([head, *shape], 2),
        ([head, last], 4),
        ([head, first, last], 1),
        (converses, 1),
        ([np.arange(len(rules))], 1),
    ]
    return Prior.of(centre, _form(rules), _FORM_PRECISION, [(columns, own * precision) for columns, own in families])


def _relative(step: Ints, head: Ints) -> Ints:
    """A step without its name: its direction, and whether it is the head's predicate."""
    return np.where(step == NONE, NONE, step % 2 + 2 * (step // 2 == head))
