"""The conditions that a search may choose from, as bitmaps over the rows."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.bits import words_for
from rulestream.rules.classification.conditions import Condition, Kind, kind_of
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.threads import in_parallel
from rulestream.rules.cuts import roundest, roundest_times
from rulestream.rules.jit import borrowing_kernel, wide

CUTS = 64
MOST_VALUES = 200
"""Of a column's values, only the most common so many are tested; of the items, five times as many."""
CUT_SAMPLE = 100_000
COMMON_SHARE = 0.02
"""Only a value in this share of the rows may be excluded by name, since a list of rare exceptions is memory."""

Chain = list[Condition]
"""Conditions that each pass every row that the one before passes."""


class Bitmaps(NamedTuple):
    """Positive rows fill the first `positive_words` of each bitmap. Each fold has conditions of its own."""

    passing: Any
    """By fold, condition and word. The last condition passes every row, and so does one numbered -1."""
    chains: Any
    """By fold, where each chain of conditions starts and the last ends; then empty chains, as padding."""
    training: Any
    """By fold, the rows to learn from."""
    rows: Any
    positive_words: int

    @property
    def positives(self) -> Any:
        return np.where(np.arange(len(self.rows)) < self.positive_words, self.rows, 0)

    def flipped(self) -> "Bitmaps":
        """With the negative rows as the positive ones."""
        passing, training, rows = (
            np.roll(bits, -self.positive_words, -1) for bits in (self.passing, self.training, self.rows)
        )
        return Bitmaps(passing, self.chains, training, rows, len(rows) - self.positive_words)

    def matching(self, fold: int, rules: Sequence[Sequence[int]]) -> Any:
        """The bitmap of each rule."""
        matches = np.tile(self.rows, (len(rules), 1))
        for conditions in zip_longest(*rules, fillvalue=-1):
            matches &= self.passing[fold, conditions]
        return matches


def threshold_chains(column: str, kind: Kind, points: list[float]) -> list[Chain]:
    at_most = [Condition(column, kind, None, point) for point in points]
    return [at_most, [Condition(column, kind, point) for point in reversed(points)]] if points else []


def other_chains(examples: Examples, positive: Bools, training: Bools) -> Iterator[Chain]:
    """Tests of values, gaps and items, each a chain of its own."""
    for column, labels in examples.labels.items():
        counts, names = labels.counts(training), labels.values
        tested = commonest(counts, names, least=2)
        yield from ([Condition(column, "text", values=(names[code],))] for code in tested)
        if np.count_nonzero(counts) > 2 and column not in examples.numbers:
            common = (code for code in tested if counts[code] >= COMMON_SHARE * training.sum())
            yield from ([Condition(column, "text", values=(names[code],), negated=True)] for code in common)
    for column in examples.columns:
        if ((missing := Condition(column, kind_of(column, examples)).missing()).gaps(examples) & training).any():
            yield [missing]
    for item in telling_items(examples, positive, training)[: 5 * MOST_VALUES]:
        yield [Condition(item, "item")]
        if examples.absences:
            yield [Condition(item, "item", negated=True)]


def commonest(counts: Ints, names: list[str], least: int) -> list[int]:
    """The codes of the values that are tested, the commonest first."""
    codes = np.flatnonzero(counts >= least).tolist()
    return sorted(codes, key=lambda code: (-counts[code], names[code]))[:MOST_VALUES]


def telling_items(examples: Examples, positive: Bools, training: Bools) -> list[str]:
    """The items, by how many rows the classes differ in them."""
    excess = np.where(training, positive - positive[training].mean(), 0) if examples.items else np.empty(0)
    held = ((item, rows) for item, rows in examples.items.items() if training[rows].sum() > 1)
    return [item for _, item in sorted((-abs(excess[rows].sum()), item) for item, rows in held)]


