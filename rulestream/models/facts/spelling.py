"""Telling a name that the model does not know from one that has no answers, and finding what was meant."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from rulestream.rules.suggestions import did_you_mean
from rulestream.stream.values.names import case_twins


def unknown(kind: str, name: str, alike: list[str]) -> str:
    return f"The model has no {kind} {name!r}{did_you_mean(alike)}"


def case_remark(names: Iterable[str]) -> list[str]:
    """Only names whose hashes meet are compared, as there may be millions."""
    names = list(names)
    hashes = np.fromiter(map(hash, map(str.lower, names)), np.int64, len(names))
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    twins = sorted(case_twins(set(compress(names, sizes[group] > 1))))
    shown = "; ".join(f"{' and '.join(group):.200}" for group in twins[:3])
    return [f"Some names differ only by letter case ({shown}); `ignore_case` merges them."] if shown else []
