from rulestream.models.base import ModelKind
from rulestream.models.documents.settings import DocumentSettings
from rulestream.models.facts.settings import ATTACHMENTS

KIND = ModelKind(
    family="facts",
    description="a facts model",
    formats={"documents": "rulestream.stream.formats.documents:DocumentFormat"},
    settings=DocumentSettings,
    cumulative=("ban",),
    attachments=ATTACHMENTS,
    reader="rulestream.models.documents.reader:DocumentReader",
    writer="rulestream.models.documents.writer:DocumentWriter",
    shard="rulestream.models.documents.shard:DocumentShard",
)
