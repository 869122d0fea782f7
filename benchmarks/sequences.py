"""Sequential patterns beside rusket: a full mine, the rules of a sliding window, and the next event."""

import gc
import gzip
import random
from functools import cache
from itertools import product
from statistics import mean

import numpy as np
import pandas

from benchmarks.timing import DATA, best, header, ms, row, timed, times
from rulestream import SequenceLearner

STEP, STEPS = 1000, 25


@cache
def clicks(copies, kind=str):
    """Copies are shuffled, and each is split afresh, so that none shares memory."""
    with gzip.open(DATA / "sequences" / "clicks.dat.gz", "rt") as file:
        lines = file.readlines() * copies
    if copies > 1:
        random.Random(0).shuffle(lines)
    lists = [list(map(kind, line.split())) for line in lines]
    gc.freeze()
    return lists


def rusket(lists, min_count):
    """It takes numbers. The time from lists to a data frame, that of its private array function, and the patterns."""
    from rusket import PrefixSpan, _rusket

    offsets = np.cumsum([0, *map(len, lists)], dtype=np.uintp)
    events = np.fromiter((event for events in lists for event in events), np.uint32)
    whole, frame = best(lambda: PrefixSpan(lists, min_count).mine(), repeats=3)
    return whole, best(_rusket.prefixspan_mine_py, offsets, events, min_count, None, repeats=3)[0], len(frame)


def mining():
    header(
        "From lists to a data frame", "Patterns", "rusket", "Its arrays alone", "rulestream", "Ratio", "To the arrays"
    )
    for (copies, min_count), kind in product([(1, 263), (1, 53), (10, 2630)], [str, int]):

        def mine(lists, min_count=min_count):
            return SequenceLearner(min_count=min_count, max_length=0).update(lists).itemsets().to_pandas()

        (ours, frame), (theirs, arrays, patterns) = (
            best(mine, clicks(copies, kind)),
            rusket(clicks(copies, int), min_count),
        )
        assert len(frame) == patterns
        ratios = times(theirs / ours), times(arrays / ours)
        row(
            f"clicks x{copies}, count {min_count:,}, {kind.__name__}",
            f"{patterns:,}",
            ms(theirs),
            ms(arrays),
            ms(ours),
            *ratios,
        )


def with_times(lists, first):
    """A row an event, at random pauses, so that each rule has a median delay to keep."""
    keys = np.repeat(np.arange(first, first + len(lists)), list(map(len, lists)))
    seconds = 1_700_000_000 + keys * 10 + np.cumsum(np.random.default_rng(first).integers(1, 600, len(keys)))
    return pandas.DataFrame({"key": keys, "time": seconds % 10**8 + 16 * 10**8, "event": np.concatenate(lists)})


def refresh():
    header("Rules as a data frame after 1,000 new sequences", "Rules", "rusket's arrays", "Mean", "Longest", "Ratio")
    for name, copies, window, min_count, is_timed in [
        ("clicks shuffled, window 500,000", 11, 500_000, 2500, False),
        ("the same with times, from a table", 11, 500_000, 2500, True),
        ("clicks in order, window 25,000", 1, 25_000, 125, False),
    ]:
        lists, learner, steps = clicks(copies), SequenceLearner(min_count=min_count, max_length=0, window=window), []
        for first in (0, *range(window, window + (STEPS + 1) * STEP, STEP)):
            new = lists[first : first + STEP if first else window]
            new = with_times(new, first) if is_timed else new
            seconds, frame = timed(
                lambda new=new, learner=learner: learner.update(new).rules(min_confidence=0).to_pandas()
            )
            steps.append(seconds)
        steps, end = steps[2:], first + STEP  # the first step prepares the counters
        theirs = rusket(clicks(copies, int)[end - window : end], min_count)[1]
        row(name, f"{len(frame):,}", ms(theirs), ms(mean(steps)), ms(max(steps)), times(theirs / mean(steps)))


def next_events():
    header("Accuracy on the next event", "From the history", "From the last event")
    for name in ("helpdesk", "bpi12w", "sepsis"):
        log = pandas.read_csv(DATA / "sequences" / f"{name}.csv.gz", keep_default_na=False)
        keys = log.key.unique()
        learned = log.key.isin(keys[: len(keys) * 2 // 3])
        scores = SequenceLearner().update(log[learned]).evaluate(log[~learned])
        row(name, *(f"{accuracy:.4f}" for accuracy in scores["accuracy"][:2]))


def main():
    SequenceLearner().update(with_times(clicks(1)[:3000], 0)).rules()  # loads the kernels
    for part in (mining, refresh, next_events):
        part()
        print()