def chains_for(examples: Examples, positive: Bools, trainings: Sequence[Bools], cuts: int) -> list[list[Chain]]:
    """By fold. Only its training rows decide which conditions a fold has."""

    def sample(training: Bools) -> Ints:
        rows = np.flatnonzero(training)
        return rows[:: len(rows) // CUT_SAMPLE + 1]

    def find(task: tuple[int, str | None]) -> list[Chain]:
        fold, column = task
        if column is None:
            return list(other_chains(examples, positive, trainings[fold]))
        kind, rows = kind_of(column, examples), samples[fold]
        return threshold_chains(column, kind, cut_points(examples.numbers[column][rows], positive[rows], cuts, kind))

    samples, chains = in_parallel(sample, trainings), [list[Chain]() for _ in trainings]
    tasks = [(fold, column) for column in [*examples.numbers, None] for fold in range(len(trainings))]
    for (fold, _), found in zip(tasks, in_parallel(find, tasks), strict=True):
        chains[fold] += found
    return chains


def cut_points(values: Floats, positive: Bools, cuts: int, kind: Kind = "number") -> list[float]:
    """Round numbers between neighbouring values, at even steps through the values, the positives and all rows."""
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    places = np.arange(max(len(distinct) - 1, 0))
    if len(places) > cuts:
        parts, steps = (distinct, np.sort(values[known & positive]), np.sort(values[known])), cuts // 2
        picks = [part[np.arange(1, steps) * len(part) // steps] for part in parts if len(part)]
        places = np.intersect1d(np.searchsorted(distinct, np.concatenate(picks)), places)
    return list(map(float, cuts_between(distinct[places], distinct[places + 1], kind)))


def cuts_between(low: Floats, high: Floats, kind: Kind) -> Floats:
    return roundest_times(low, high) - 1 if kind == "date" else roundest(low, high)


def build_bitmaps(
    examples: Examples, positive: Bools, trainings: Sequence[Bools], cuts: int = CUTS
) -> tuple[Bitmaps, list[list[Condition]]]:
    """The bitmaps of each fold's conditions, and those conditions."""
    order, positives = np.argsort(~positive, kind="stable"), int(positive.sum())
    examples, positive, trainings = examples[order], positive[order], [training[order] for training in trainings]
    split = words_for(positives)
    words = split + words_for(examples.size - positives)

    def pack(rows: Bools, target: Any) -> None:
        for part, start in ((rows[..., :positives], 0), (rows[..., positives:], 8 * split)):
            packed = np.packbits(part, axis=-1, bitorder="little")
            target.view(np.uint8)[..., start : start + packed.shape[-1]] = packed

    def fill(task: tuple[Chain, Any]) -> None:
        chain, target = task
        first, above = chain[0], chain[0].high is None
        if first.low is None and first.high is None:
            pack(first.passing(examples), target[0])
        else:
            values = examples.numbers[first.column]
            points = np.array([test.low if above else test.high for test in chain], np.float64)
            _compare(values[:positives], above, points, target, 0)
            _compare(values[positives:], above, points, target, split)

    chains = chains_for(examples, positive, trainings, cuts)
    conditions = [[condition for chain in fold for condition in chain] for fold in chains]
    passing = np.zeros((len(chains), max(map(len, conditions)) + 1, words), np.int64)
    starts = np.zeros((len(chains), max(map(len, chains)) + 2), np.int32)
    masks = np.zeros((len(chains) + 1, words), np.int64)
    pack(np.array([*trainings, np.ones(examples.size, np.bool_)]), masks)
    tasks = []
    for fold, its_chains in enumerate(chains):
        starts[fold, 1 : len(its_chains) + 1] = [len(chain) for chain in its_chains]
        starts[fold] = np.cumsum(starts[fold])
        tasks += [(chain, passing[fold, start:]) for start, chain in zip(starts[fold], its_chains, strict=False)]
    in_parallel(fill, tasks)
    passing[:, -1] = masks[-1]
    return Bitmaps(passing, starts, masks[:-1], masks[-1], split), conditions


@borrowing_kernel
def _compare(values: Any, above: bool, points: Any, bitmaps: Any, first_word: int) -> None:
    """For each point, mark the values above it, or else those up to it. A block of values stays in the cache."""
    for block in range(0, len(values), 4096):
        for number, point in enumerate(points):
            for start in range(block, min(block + 4096, len(values)), 64):
                word, some = 0, values[start : start + 64]
                for bit in range(len(some)):
                    word |= wide(some[bit] > point if above else some[bit] <= point) << bit
                bitmaps[number, first_word + start // 64] = word
