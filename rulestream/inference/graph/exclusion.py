"""Where a question has but one answer, its candidates cannot all be likely, though each is judged by itself."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from rulestream.ontology.constraints import MOST_EXCEPTIONS
from rulestream.rules.arrays import Floats
from rulestream.rules.relational.graph.adjacency import Adjacency

LEAST_HOLDERS = 5
UNLIKELY = 0.05
"""A chance below this is never lowered, so that a question from the other end need not look at its rivals."""
_GREATEST_SHIFT = 50.0


def second_answer_rates(graph: Adjacency, steps: int) -> Floats:
    """For each step, the chance of a second answer, by Laplace's rule. It is 1 where that is not rare."""
    own = graph.first[graph.wildcard]
    step, has_second = graph.step[:own], graph.sizes[:own] > 1
    holders, seconds = np.bincount(step, minlength=steps), np.bincount(step, has_second, steps)
    is_single = (holders >= LEAST_HOLDERS) & (seconds <= MOST_EXCEPTIONS * holders)
    return np.where(is_single, (seconds + 1) / (holders + 2), 1)


def lowered(chance: Floats, shift: Floats | float) -> Floats:
    """The chances, which are above `UNLIKELY`, with so much off their log-odds. They stay above it, and in order."""
    return np.asarray(UNLIKELY + expit(logit(chance) - shift) - expit(logit(UNLIKELY) - shift))


def shift_for(chance: Floats, total: float) -> float:
    """What it takes for the chances above `UNLIKELY` to sum to no more than the total, or as near as they can."""
    likely = chance[chance > UNLIKELY]
    total = max(total, 1.1 * UNLIKELY * len(likely))
    if likely.sum() <= total:
        return 0.0
    return float(brentq(lambda shift: lowered(likely, shift).sum() - total, 0, _GREATEST_SHIFT))
