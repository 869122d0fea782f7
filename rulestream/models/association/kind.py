from rulestream.models.association.settings import AssociationSettings
from rulestream.models.base import ModelKind

KIND = ModelKind(
    family="transactions",
    description="a transactions model",
    formats={
        "baskets": "rulestream.stream.formats.baskets:BasketFormat",
        "long": "rulestream.stream.formats.events:LongFormat",
        "events": "rulestream.stream.formats.events:EventFormat",
        "table": "rulestream.stream.formats.tables:TableFormat",
    },
    mixable=("baskets", "long", "events"),
    settings=AssociationSettings,
    alternatives=("min_support", "min_count"),
    cumulative=("ignore",),
    attachments={"hierarchy": "rulestream.stream.files.attachments:read_hierarchy"},
    reader="rulestream.models.association.reader:AssociationReader",
    writer="rulestream.models.association.writer:AssociationWriter",
    withdrawal="rulestream.models.association.withdrawal",
    shard="rulestream.models.association.shard:BasketShard",
    why_no_tuning="tuning needs a class to learn rules for; name it with `target=COLUMN=VALUE`",
    finds="itemset",
    daemon_window="1000000",
)
