"""A whole kind of model: each line is a word, and a rule says that a word is common."""

from collections import Counter
from dataclasses import dataclass

from rulestream.models.base import KindReader, KindWriter, ModelKind
from rulestream.models.results import ListTable
from rulestream.stream.base import Format
from rulestream.stream.formats.validation import decode_each


@dataclass(frozen=True, kw_only=True)
class WordSettings:
    """Common words"""

    least: int = 2
    """A word is common from this count."""


class WordFormat(Format):
    def columns(self):
        return None

    def from_messages(self, messages, decoder):
        return decode_each(messages, lambda message: str(decoder.parse(message.value)))

    def from_rows(self, rows, header):
        return decode_each(rows, " ".join)


class WordWriter(KindWriter):
    def __init__(self, store, settings):
        self.store, self.least = store, settings.typed(WordSettings).least
        self.counts = Counter(store.get("words", {}))

    def add(self, batch):
        self.counts.update(batch)
        self.store.set("words", self.counts)
        return len(batch)

    def publish(self, wait):
        common = [{"rule": word, "count": count} for word, count in self.counts.most_common() if count >= self.least]
        self.store.set("common", common)
        return {"window_records": self.counts.total(), "min_count": self.least, "rules": len(common)}


class WordReader(KindReader):
    def rules(self, **options):
        return ListTable(self.store.get("common"), ["rule", "count"], "rule")


KIND = ModelKind(
    family="words",
    description="a model of words",
    formats={"words": f"{__name__}:WordFormat"},
    settings=WordSettings,
    reader=f"{__name__}:WordReader",
    writer=f"{__name__}:WordWriter",
)
