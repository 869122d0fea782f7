from rulestream.models.base import ModelKind
from rulestream.models.sequence.settings import SequenceSettings

KIND = ModelKind(
    family="sequences",
    description="a sequences model",
    formats={"sequences": "rulestream.stream.formats.sequences:SequenceFormat"},
    settings=SequenceSettings,
    alternatives=("min_support", "min_count"),
    reader="rulestream.models.sequence.reader:SequenceReader",
    writer="rulestream.models.sequence.writer:SequenceWriter",
    withdrawal="rulestream.models.sequence.withdrawal",
    shard="rulestream.models.sequence.shard:SequenceShard",
    finds="pattern",
    daemon_window="1000000",
)
