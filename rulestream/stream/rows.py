"""The rows of a delimited file or a sheet, and the header that names their cells."""

from rulestream.stream.values.names import clean, column_name

TextRow = list[str]


class Header:
    """The column names of a delimited file, which match in any letter case."""

    def __init__(self, names: TextRow, delimiter: str | None = ",") -> None:
        self.cells = names
        self.names = [clean(name) for name in names]
        self.delimiter = delimiter
        self._places = {column_name(name): place for place, name in reversed(list(enumerate(names)))}

    def find(self, name: str) -> int | None:
        return self._places.get(column_name(name))

    def __getitem__(self, name: str) -> int:
        return self._places[column_name(name)]

    def fit(self, row: TextRow) -> TextRow:
        """The row with one cell for each column. Spreadsheets drop and add empty cells at the end."""
        width = len(self.names)
        if len(row) == width:
            return row
        if any(map(str.strip, row[width:])) or (len(row) == 1 and width > 2):
            raise ValueError(f"its cells number {len(row)}, and the header's {width}")
        return (row + [""] * width)[:width]
