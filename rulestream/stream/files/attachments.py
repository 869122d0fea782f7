"""The files that settings name."""

from rulestream.errors import RulestreamError
from rulestream.stream.files.delimited import find_header
from rulestream.stream.files.file import File
from rulestream.stream.values.names import clean


def read_hierarchy(path: str, encoding: str) -> list[list[str]]:
    rows = File(path, encoding).rows()
    return rows[find_header(rows, []) or 0 :] or [[]]


def read_labels(path: str, _encoding: str) -> dict[str, str]:
    """Words for opaque names such as P27, from two columns or a JSON object like DocRED's rel_info.json. In UTF-8."""
    file = File(path)
    if file.is_json:
        pairs = [pair for value in file.sample_values() if isinstance(value, dict) for pair in value.items()]
    else:
        pairs = [(row[0], " ".join(row[1:]) if file.delimiter is None else row[1]) for row in file.rows() if row[1:]]
    if not pairs:
        raise RulestreamError(f"{path} holds no labels; each row needs a name and its words, as in P27,citizenship")
    return {clean(name, ignore_case=True): str(label) for name, label in pairs}
