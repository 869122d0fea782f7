"""The search's counting on a GPU. The bitmaps stay on the card; only rules and their counts travel."""

import numpy as np

from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.rules.classification.bitmaps import Bitmaps
from rulestream.rules.classification.cuda import BLOCK, CHUNK, TILE, WARP, Card, gpu_errors
from rulestream.rules.classification.search import NONE, Fits

MOST_STEP_BYTES = 2_000_000_000
"""A step whose rows and counts would take more is done in parts. That also keeps a count's place within 32 bits."""
COVER_LANES = 256
_OFFER_BYTES = 16


class GpuBackend:
    @gpu_errors()
    def __init__(self, bitmaps: Bitmaps, fits: Fits, card: Card) -> None:
        self._card, self._folds, self._widest = card, fits.fold, int(fits.beam.max())
        self._passing, self._starts, self._training = map(card.send, bitmaps[:3])
        self._fits = Fits(*map(card.send, fits))
        self._left = card.arrays.empty((len(fits.m), len(bitmaps.rows)), np.int64)
        self._left[:] = card.send(bitmaps.rows)
        self._conditions, self._words = bitmaps.passing.shape[1:]
        self._chains, self._positive_words = bitmaps.chains.shape[1] - 1, bitmaps.positive_words

    @gpu_errors()
    def extend(self, fits: Ints, parents: Ints, sizes: Ints, boosts: Floats) -> Ints:
        job_bytes = 8 * (self._words + self._conditions) + _OFFER_BYTES * self._chains
        parts = min(len(fits), int(sizes.sum()) * job_bytes // MOST_STEP_BYTES + 1)
        split = (np.array_split(column, parts) for column in (fits, parents, sizes, boosts))
        return np.concatenate(list(map(self._extend, *split)))

    def _extend(self, fits: Ints, parents: Ints, sizes: Ints, boosts: Floats) -> Ints:
        card, arrays = self._card, self._card.arrays
        conditions, words, chains = self._conditions, self._words, self._chains
        # A tile's jobs share one fold's conditions, so the last fit of each fold is padded to a whole tile.
        padded, ends = sizes.copy(), np.flatnonzero(np.diff(self._folds[fits], append=-1))
        padded[ends] += -np.diff(np.cumsum(sizes)[ends], prepend=0) % TILE
        asked = np.repeat(np.arange(len(fits)), padded)
        parent = np.minimum(spans(np.zeros_like(padded), padded), sizes[asked] - 1)
        jobs, fit_of, boost_of = len(asked), card.send(fits[asked]), card.send(boosts[asked])
        rules, firsts, sizes = card.send(parents[asked, parent]), card.send(offsets_of(padded)), card.send(sizes)
        bitmaps, (fold, m, beam, _) = (self._passing, conditions, words), self._fits

        rows = arrays.empty((jobs, words), np.int64)
        threads = WARP * jobs * _parts(words, CHUNK)
        card.launch(
            "match", threads, *bitmaps, self._training, self._left, fold, fit_of, jobs, rules, parents.shape[2], rows
        )

        positives, negatives = arrays.zeros((2, jobs, conditions), np.int32)
        for start, stop, counts in ((0, self._positive_words, positives), (self._positive_words, words, negatives)):
            threads = WARP * _parts(jobs, TILE) * _parts(conditions, TILE) * _parts(stop - start, CHUNK)
            card.launch("count", threads, *bitmaps, start, stop, fold, fit_of, jobs, rows, counts)

        offers = arrays.empty((jobs, chains, _OFFER_BYTES), np.uint8)
        scoring = fold, m, fit_of, boost_of
        card.launch("offer", jobs * chains, positives, negatives, conditions, self._starts, chains, *scoring, offers)

        found = arrays.full((len(fits), self._widest, 4), NONE, np.int64)
        beams = beam, fit_of, firsts, sizes, self._widest
        card.launch("rank", len(fits) * BLOCK, negatives, conditions, offers, chains, *beams, found)
        return np.asarray(card.fetch(found))

    @gpu_errors()
    def cover(self, fits: Ints, rules: Ints, take: bool = True) -> Ints:
        card, counts = self._card, self._card.arrays.zeros((len(fits), 4), np.int32)
        bitmaps = self._passing, self._conditions, self._words, self._positive_words, self._training, self._left
        asked = self._fits.fold, card.send(fits), card.send(rules), rules.shape[1]
        card.launch("cover", len(fits) * COVER_LANES, *bitmaps, *asked, COVER_LANES, take, counts)
        return np.asarray(card.fetch(counts), np.int64)


def _parts(size: int, part: int) -> int:
    return -(-size // part)
