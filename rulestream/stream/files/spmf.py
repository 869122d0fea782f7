"""SPMF's text files: numbered items, a basket or a sequence a line, and lines that give the numbers names."""

import re

from rulestream.stream.files.syntax import Blocks, LineSyntax
from rulestream.stream.rows import TextRow

_NAME = re.compile(r"@ITEM=(\d+)=(.+)")
_DECLARATIONS = ("@ITEM=", "@CONVERTED_FROM")
_REMARKS = ("@", "#", "%")
_WITH_UTILITIES = re.compile(r"\d+( \d+)*+ ?:-?[\d.]+:[-\d. ]+(:\d+)?\s*")
_NUMBERS = re.compile(r"\d[\d ]*\s*")
_TIME = re.compile(r"<\d+>")


def spmf_syntax(lines: list[str]) -> "Spmf | None":
    data = [line for line in lines if line.strip() and not line.startswith(_REMARKS)][:500]
    if 2 * sum(line.split()[-1] == "-2" and " -1" in line for line in data) > len(data):
        return Spmf("sequences")
    has_remarks = bool(lines) and lines[0].startswith(_REMARKS) and bool(data) and all(map(_NUMBERS.fullmatch, data))
    has_utilities = 2 * sum(map(bool, map(_WITH_UTILITIES.fullmatch, data))) > len(data)
    if has_remarks or has_utilities or any(line.startswith(_DECLARATIONS) for line in lines[:500]):
        return Spmf("baskets", "sequences")
    return None


class Spmf(LineSyntax):
    """In a sequence, -1 ends a set of events at one time, and -2 the whole. Those two stay in the rows."""

    name, is_exact = "SPMF", True

    def __init__(self, *formats: str) -> None:
        self.formats, self._names = formats, dict[str, str]()

    def blocks(self, blocks: Blocks) -> Blocks:
        for block in blocks:
            self._names |= {name[1]: name[2] for name in map(_NAME.match, block) if name}
            yield block

    def row(self, line: str) -> TextRow:
        """Utilities, which follow a colon, and times, which stand in angle brackets, are passed over."""
        words = [] if line.startswith(_REMARKS) else line.partition(":")[0].split()
        return [self._names.get(word, word) for word in words if not _TIME.fullmatch(word)]
