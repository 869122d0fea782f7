"""Names are text: trimmed, Unicode-normalised, and numbered in order of arrival."""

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


@lru_cache(maxsize=4096)
def column_name(name: str, ignore_case: bool = True) -> str:
    """A column's name has no equals sign, since an item `column=value` ends it at the first."""
    return clean(name, ignore_case).replace(">=", "≥").replace("<=", "≤").replace("=", ":")


class Vocabulary(dict[object, int]):
    """Maps each spelling that it is asked for to the number of its clean name; a blank one maps to -1."""

    def __init__(self, ignore_case: bool = False) -> None:
        self.names: list[str] = []
        self.ignore_case = ignore_case

    def __missing__(self, spelling: object) -> int:
        # Only text is remembered, because 1, 1.0 and True are one key to a dict.
        if not isinstance(spelling, str):
            whole = isinstance(spelling, float) and spelling.is_integer()  # as in a column of integers with a gap
            return (
                -1 if spelling is None or spelling != spelling else self[f"{spelling:.0f}" if whole else str(spelling)]
            )
        name = clean(spelling, self.ignore_case)
        if not name:
            number = -1
        elif name != spelling:
            number = self[name]
        else:
            number = len(self.names)
            self.names.append(name)
        self[spelling] = number
        return number

    def encode(self, spellings: Iterable[object], count: int = -1) -> Ints:
        return np.fromiter(map(self.__getitem__, spellings), np.int32, count)

    def encode_rows(self, rows: Sequence[Collection[Any]], count: int) -> Ints:
        """The same for `count` spellings in rows, and faster where they are many and all text."""
        if count >= _MANY:
            with suppress(TypeError):
                if (
                    numbers := self._interner.encode("\0".join(map("\0".join, filter(len, rows))), count, self.encode)
                ) is not None:
                    return numbers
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
