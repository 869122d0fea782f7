"""Moving a model's position in a Kafka partition."""

from dataclasses import replace
from pathlib import Path

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.inspection import need_records
from rulestream.models.results import Text, plural
from rulestream.models.writer import Writer
from rulestream.storage.store import Store
from rulestream.stream.kafka.positions import SCHEME, Position, source_name


def seek(model: Path, topic: str, partition: int, offset: int) -> Text:
    if not 0 <= offset < 2**63:
        raise UsageError(f"`offset` is a whole number from 0, not {offset}")
    with Store(model) as store:
        need_records(store, "seeking")
    name = source_name(topic, partition)
    with Writer(model) as writer, writer.transaction():
        positions = {source: Position(**at) for source, at in writer.positions.items() if source.startswith(SCHEME)}
        if name not in positions:
            raise RulestreamError(_unknown(model, name, list(positions)))
        before = positions[name]
        if offset != before.offset or before.loss:
            positions[name] = before.moved(offset, sought=True)
        # A topic from which nothing was learned is checked afresh, from where it now stands.
        ours = [source for source in positions if source.startswith(f"{SCHEME}{topic}/")]
        writer.store.set_positions({name: replace(positions[name], rejected=0, start=None).stored() for name in ours})
    return Text(_consequences(name, before, offset))


def _unknown(model: Path, name: str, known: list[str]) -> str:
    if not known:
        return f"{model} has read nothing from Kafka, so it has no position to move"
    return f"{model} has no position in {name}; `rulestream status` lists those that it has, such as {known[0]}"


def _consequences(name: str, before: Position, offset: int) -> str:
    if before.offset is None:
        return f"{name} will be read from offset {offset}. What lies before it is passed over."
    if offset == before.offset and not before.loss:
        return f"{name} is at offset {offset} already."
    moved = f"Moved {name} from offset {before.offset} to {offset}."
    # Past a cut, the log holds other messages than those that the model has read.
    read = before.offset if before.cut_at is None else before.cut_at
    span = f"{plural(abs(offset - read), 'offset')}, {min(offset, read)} to {max(offset, read) - 1},"
    if offset > read:
        moved += f" The messages at {span} are passed over, and will never be learned."
    elif offset < read:
        moved += f" The messages at {span} will be read again: those that were learned will count twice."
    return f"{moved} The loss is accepted: {before.loss}." if before.loss else moved
