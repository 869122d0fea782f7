"""What the formats of facts share: the layout of the file at hand, and the prefixes that files have declared."""

from collections.abc import Mapping, Sequence
from typing import Any

from rulestream.stream.base import Format
from rulestream.stream.files.file import File
from rulestream.stream.formats.extractors import lacks_predicates
from rulestream.stream.formats.fact_layouts import FactLayout, fact_layout, own_predicate
from rulestream.stream.formats.fact_rows import FactColumns, other_columns, refuse_answers, verdict_header
from rulestream.stream.formats.headings import PARTS, FactNames
from rulestream.stream.records import Batch
from rulestream.stream.rows import Header
from rulestream.stream.settings import InputSettings


class FactFormat(Format[Batch]):
    field_settings = "`subject`, `predicate`, `object`, `key` and `time`"

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        self.time_field = settings.time or ("time" if self.needs_times else "")
        self.names = FactNames.of(settings)
        self.layout = FactLayout(Header([*PARTS, "confidence"]))
        self._prefixes: dict[str, str] = {}
        self.file: File | None = None

    @property
    def dialect(self) -> dict[str, Any]:
        """A prefix keeps its first meaning."""
        declared = self.file.syntax.prefixes if self.file and self.file.syntax else {}
        return super().dialect | ({"prefixes": prefixes} if (prefixes := {**declared, **self._prefixes}) else {})

    def restore_dialect(self, dialect: Mapping[str, Any]) -> None:
        super().restore_dialect(dialect)
        self._prefixes = dialect.get("prefixes", {})

    def inspect_file(self, file: File) -> None:
        self.file, self.is_repeatable = file, verdict_header(file) is not None
        self.names = FactNames.of(self.settings)
        if file.is_json and not any(self.names) and lacks_predicates(next(iter(file.sample_values()), None)):
            self.names = FactNames(predicate=f"={own_predicate(file, self.notes)}")
        if file.is_json or file.is_empty:
            return
        self.layout = fact_layout(file, self.names, self.notes)
        own = self.layout.own or Header([])
        for part, column in self.names.columns.items():
            if own.find(column) is None:
                self.unused[part] = f"{file.name} has no column {column!r}"
        if self.names.constant and not self.layout.predicate:
            self.unused["predicate"] = f"{file.name} has predicates of its own"

    def unread_columns(self, file: File, read: Sequence[str]) -> list[str]:
        """Those of the file that are neither a fact's nor among these. Any that hold answers are refused."""
        others = other_columns(self.layout.header, [*read, self.time_field or "time"])
        is_named = self.layout.own_names(*PARTS) != list(PARTS) and any(self.names.columns)
        if self.is_learned and others and not is_named:  # then a column of yes and no is just another column
            refuse_answers(file, self.layout, others)
        return others

    def time_columns(self) -> list[str]:
        """Verdicts need no time."""
        return [self.settings.time] if self.settings.time and not self.is_repeatable else []

    def fact_columns(self) -> FactColumns:
        return FactColumns(self.layout, self.notes, is_exact=bool(self.file and self.file.is_exact))
