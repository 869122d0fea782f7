"""Current rules after 1,000 new baskets, beside pyfim mining the same window."""

from operator import itemgetter
from statistics import mean

from benchmarks.timing import header, load, ms, pyfim, row, timed, times
from rulestream import AssociationLearner

STEP = 1000
CASES = [
    ("retail repeated and shuffled, window 1M, 0.1%", ("retail", 13), 1_000_000, {"min_support": 0.001}),
    ("T10I4D100K likewise", ("T10I4D100K", 11), 1_000_000, {"min_support": 0.001}),
    ("retail in order, window 44,000, 0.1%", ("retail",), 44_000, {"min_support": 0.001}),
    ("completejourney in order, window 100,000, count 20", ("completejourney",), 100_000, {"min_count": 20}),
]


def refresh(learner, baskets):
    return learner.update(baskets).rules(all=True)


def warm_up():
    """Load the kernels."""
    learner, baskets = AssociationLearner(window=5000), load("retail")
    for batch in (baskets[:5000], baskets[5000:5010]):
        refresh(learner, batch)


def slide(baskets, window, threshold):
    """One pass over the stream: the mean time of a step, the most memory in counters, and the learner."""
    learner, steps, memory = AssociationLearner(**threshold, max_length=0, window=window), [], 0
    refresh(learner, baskets[:window])
    for first in range(window, len(baskets) - STEP + 1, STEP):
        steps.append(timed(refresh, learner, baskets[first : first + STEP])[0])
        memory = max(memory, learner.baskets.counter.nbytes)
    return mean(steps), memory, learner


def main():
    warm_up()
    header("Stream", "pyfim", "rulestream", "Ratio", "First page", "Counters")
    for name, source, window, threshold in CASES:
        baskets = load(*source)
        ours, memory, learner = min((slide(baskets, window, threshold) for _ in range(3)), key=itemgetter(0))
        page, rules = timed(lambda learner=learner: list(learner.rules().head()))[0], learner.rules(all=True)
        theirs, found = pyfim(baskets[learner.records - window : learner.records], rules.min_count, rules=True)
        assert abs(found - len(rules)) <= found / 100, "pyfim loses a few rules that lie exactly on the threshold"
        row(name, ms(theirs), ms(ours), times(theirs / ours), ms(page), f"{memory / 1e6:.0f} MB")
