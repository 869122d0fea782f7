"""The settings that a model remembers. None means "not given": the stored value, or else the default, applies."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, Self

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.fact_settings import FactSettings, GraphSettings
from rulestream.storage.store import Store
from rulestream.stream.settings import InputSettings, Kind, kind_of
from rulestream.stream.windows import Window


@dataclass(frozen=True, kw_only=True)
class ClassSettings:
    method: Literal["beam", "rare"] | None = None
    """For a target: beam search, or the patterns that find most of a rare class. Default: beam."""
    max_rules: int | None = None
    """For a target: the most rules. Default: 30."""
    beta: float | None = None
    """For a target: aim for F-beta; above 1 favours recall. Default: 1."""
    min_recall: float | None = None
    """For a target: aim for precision at this recall instead."""
    min_local_support: float | None = None
    """For the rare method: the least share of the class that a pattern holds. Default: 0.1."""
    min_risk: float | None = None
    """For the rare method: the least relative risk. Default: 2."""
    tune_every: str | None = None
    """How often the daemon tunes: a span such as 1h, so many records, or never. Default: 10m; for documents, never."""
    device: Literal["auto", "cpu", "gpu"] | None = None
    """Where the daemon tunes. Default: auto."""

    def tuning_period(self, default: str) -> Window:
        text = self.tune_every or default
        try:
            return Window.parse("all" if text == "never" else text)
        except UsageError:
            raise UsageError(
                f"--tune-every takes a span such as 1h, a number of records, or never; not {text!r}"
            ) from None


@dataclass(frozen=True, kw_only=True)
class TransactionSettings:
    min_support: float | None = None
    """An itemset is frequent in at least this share of the window. Default: 0.001, with a count of 5."""
    max_length: int | None = None
    """The most items in an itemset, both sides of a rule together; 0 is no limit. Default: 3."""
    max_itemsets: int | None = None
    """Past this many itemsets, the threshold rises until they fit. Default: 5,000,000."""
    hierarchy: str | None = None
    """A table with an item in its first column and ever wider groups in the others; 'none' removes it."""
    bins: int | None = None
    """For tables: how many ranges a numeric column is cut into. Default: 4."""
    binning: Literal["quantile", "width"] | None = None
    """For tables: ranges with equal numbers of rows, or of equal width. Default: quantile."""


@dataclass(frozen=True, kw_only=True)
class Settings(GraphSettings, FactSettings, ClassSettings, TransactionSettings, InputSettings):
    min_count: int | None = None
    """An itemset is frequent, or a first-order rule is kept, from this count."""

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls() if store.is_new else cls(**store.get("settings"))

    @property
    def kind(self) -> Kind | None:
        return self.format and kind_of(self.format)

    def given(self, *names: str) -> dict[str, Any]:
        """The settings that have a value: all of them, or those among `names`."""
        return {name: value for name, value in asdict(self).items() if value is not None and name in (names or [name])}

    def conflict(self, new: "Settings") -> str | None:
        """Why records of the new format cannot join a model with these settings, if so."""
        if not self.format or not new.format:
            return None
        if self.kind != new.kind:
            return f"this is a {self.kind} model, and {new.format} need a {new.kind} model of their own"
        if (self.format == "table") != (new.format == "table"):
            return f"this model reads {self.format}; table rows and baskets cannot share a model"
        if self.kind == "facts" and self.format != new.format:
            return f"this model reads {self.format}; documents and triples cannot share a model"
        return None

    def updated(self, new: "Settings", discard: bool = False) -> Self:
        """These stored settings overridden by new ones, unless that would change the model's kind or lose records."""
        if conflict := self.conflict(new):
            raise RulestreamError(conflict)
        if self.kind and new.window and not discard and not Window.parse(new.window).covers(Window.parse(self.window)):
            raise UsageError(
                f"changing the window from {self.window or 'all'} to {new.window} discards records; add --discard"
            )
        changes = new.given()
        if new.given("min_support", "min_count"):  # given one, only that one applies
            changes |= {"min_support": new.min_support, "min_count": new.min_count}
        if new.given("beta", "min_recall"):
            changes |= {"beta": new.beta, "min_recall": new.min_recall}
        if new.target == "none":
            changes["target"] = None
        if new.format not in (None, self.format):  # the columns of one format mean nothing to another
            changes = dict.fromkeys(["key", "item", "time", "where"]) | changes
        merged = replace(self, **changes)
        foreign = {"facts": TransactionSettings, "transactions": FactSettings}.get(merged.kind or "")
        for field in fields(foreign) if foreign else ():
            if field.name in new.given():
                raise UsageError(f"--{field.name.replace('_', '-')} does not apply to a {merged.kind} model")
        for name in new.given(*(field.name for field in fields(GraphSettings))):
            if merged.format not in (None, "triples"):
                raise UsageError(f"--{name} applies to triples, not to {merged.format}")
        return merged
