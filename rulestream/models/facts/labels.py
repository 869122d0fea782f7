"""Words for opaque names such as P27. They are shown beside the names, and a question may use them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from rulestream.models.facts.questions import Question
from rulestream.models.results import Row, label_field
from rulestream.rules.relational.syntax import renamed
from rulestream.stream.values.names import clean

_NAMES = ("subject", "predicate", "object", "head")
_RULES = ("rule", "constraint")


class Labels:
    def __init__(
        self,
        labels: Mapping[str, str] | None,
        predicates: Collection[str] = (),
        prefixes: Mapping[str, str] | None = None,
    ) -> None:
        """Names and labels match in any letter case. An IRI with no label is shown with its prefix, as in ex:ann."""
        self._exact, self._known, self._prefixes = labels or {}, predicates, prefixes or {}
        self._labels = {
            clean(name, ignore_case=True): label for name, label in self._exact.items() if "://" not in name
        }
        self._longest_first = sorted(self._prefixes.items(), key=lambda pair: (len(pair[1]), pair[0]), reverse=True)
        folded = {name.lower(): name for name in predicates} if labels else {}
        self._predicates, self._entities = dict[str, str](), dict[str, str]()
        for name, label in self._exact.items():
            predicate = name if name in predicates else None if "://" in name else folded.get(name.lower())
            (self._predicates if predicate else self._entities).setdefault(clean(label, True), predicate or name)

    def __bool__(self) -> bool:
        return bool(self._exact or self._prefixes)

    def label(self, name: str) -> str:
        if label := self._exact.get(name) or self._labels.get(name.lower()):
            return label
        short = (f"{prefix}:{name[len(iri) :]}" for prefix, iri in self._longest_first if iri and name.startswith(iri))
        return next(short, name)

    def predicate(self, asked: str) -> str:
        if asked in self._known:
            return asked
        return self._predicates.get(clean(asked, ignore_case=True)) or self._expanded(asked, self._known.__contains__)

    def entity(self, asked: str, is_known: Callable[[str], bool] = bool) -> str:
        return self._entities.get(clean(asked, ignore_case=True)) or self._expanded(asked, is_known)

    def _expanded(self, name: str, is_known: Callable[[str], bool]) -> str:
        """The IRI for a prefixed name, one in angle brackets, or a name without its prefix if only one fits."""
        if not self._prefixes:
            return name
        prefix, colon, rest = name.partition(":")
        if colon and prefix in self._prefixes and not rest.startswith("//"):
            return self._prefixes[prefix] + rest
        if name.startswith("<") and name.endswith(">"):
            return name[1:-1]
        fitting = set() if is_known(name) else set(filter(is_known, (iri + name for iri in self._prefixes.values())))
        return fitting.pop() if len(fitting) == 1 else name

    def asked(self, question: Question, is_entity: Callable[[str], bool] = bool) -> Question:
        subject, object = (name and self.entity(name, is_entity) for name in (question.subject, question.object))
        predicate = question.predicate and self.predicate(question.predicate)
        return replace(question, subject=subject, predicate=predicate, object=object)

    def columns(self, columns: Collection[str]) -> list[str]:
        return [*columns, *(label_field(name) for name in columns if self and name in _NAMES + _RULES)]

    def added_to(self, row: Row) -> Row:
        """The row with a label beside each name and rule, down through its proof. The names stay as they are."""
        return self._labelled(row, label_field)

    def in_place(self, row: Row) -> Row:
        """The same, with the labels instead of the names."""
        return self._labelled(row, str) if self else row

    def _labelled(self, row: Row, field: Callable[[str], str]) -> Row:
        new: Row = {field(name): self.label(row[name]) for name in _NAMES if row.get(name)}
        new |= {field(name): renamed(row[name], self.label) for name in _RULES if name in row}
        for name in row.keys() & {"because", "facts"}:
            new[name] = [self._labelled(part, field) for part in row[name]]
        if "missing" in row:
            new["missing"] = self._labelled(row["missing"], field)
        return row | new
