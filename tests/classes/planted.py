"""Made-up tables in which a few planted rules decide the class."""

import numpy as np

from rulestream.rules.arrays import Bools
from rulestream.rules.classification.conditions import Condition, matching
from rulestream.rules.classification.examples import Examples, TextColumn


def planted(
    seed: int, rows: int, rules: int = 3, rate: float = 0.15, noise: float = 0.1, columns: int = 12
) -> tuple[Examples, Bools]:
    """Rules of one to three conditions cover about `rate` of the rows; `noise` of the positives are misplaced."""
    random = np.random.default_rng(seed)
    numbers = {f"x{place}": random.integers(0, 100, rows).astype(np.float64) for place in range(columns - columns // 4)}
    labels = {f"c{place}": TextColumn(random.integers(-1, 4, rows), list("abcd")) for place in range(columns // 4)}
    numbers["x0"][random.random(rows) < 0.05] = np.nan
    examples, positive = Examples(rows, numbers, labels), np.zeros(rows, np.bool_)
    for _ in range(rules):
        share, conditions = 1 - (1 - rate) ** (1 / rules), []
        if labels and share < 0.1 and random.random() < 0.5:
            share, conditions = 5 * share, [Condition(str(random.choice(list(labels))), "text", values=("a",))]
        chosen = random.choice(list(numbers), random.integers(1, 4 - len(conditions)), replace=False).tolist()
        cut = 100 * share ** (1 / len(chosen))
        conditions += [
            Condition(x, "number", high=cut - 0.5) if random.random() < 0.5 else Condition(x, "number", low=99.5 - cut)
            for x in chosen
        ]
        positive |= matching(conditions, examples)
    chance = np.where(positive, 1 - noise, noise * positive.sum() / max((~positive).sum(), 1))
    return examples, random.random(rows) < chance
