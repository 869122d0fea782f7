"""The search's counting on the CPU: vector popcounts, bounds that spare most of them, and a thread for each core."""

from typing import Any

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.bits import intersect, overlap
from rulestream.rules.classification.bitmaps import Bitmaps
from rulestream.rules.classification.search import CONDITION, NEGATIVES, NONE, PARENT, POSITIVES, Fits
from rulestream.rules.classification.threads import THREADS, in_parallel
from rulestream.rules.jit import borrowing_kernel, wide


class CpuBackend:
    def __init__(self, bitmaps: Bitmaps, fits: Fits) -> None:
        self._bitmaps, self._fits = bitmaps, fits
        self._left = np.tile(bitmaps.rows, (len(fits.m), 1))
        self._work = np.empty((THREADS, len(bitmaps.rows)), np.int64)

    def extend(self, fits: Ints, parents: Ints, sizes: Ints, boosts: Floats) -> Ints:
        found = np.full((len(fits), self._fits.beam.max(), 4), NONE)

        def work(thread: int) -> None:
            scores, spans = np.empty(found.shape[1]), np.empty((64, 5), np.int64)
            step = (thread, threads, fits, parents, sizes, boosts)
            _extend(self._bitmaps, self._fits, self._left, *step, self._work[thread], scores, spans, found)

        threads = min(THREADS, len(fits))
        in_parallel(work, range(threads))
        return found

    def cover(self, fits: Ints, rules: Ints, take: bool = True) -> Ints:
        counts = np.empty((len(fits), 4), np.int64)
        _cover(self._bitmaps, self._fits, self._left, fits, rules, take, self._work[0], counts)
        return counts


@borrowing_kernel
def _cover(
    bitmaps: Bitmaps, all_fits: Fits, left: Any, fits: Any, rules: Any, take: bool, rows: Any, counts: Any
) -> None:
    words, split = len(rows), bitmaps.positive_words
    for at in range(len(fits)):
        fit, fold = fits[at], all_fits.fold[fits[at]]
        _match(bitmaps, fold, rules[at], left[fit], bitmaps.rows, rows)
        for side, (start, size) in enumerate(((0, split), (split, words - split))):
            counts[at, side] = overlap(rows, start, bitmaps.training[fold], start, size)
            counts[at, 2 + side] = overlap(rows, start, rows, start, size) - counts[at, side]
        for word in range(words if take else 0):
            left[fit, word] ^= rows[word]


@borrowing_kernel
def _match(bitmaps: Bitmaps, fold: int, rule: Any, left: Any, among: Any, rows: Any) -> None:
    intersect(left, 0, among, 0, rows, 0, len(rows))
    for condition in rule:
        if condition != NONE:
            intersect(rows, 0, bitmaps.passing[fold, condition], 0, rows, 0, len(rows))


@borrowing_kernel
def _extend(
    bitmaps: Bitmaps,
    all_fits: Fits,
    left: Any,
    thread: int,
    threads: int,
    fits: Any,
    parents: Any,
    sizes: Any,
    boosts: Any,
    rows: Any,
    scores: Any,
    spans: Any,
    found: Any,
) -> None:
    words, split = len(rows), bitmaps.positive_words
    for at in range(thread, len(fits), threads):
        fit = fits[at]
        fold, m, beam, boost, best = all_fits.fold[fit], all_fits.m[fit], all_fits.beam[fit], boosts[at], found[at]
        passing, chains = bitmaps.passing[fold], bitmaps.chains[fold]
        if all_fits.length[fit] == 1 or parents[at, 0, all_fits.length[fit] - 2] != NONE:
            beam = 1  # of the longest rules only the best matters, and a higher floor spares more counting
        for rank in range(beam):
            scores[rank] = -1.0
        for parent in range(sizes[at]):
            _match(bitmaps, fold, parents[at, parent], left[fit], bitmaps.training[fold], rows)
            positives, negatives = overlap(rows, 0, rows, 0, split), overlap(rows, split, rows, split, words - split)
            for chain in range(len(chains) - 1):
                first, end = wide(chains[chain]), wide(chains[chain + 1])
                score, condition, p, n = _best_of_chain(
                    passing, rows, split, first, end, positives, negatives, m, boost, scores[beam - 1], spans
                )
                if condition != NONE:
                    _rank(best, scores, beam, score, parent, condition, p, n)


@borrowing_kernel
def _best_of_chain(
    passing: Any,
    rows: Any,
    split: int,
    first: int,
    end: int,
    positives: int,
    negatives: int,
    m: float,
    boost: float,
    floor: float,
    spans: Any,
) -> tuple[float, int, int, int]:
    """Bisect the chain. Counts only rise along it, so a span's ends bound its scores, and most spans are skipped."""
    words, best, best_p, best_n, depth = len(rows), NONE, 0, 0, 0
    low, high, low_p, low_n, high_p = first, end, 0, 0, positives  # the span, and the counts just outside it
    while True:
        if low < high and high_p > low_p and low_n < negatives and _may_reach(high_p, low_n, m, boost, floor):
            middle = (low + high) >> 1
            p, n = overlap(rows, 0, passing, middle * words, split), low_n
            if _may_reach(high_p if high - middle > 1 else p, n, m, boost, floor):
                n = overlap(rows, split, passing, middle * words + split, words - split)
                score = (p + boost) / (p + n + m)
                tied = score == floor and (best == NONE or p > best_p or (p == best_p and middle < best))
                if p and n < negatives and (score > floor or tied):
                    floor, best, best_p, best_n = score, middle, p, n
            if middle > low and p > low_p and _may_reach(p, low_n, m, boost, floor):
                spans[depth, 0], spans[depth, 1] = low, middle
                spans[depth, 2], spans[depth, 3], spans[depth, 4] = low_p, low_n, p
                depth += 1
            low, low_p, low_n = middle + 1, p, n
        elif depth:
            depth -= 1
            low, high = spans[depth, 0], spans[depth, 1]
            low_p, low_n, high_p = spans[depth, 2], spans[depth, 3], spans[depth, 4]
        else:
            return floor, best, best_p, best_n


@borrowing_kernel
def _may_reach(p: int, n: int, m: float, boost: float, floor: float) -> bool:
    """Without dividing, and so with a margin for rounding."""
    return p + boost + 1e-6 >= floor * (p + n + m)


@borrowing_kernel
def _rank(best: Any, scores: Any, beam: int, score: float, parent: int, condition: int, p: int, n: int) -> None:
    """Insert an extension among the best. They come in order of parent and condition, so a full tie loses."""
    rank = 0
    while rank < beam and (scores[rank] > score or (scores[rank] == score and best[rank, POSITIVES] > p)):
        rank += 1
    if rank == beam or (best[rank, POSITIVES] == p and best[rank, NEGATIVES] == n):
        return
    for lower in range(beam - 1, rank, -1):
        scores[lower] = scores[lower - 1]
        for column in range(4):
            best[lower, column] = best[lower - 1, column]
    scores[rank] = score
    best[rank, PARENT], best[rank, CONDITION], best[rank, POSITIVES], best[rank, NEGATIVES] = parent, condition, p, n
