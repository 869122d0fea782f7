"""Taking the last records of a chunk back from a sequences model."""

import numpy as np

from rulestream.models.association import basket_rows
from rulestream.models.sequence.window import in_time_order
from rulestream.models.sequence.writer import SequenceWriter
from rulestream.models.writer import Writer
from rulestream.stream.chunks import Chunk


def commit(writer: Writer, chunk: Chunk, first: int) -> list[int]:
    """A record is known by its serial."""
    learner = _model(writer).learner
    order, serial = in_time_order(chunk.batch, learner.window.window), learner.next_serial
    writer.commit(chunk)
    places = np.arange(first, len(chunk.batch)) if order is None else np.flatnonzero(order >= first)
    return [serial + place for place in places.tolist()]


def withdraw(writer: Writer, serials: list[int]) -> int:
    model = _model(writer)
    model.compact()
    size = model.learner.window.size
    basket_rows.keep_only(writer.store, np.setdiff1d(model.learner.window.serials(), serials))
    writer.recover()
    return size - _model(writer).learner.window.size


def _model(writer: Writer) -> SequenceWriter:
    assert isinstance(writer.model, SequenceWriter)
    return writer.model
