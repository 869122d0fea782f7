"""No cliff: how many times faster than pyfim a refresh is, from a step of one basket to the whole window."""

from itertools import cycle, islice
from statistics import mean

from benchmarks.refresh import warm_up
from benchmarks.timing import header, load, pyfim, row, timed, times
from rulestream import AssociationLearner

CASES = [
    ("retail", 0.001),
    ("retail", 0.0001),
    ("T10I4D100K", 0.001),
    ("completejourney", 0.0002),
    ("mushroom", 0.05),
    ("chess", 0.6),
]
ITEMSETS_ONLY = "mushroom"  # pyfim takes minutes and gigabytes over its 31 million rules
SHARES = [0, 0.001, 0.01, 0.03, 0.1, 0.3, 1]


def refresh(learner, baskets):
    return learner.update(baskets).rules(all=True, min_confidence=0.4)


def main():
    warm_up()
    header("Set", *(f"{100 * share:g}%" if share else "1 basket" for share in SHARES), "First page")
    for name, support in CASES:
        baskets, ratios = load(name), []
        learner = AssociationLearner(support, max_length=0, window=len(baskets))
        theirs, _ = pyfim(baskets, refresh(learner, baskets).min_count, rules=name != ITEMSETS_ONLY, repeats=2)
        stream = cycle(baskets)
        for share in SHARES:
            batches = [list(islice(stream, max(1, round(share * len(baskets))))) for _ in range(4)]
            ratios.append(theirs / mean(timed(refresh, learner, batch)[0] for batch in batches))
        page, _ = timed(lambda learner=learner: list(learner.rules().head()))
        row(f"{name} {100 * support:g}%", *map(times, ratios), times(theirs / page))
