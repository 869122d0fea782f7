"""Reading files the way a transactions model would, without learning from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.cli.options import Dialect
from rulestream.cli.output import say
from rulestream.model.settings import Settings
from rulestream.rules.arrays import Ints
from rulestream.stream.batches import Baskets
from rulestream.stream.file_source import FileSource
from rulestream.stream.files import File
from rulestream.stream.formats import FORMATS, detect
from rulestream.stream.sessions import NO_GAP, gather
from rulestream.stream.tables import TableFormat
from rulestream.stream.times import parse_span


def read_records(
    paths: Sequence[str], settings: Settings, dialect: Dialect, classes: dict[str, Any] | None = None
) -> Iterator[tuple[Baskets, Ints]]:
    """Batches of whole baskets, and each one's row number, in which rejected rows count too.

    `classes` is the state of the model's class rules, whose columns must be there and keep their types.
    """
    events, rows = [], 0
    for file in (File(path, dialect.encoding, dialect.delimiter) for path in paths):
        format = FORMATS[detect(file, settings, settings.format)](replace(settings, window=None))
        if classes and isinstance(format, TableFormat):
            format.numeric_columns, format.text_columns = (
                set(classes["numeric"]),
                {*classes["text"]} - {*classes["numeric"]},
            )
            rules = (rule for card in classes["cards"].values() for rule in card["rules"])
            format.required += sorted({column for conditions, *_ in rules for column, _, _ in conditions})
        for chunk in FileSource(file, format):
            for reject in chunk.rejects[:1]:
                say(f"Left out {len(chunk.rejects):,} of {file.name}, such as line {reject.position}: {reject.reason}")
            if chunk.batch.keys is None:
                numbers = rows + np.arange(len(chunk.batch) + len(chunk.gaps))
                yield chunk.batch, np.delete(numbers, list(chunk.gaps))
                rows += len(numbers)
            elif len(chunk.batch):
                events.append(chunk.batch)
    if events:
        baskets = gather(Baskets.join(events), parse_span(settings.pause) if settings.pause else NO_GAP)
        yield baskets, np.arange(len(baskets))


def read_all(
    paths: Sequence[str], settings: Settings, dialect: Dialect, classes: dict[str, Any] | None = None
) -> Baskets:
    return Baskets.join([batch for batch, _ in read_records(paths, settings, dialect, classes)] or [Baskets.of([])])
