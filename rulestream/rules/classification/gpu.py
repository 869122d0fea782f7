"""The search's counting on a GPU, through CuPy. The bitmaps stay on the card; only rules and their counts travel."""

from importlib.resources import files
from typing import Any, Protocol

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.rules.arrays import Floats, Ints, offsets_of, spans
from rulestream.rules.classification.conditions import Bitmaps
from rulestream.rules.classification.search import NONE, Fits

SOURCE = (files(__package__) / "search.cu").read_text("utf-8")
TILE, CHUNK = 8, 512  # as in the source
BLOCK = 128


class Card(Protocol):
    arrays: Any
    """A module like numpy, whose arrays are on the card."""

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None: ...

    def fetch(self, array: Any) -> Any: ...


class Cuda:
    def __init__(self) -> None:
        try:
            import cupy

            cupy.cuda.Device().use()
            self._module = cupy.RawModule(code=SOURCE)
            self._module.compile()
        except ImportError:
            raise RulestreamError('a GPU needs CuPy: pip install ".[gpu]" in a clone, or use --device cpu') from None
        except Exception as error:  # CuPy has an error for each missing part: driver, card and compiler
            raise RulestreamError(f"no usable GPU was found ({error}); use --device cpu") from None
        self.arrays = cupy

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None:
        values = (np.int64(value) if isinstance(value, int) else value for value in (threads, *arguments))
        self._module.get_function(kernel)((-(-threads // BLOCK),), (BLOCK,), tuple(values))

    def fetch(self, array: Any) -> Any:
        return array.get()


class GpuBackend:
    def __init__(self, bitmaps: Bitmaps, fits: Fits, card: Card) -> None:
        self._card, self._arrays, self._folds, self._widest = card, card.arrays, fits.fold, int(fits.beam.max())
        self._passing, self._starts, self._training = map(self._send, bitmaps[:3])
        self._by_word = self._arrays.ascontiguousarray(self._passing.transpose(0, 2, 1))
        self._fits = Fits(*map(self._send, fits))
        self._left = self._arrays.tile(self._send(bitmaps.rows), (len(fits.m), 1))
        self._shape = bitmaps.passing.shape[1], len(bitmaps.rows), bitmaps.positive_words

    def extend(self, fits: Ints, parents: Ints, sizes: Ints, boosts: Floats) -> Ints:
        """All the fits of one depth go through each kernel in one launch."""
        (conditions, words, split), launch, arrays = self._shape, self._card.launch, self._arrays
        chains, width = self._starts.shape[1] - 1, parents.shape[2]
        # A tile's jobs share one fold's conditions, so the last fit of each fold is padded to a whole tile.
        room, ends = sizes.copy(), np.flatnonzero(np.diff(self._folds[fits], append=-1))
        room[ends] += -np.diff(np.cumsum(sizes)[ends], prepend=0) % TILE
        asked = np.repeat(np.arange(len(fits)), room)
        parent = np.minimum(spans(np.zeros_like(room), room), sizes[asked] - 1)
        jobs, fit_of, boost_of = len(asked), self._send(fits[asked]), self._send(boosts[asked])

        rows, counts = arrays.empty((jobs, words), np.int64), arrays.zeros((jobs, conditions, 2), np.int32)
        offers, found = (
            arrays.empty((jobs, chains), np.int32),
            arrays.full((len(fits), self._widest, 4), NONE, np.int64),
        )
        fold, m, beam, _ = self._fits
        rules, firsts = self._send(parents[asked, parent]), self._send(offsets_of(room))
        launch(
            "match",
            jobs * words,
            self._passing,
            conditions,
            words,
            self._training,
            self._left,
            fold,
            fit_of,
            rules,
            width,
            rows,
        )
        tiles, chunks = jobs // TILE, -(-words // CHUNK)
        launch(
            "count",
            chunks * tiles * conditions,
            self._by_word,
            conditions,
            words,
            split,
            fold,
            fit_of,
            tiles,
            rows,
            counts,
        )
        launch("offer", jobs * chains, counts, conditions, self._starts, chains, fold, m, fit_of, boost_of, offers)
        launch(
            "rank",
            len(fits),
            counts,
            conditions,
            offers,
            chains,
            m,
            beam,
            fit_of,
            boost_of,
            firsts,
            self._send(sizes),
            self._widest,
            found,
        )
        return np.asarray(self._card.fetch(found))

    def cover(self, fits: Ints, rules: Ints, take: bool = True) -> Ints:
        counts, lanes = self._arrays.zeros((len(fits), 4), np.int32), min(self._shape[1], 1024)
        state = self._passing, *self._shape, self._training, self._left, self._fits.fold
        self._card.launch(
            "cover", len(fits) * lanes, *state, self._send(fits), self._send(rules), rules.shape[1], lanes, take, counts
        )
        return np.asarray(self._card.fetch(counts), np.int64)

    def _send(self, array: Any) -> Any:
        return self._arrays.asarray(np.ascontiguousarray(array))
