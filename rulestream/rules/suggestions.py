"""What a user may have meant by a name that the model does not have."""

from collections.abc import Iterable

LEAST_SIMILARITY = 65
"""Out of 100. A suggestion must also be within `MARGIN` of the best one."""
MARGIN = 10


def nearest(name: str, names: Iterable[str]) -> list[str]:
    from rapidfuzz import fuzz, process  # only a misspelt name needs it

    names = list(names)
    found = process.extract(name, names, scorer=fuzz.ratio, processor=str.lower, limit=3, score_cutoff=LEAST_SIMILARITY)
    alike = [match for match, score, _ in found if score >= found[0][1] - MARGIN]
    return alike or sorted(longer for longer in names if name and longer.lower().startswith(name.lower()))[:3]


def did_you_mean(names: list[str]) -> str:
    """The end of a sentence that refuses a name."""
    return f"; did you mean {' or '.join(map(repr, names))}?" if names else "."
