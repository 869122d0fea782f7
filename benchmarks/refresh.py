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


def every_rule(learner):
    return learner.rules(all=True, min_confidence=0.4).to_pandas()


def first_page(learner):
    return list(learner.rules().head())


def warm_up():
    """Load the kernels."""
    learner, baskets = AssociationLearner(window=5000), load("retail")
    for batch in (baskets[:5000], baskets[5000:5010]):
        every_rule(learner.update(batch))
        first_page(learner)


def slide(baskets, window, threshold, read):
    """One pass over the stream: the mean time to update and read, the most memory in counters, and the learner."""
    learner, steps, memory = AssociationLearner(**threshold, max_length=0, window=window), [], 0
    read(learner.update(baskets[:window]))
    for first in range(window, len(baskets) - STEP + 1, STEP):
        steps.append(timed(lambda batch: read(learner.update(batch)), baskets[first : first + STEP])[0])
        memory = max(memory, learner.baskets.counter.nbytes)
    return mean(steps), memory, learner


def main():
    warm_up()
    header("Stream", "pyfim", "Every rule", "Ratio", "First page", "Ratio", "Counters")
    for name, source, window, threshold in CASES:
        baskets = load(*source)
        (every, memory, learner), (page, *_) = (
            min((slide(baskets, window, threshold, read) for _ in range(3)), key=itemgetter(0))
            for read in (every_rule, first_page)
        )
        last = baskets[learner.records - window : learner.records]
        theirs, found = pyfim(last, learner.counts.min_count, rules=True)
        assert abs(found - len(every_rule(learner))) <= found / 100, "pyfim loses a few rules right on the threshold"
        row(
            name, ms(theirs), ms(every), times(theirs / every), ms(page), times(theirs / page), f"{memory / 1e6:.0f} MB"
        )
