"""Names are text: trimmed, Unicode-normalised, and numbered in order of arrival."""

from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

import numpy as np

from rulestream.rules.arrays import Ints

if TYPE_CHECKING:
    from rulestream.stream.values.interning import Interner

_MANY = 2000
# No-break spaces, zero-width spaces and stray byte-order marks come with pasted text, and cannot be seen in it.
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")


def clean(name: str, ignore_case: bool = False) -> str:
    name = (name if name.isascii() else normalize("NFC", name).translate(_INVISIBLE)).strip()
    return name.lower() if ignore_case else name


def compound_name(parts: Iterable[str]) -> str:
    """A compound key as one id, or nothing if a part is empty."""
    names = [clean(part) for part in parts]
    if len(names) > 1:
        names = [name.replace("%", "%25").replace("/", "%2F") for name in names]
    return "/".join(names) if all(names) else ""


@lru_cache(maxsize=4096)
def column_name(name: str, ignore_case: bool = True) -> str:
    """A column's name has no equals sign, since an item `column=value` ends it at the first."""
    return clean(name, ignore_case).replace(">=", "≥").replace("<=", "≤").replace("=", ":")


class Vocabulary(dict[object, int]):
    """A map from each raw name that it is asked for to the number of its clean form. A blank one maps to -1."""

    def __init__(self, ignore_case: bool = False) -> None:
        self.names: list[str] = []
        self.ignore_case = ignore_case

    def __missing__(self, raw: object) -> int:
        # Only text is remembered, because 1, 1.0 and True are one key to a dict.
        if not isinstance(raw, str):
            if raw is None or raw != raw:  # NaN
                return -1
            whole = isinstance(raw, float) and raw.is_integer()  # as in a column of integers with a gap
            return self[f"{raw:.0f}" if whole else str(raw)]
        name = clean(raw, self.ignore_case)
        if not name:
            number = -1
        elif name != raw:
            number = self[name]
        else:
            number = len(self.names)
            self.names.append(name)
        self[raw] = number
        return number

    def encode(self, raws: Iterable[object], count: int = -1) -> Ints:
        return np.fromiter(map(self.__getitem__, raws), np.int32, count)

    def encode_rows(self, rows: Sequence[Collection[Any]], count: int) -> Ints:
        """The numbers of the `count` names in these rows. It is faster than `encode` where they are many."""
        if count >= _MANY:
            with suppress(TypeError):  # some are not text
                text = "\0".join(map("\0".join, filter(len, rows)))
                if (numbers := self._interner.encode(text, count, self.encode)) is not None:
                    return numbers
            if set(map(type, values := list(chain.from_iterable(rows)))) == {int}:
                with suppress(OverflowError):
                    distinct, places = np.unique(array("q", values), return_inverse=True)
                    return self.encode(map(str, distinct.tolist())).take(places)
        return self.encode(chain.from_iterable(rows), count)

    @cached_property
    def _interner(self) -> "Interner":
        from rulestream.stream.values.interning import Interner  # loads numba

        return Interner()


def case_twins(names: Iterable[str]) -> list[list[str]]:
    """The groups of names that differ only by letter case."""
    return _twins(names, str.lower)


def look_alikes(names: Iterable[str]) -> list[list[str]]:
    """The groups that differ only in typography, spacing or a final full stop, and so may be one name."""
    return _twins(names, lambda name: " ".join(normalize("NFKC", name).translate(_TYPOGRAPHY).split()).rstrip("."))


def _twins(names: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return [sorted(group) for group in groups.values() if len(group) > 1]
