"""What a type of file other than plain delimited text or JSON must supply. `File` chooses one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from rulestream.stream.files.delimited import Split
from rulestream.stream.rows import TextRow

Blocks = Iterator[list[str]]

BLOCK_CELLS = 1 << 19


class Syntax(ABC):
    """Turns lines into rows. Positions, tails and rejects go by lines, so every type of file has their guarantees."""

    name: str | None = None
    """What `learn` calls it."""
    formats: Sequence[str] = ()
    """The formats that such a file can hold, the likeliest first; nothing if its rows must tell."""
    header: TextRow | None = None
    """The columns' names, where they are not among the rows."""
    text_columns: Sequence[str] = ()
    """The columns that the file declares to hold no numbers."""
    prefixes: Mapping[str, str] = MappingProxyType({})
    """The IRI that each prefix stands for, as far as the file has been read."""
    is_delimited = False
    """Whether its lines make sense as plain rows too."""
    is_exact = False
    """Whether every row is known to be a record, and every name to be meant as it stands."""
    is_cut = False
    """Whether the file stops in the middle of a record. It is known once the last block has been read."""

    def blocks(self, blocks: Blocks) -> Blocks:
        """The lines that count. All pass through here, even those that were learned before and are not split."""
        return blocks

    @abstractmethod
    def split(self, lines: list[str], more: bool) -> Split:
        """The rows in these lines, which `more` may follow."""


class LineSyntax(Syntax):
    """A syntax in which no row goes on to another line."""

    @abstractmethod
    def row(self, line: str) -> TextRow:
        """The line's cells, or none if it is no record. A `ValueError` rejects it."""

    def split(self, lines: list[str], more: bool) -> Split:
        rows, problems = list[TextRow](), {}
        for index, line in enumerate(lines):
            try:
                rows.append([] if line.isspace() else self.row(line))
            except ValueError as error:
                rows.append([])
                problems[index] = str(error)
        return Split(rows, range(len(lines)), problems, len(lines))
