"""How much evidence rows are. A copy of a row is none, and it must not be held out from a fit that saw the original."""

from typing import Any
from zlib import crc32

import numpy as np

from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.classification.examples import Examples
from rulestream.rules.classification.weighing import Outcomes

LEAST_SURPRISE, SURPRISE_OF_FEW = 5, 200
"""Equal rows are copies if the chance of a twin is under exp(-5), or far less where few rows show that chance."""
AGREEING = 0.95
"""And only if this share of distinct rows have one class, since rows that are equal by chance often differ in it."""
MOST_REPEATED = 200_000


def as_evidence(examples: Examples, outcomes: Outcomes) -> tuple[Examples, Outcomes]:
    """The rows to learn from, with weights of about 1. Copies become one row, whose weight is the sum of theirs."""
    if not outcomes.weights.all():
        kept = np.flatnonzero(outcomes.weights)
        examples, outcomes = examples[kept], outcomes.part(kept)
    if examples.columns:
        cells = [*(values + 0.0 for values in examples.numbers.values()), *_label_hashes(examples)]
        keys = _row_hashes(cells)
        _, firsts, groups = np.unique(
            _row_hashes([keys, outcomes.classes * 1.0]), return_index=True, return_inverse=True
        )
        kinds = len(np.unique(keys))
        if kinds >= AGREEING * len(firsts) and _twins_are_copies([column[firsts] for column in cells]):
            examples, outcomes = (
                examples[firsts],
                outcomes.part(firsts)._replace(weights=np.bincount(groups, outcomes.weights).astype(np.float64)),
            )
        elif len(firsts) == examples.size and kinds < 0.75 * examples.size and not (outcomes.weights % 1).any():
            # Each row is a group with its count, as GROUP BY gives it.
            counts = np.ceil(outcomes.weights * min(1, MOST_REPEATED / outcomes.weights.sum())).astype(np.intp)
            rows = np.repeat(np.arange(examples.size), counts)
            examples, outcomes = examples[rows], outcomes.part(rows)._replace(weights=(outcomes.weights / counts)[rows])
    typical = np.mean([np.median(outcomes.weights[outcomes.classes == n]) for n in np.unique(outcomes.classes)])
    return examples, outcomes._replace(weights=outcomes.weights / typical)


def _label_hashes(examples: Examples) -> list[Floats]:
    return [
        np.array([*(crc32(value.encode(errors="replace")) for value in values), np.nan])[codes]
        for codes, values in examples.labels.values()
    ]


def _row_hashes(columns: list[Any]) -> Floats:
    """A number for each row that depends only on its cells. It has 53 bits, which a float holds exactly."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= np.where(np.isnan(column), np.nan, column).view(np.uint64)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # as in SplitMix64
            hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(multiplier)
    return (hashes >> np.uint64(11)).astype(np.float64)


def _twins_are_copies(columns: list[Floats]) -> bool:
    """Whether rows would hardly ever be equal by chance, were these columns independent."""
    rows = len(columns[0])
    counts: list[Ints] = [np.unique(column, return_counts=True)[1] for column in columns]
    surprise = -sum(np.log(((sizes / rows) ** 2).sum()) for sizes in counts) - np.log(rows)
    return bool(surprise > LEAST_SURPRISE + SURPRISE_OF_FEW / rows)
