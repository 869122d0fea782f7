from rulestream.models.base import ModelKind
from rulestream.models.facts.settings import ATTACHMENTS
from rulestream.models.graph.settings import GraphSettings

KIND = ModelKind(
    family="facts",
    description="a facts model of one graph",
    formats={"triples": "rulestream.stream.formats.triples:TripleFormat"},
    settings=GraphSettings,
    cumulative=("ban",),
    attachments=ATTACHMENTS,
    reader="rulestream.models.graph.reader:GraphReader",
    writer="rulestream.models.graph.writer:GraphWriter",
    withdrawal="rulestream.models.graph.withdrawal",
    why_no_tuning="a graph has no beam search to tune; learning with `budget=2` searches longer",
    why_no_shards="triples form one graph, whose paths would cross from shard to shard; use one model",
)
