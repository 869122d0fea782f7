from dataclasses import replace

from rulestream.models.association.kind import KIND as ASSOCIATION
from rulestream.models.classification.settings import ClassSettings

KIND = replace(
    ASSOCIATION,
    description="a transactions model with a `target`",
    requires="target",
    settings=ClassSettings,
    alternatives=("beta", "min_recall"),
    cumulative=(*ASSOCIATION.cumulative, "use"),
    reader="rulestream.models.classification.reader:ClassReader",
    writer="rulestream.models.classification.writer:ClassWriter",
    shard=None,
    why_no_shards="class rules are fitted to records, not to counts, so shards cannot have a `target`",
)
