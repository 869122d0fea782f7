"""Reading files the way a transactions model would, without learning from them."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulestream.cli.options import Dialect
from rulestream.cli.output import say_left_out
from rulestream.models.queries import format_to_read
from rulestream.models.settings import Settings
from rulestream.rules.arrays import Ints
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.sessions import gap_of, gather


def read_records(
    paths: Sequence[str], store: Store, dialect: Dialect, to_classify: bool = False
) -> Iterator[tuple[Baskets, Ints]]:
    """Batches of whole baskets, and each one's row number, in which rejected rows count too."""
    settings, events, rows = Settings.stored(store), [], 0
    for file in (File(path, dialect.encoding, dialect.delimiter) for path in paths):
        for chunk in FileSource(file, format_to_read(store, to_classify)):
            say_left_out(chunk.rejects)
            if chunk.batch.keys is None:
                numbers = rows + np.arange(len(chunk.batch) + len(chunk.gaps))
                yield chunk.batch, np.delete(numbers, list(chunk.gaps))
                rows += len(numbers)
            elif len(chunk.batch):
                events.append(chunk.batch)
    if events:
        baskets = gather(Baskets.join(events), gap_of(settings.pause))
        yield baskets, np.arange(len(baskets))


def read_all(paths: Sequence[str], store: Store, dialect: Dialect) -> Baskets:
    return Baskets.join([batch for batch, _ in read_records(paths, store, dialect)] or [Baskets.of([])])
