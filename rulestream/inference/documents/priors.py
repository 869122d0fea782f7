"""What is believed of a rule's weight before the evidence: from its confidence and its form."""

import numpy as np
from scipy.special import expit, logit

from rulestream.inference.documents.noisy_or import Prior
from rulestream.inference.documents.omissions import independent_counts
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.roles import AS_OBJECT, AS_SUBJECT
from rulestream.rules.relational.rules import SMOOTHING, HornRules

# A noisy-or fit of what reviewers added to the 500 review documents, from rules of the DocRED stream
# (docs/fact-accuracy.md). The effects are on the log-odds, for each form of rule. None names a predicate.
_IMPLICIT_CEILING = 0.5
_IMPLICIT_SLOPES = np.array([1.04, 0.55])
"""On the log-odds of a rule's confidence, for one step and for two."""
_IMPLICIT_EFFECTS = {
    "any": 1.6,
    "two steps": -2.8,
    "typed": -0.8,
    "subject's role": -3.0,
    "object's role": 1.4,
    "conjunction": -1.9,
    "inverse": -0.8,
    "starts with its head": 1.4,
    "ends with its head": -0.6,
    "two steps backwards": -1.5,
    "there and back": -0.8,
}
_FULL_MISSING_SHARE, _HALF_VOCABULARY = 0.25, 10
"""The missing share from which a stream is as gappy as that one, and the predicates that make it half as varied."""
_HALF_REVIEWS = 5
_FORM_PRECISION = 3.0
_STREAM_PRECISION, _REVIEW_PRECISION = 1.0, 1.5
_MAX_STREAM_CENTRE = 0.9
_REVIEW_CENTRES = 1e-4, 0.999
_FAMILY_PRECISIONS = {
    "head": 3,
    "path": 3,
    "shape": 2,
    "head and shape": 2,
    "head and last step": 4,
    "head and path": 1,
    "converses": 1,
    "rule": 1,
}
"""Of the effect that the rules of each such family share. They were chosen on a split of the review files."""


def _forms(rules: HornRules) -> dict[str, Floats]:
    """Which rules have each form."""
    first, last = rules.steps.T
    role = np.where(rules.roles[:, 0] == NONE, NONE, rules.roles[:, 0] % 4)
    is_long, backwards = last != NONE, first % 2 == 1
    return {
        "any": np.ones(len(rules)),
        "two steps": is_long,
        "typed": (rules.types != NONE).any(axis=1),
        "subject's role": role == AS_SUBJECT,
        "object's role": role == AS_OBJECT,
        "conjunction": (np.hstack([rules.links, rules.roles[:, 1:]]) != NONE).any(axis=1),
        "inverse": ~is_long & backwards,
        "starts with its head": is_long & (first == 2 * rules.head),
        "ends with its head": last == 2 * rules.head,
        "two steps backwards": is_long & backwards & (last % 2 == 1),
        "there and back": first == last ^ 1,
    }


def _confidence(rules: HornRules) -> Floats:
    count, body_count = independent_counts(rules)
    return count / (body_count + SMOOTHING)


def implicit_weight(rules: HornRules) -> Floats:
    """The chance that a head is true though unstated, where text omits what goes without saying."""
    effects = sum(_IMPLICIT_EFFECTS[name] * has for name, has in _forms(rules).items())
    return np.asarray(
        _IMPLICIT_CEILING * expit(_IMPLICIT_SLOPES[rules.length - 1] * logit(_confidence(rules)) + effects)
    )


def implicit_share(missing_share: float, predicates: int, reviews: int) -> float:
    """How much of `implicit_weight` to claim: more for a stream like open-domain text, or if reviews can correct it."""
    share = min(missing_share / _FULL_MISSING_SHARE, 1) * predicates / (predicates + _HALF_VOCABULARY)
    return share + (1 - share) * reviews / (reviews + _HALF_REVIEWS)


def of_stream(rules: HornRules, stated_odds: Floats) -> Prior:
    """Before a stream is seen: a rule is worth what it would be alone."""
    confidence = _confidence(rules)
    alone = confidence / (1 - confidence) / stated_odds
    return _around(rules, alone.clip(max=_MAX_STREAM_CENTRE), _STREAM_PRECISION)


def of_reviews(rules: HornRules, weight: Floats) -> Prior:
    """Before reviews are seen: a rule is worth what the stream alone suggests."""
    return _around(rules, weight.clip(*_REVIEW_CENTRES), _REVIEW_PRECISION)


def _around(rules: HornRules, weight: Floats, precision: float) -> Prior:
    """Rules with a head, a path or a shape in common share an effect, so a few reviews inform them all."""
    head, first, last = rules.head, *rules.steps.T
    shape = [*(_relative(step, head) for step in (first, last)), first // 2 == last // 2]
    converses = [np.where(last == NONE, side, NONE) for side in (*np.sort([head, first // 2], axis=0), first % 2)]
    columns = {
        "head": [head],
        "path": [first, last],
        "shape": shape,
        "head and shape": [head, *shape],
        "head and last step": [head, last],
        "head and path": [head, first, last],
        "converses": converses,
        "rule": [np.arange(len(rules))],
    }
    families = [(columns[name], own * precision) for name, own in _FAMILY_PRECISIONS.items()]
    return Prior.of(logit(weight), np.column_stack(list(_forms(rules).values())), _FORM_PRECISION, families)


def _relative(step: Ints, head: Ints) -> Ints:
    """A step without its name: its direction, and whether it is the head's predicate."""
    return np.where(step == NONE, NONE, step % 2 + 2 * (step // 2 == head))
