"""Current rules after 1,000 new baskets, beside pyfim mining the same window."""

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


def main():
    warm_up()
    header("Stream", "pyfim", "rulestream", "Ratio", "First page", "Counters")
    for name, source, window, threshold in CASES:
        baskets, learner = load(*source), AssociationLearner(**threshold, max_length=0, window=window)
        refresh(learner, baskets[:window])
        ends = range(window + STEP, len(baskets) + 1, STEP)
        ours, memory = [], 0
        for end in ends:
            seconds, rules = timed(refresh, learner, baskets[end - STEP : end])
            ours.append(seconds)
            memory = max(memory, learner.baskets.counter.nbytes)
        page, _ = timed(lambda learner=learner: list(learner.rules().head()))
        theirs, found = pyfim(baskets[ends[-1] - window : ends[-1]], rules.min_count, rules=True)
        assert abs(found - len(rules)) <= found / 100, "pyfim loses a few rules that lie exactly on the threshold"
        row(name, ms(theirs), ms(mean(ours)), times(theirs / mean(ours)), ms(page), f"{memory / 1e6:.0f} MB")
