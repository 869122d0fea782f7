"""A title or a header above rows in which any cell passes for an item."""

import re
from itertools import chain

from rulestream.errors import AmbiguousFileError
from rulestream.stream.files.file import SURVEY_LINES, File
from rulestream.stream.formats import samples
from rulestream.stream.formats.basket_layouts import ITEMS_NAME, KEY_NAME
from rulestream.stream.rows import TextRow

MOST_TITLE_ROWS = 3
_TOLERANCE = 0.1
"""A first row that shares no item with the others may be a record, if more than this share of them share none."""
_TITLE_WORD = re.compile(
    r"\b(baskets?|transactions?|sequences?|orders|sales|data|dataset|export(ed)?|report|generated|source|groceries)\b|^#",
    re.IGNORECASE,
)


def skip_titles(file: File, notes: set[str]) -> None:
    """Pass over the first rows if they share no item with the rest, and look like a title or a header.

    One that only shares none may be a record. It is refused if it has more words than any item, and else noted.
    """
    if file.skip is not None or file.header or file.is_exact:
        return
    if not (rows := file.sample_rows()) or not set(samples.filled(rows[0])).isdisjoint(chain(*rows[1:])):
        return
    rows = file.sample_rows(SURVEY_LINES)
    apart = 0
    while apart < MOST_TITLE_ROWS and samples.stands_apart(rows[apart:], _TOLERANCE):
        apart += 1
    titles = [
        count for count in range(1, apart + 1) if _sounds_like_title(rows[count - 1]) or file.has_gap_after(count)
    ]
    if not apart or not any(character.isalpha() for character in "".join(rows[0])):
        return
    widths = set(map(len, rows))
    if len(widths) == 1 and len(samples.filled(rows[0])) == widths.pop() > 1:  # it heads every column
        titles = titles or [1]
    first = f"first row of {file.name} ({', '.join(samples.filled(rows[0])):.60})"
    if titles:
        file.skip = file.line_of_row(titles[-1])
        notes.add(f"Passed over the {first} as a title or a header; `skip=0` learns it.")
    elif _words(rows[0]) > max(map(_words, rows[apart:]), default=0):
        problem = f"the {first} looks like a title or a header; if it is a record, add `skip=0` instead"
        raise AmbiguousFileError(problem, {"skip": str(file.line_of_row(1))})
    else:
        notes.add(
            f"The {first} shares no item with those after it. "
            "If it is a title or a header, learn into a new model with `skip=1`."
        )


def _sounds_like_title(row: TextRow) -> bool:
    names = list(map(samples.plain, samples.filled(row)))
    is_header = all(ITEMS_NAME.fullmatch(name) or KEY_NAME.fullmatch(name) for name in names)
    return is_header or bool(_TITLE_WORD.search(" ".join(row)))


def _words(row: TextRow) -> int:
    """The words in its longest cell."""
    return max(len(cell.split()) for cell in row)
