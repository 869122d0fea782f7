"""The file of a `--batch` option, which has a question on each line."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import orjson


def json_lines(path: str) -> Iterator[Any]:
    """Each line's value. A blank line gives None, and one that is not JSON its text."""
    from rulestream.stream.files.file import File  # slow to import, for a command that has one question

    for line in chain.from_iterable(File(path).blocks()):
        try:
            yield orjson.loads(line)
        except orjson.JSONDecodeError:
            yield line.strip() or None
