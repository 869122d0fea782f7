"""What a reader can ask of a facts model. The records are those of `--output jsonl`, ready for JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulestream.models.documents.reader import desk
from rulestream.models.facts import state as fact_reading
from rulestream.models.facts.answers import Answers, Question
from rulestream.models.facts.spelling import unknown
from rulestream.models.settings import Settings
from rulestream.rules.arrays import Bools
from rulestream.rules.measures import at_least
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.suggestions import nearest
from rulestream.storage.store import Store
from rulestream.stream.facts import Change, Document
from rulestream.stream.values.names import clean

Record = dict[str, Any]

WORTH_READING = 0.1
FILTERS = {"all", "if_", "then", "min_confidence", "min_count"}
"""Those that first-order rules share with association rules."""


@dataclass
class Chosen:
    """The rules that passed some filters, and what to tell of the rest."""

    rules: HornRules
    total: int
    hidden: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def keep(self, chosen: HornRules | Bools, why: str) -> None:
        before, self.rules = len(self.rules), chosen if isinstance(chosen, HornRules) else self.rules[chosen]
        if len(self.rules) < before:
            self.hidden.append(f"{before - len(self.rules):,} {why}")


def choose_rules(
    store: Store,
    *,
    all: bool = False,
    if_: Sequence[str] = (),
    then: Sequence[str] = (),
    min_confidence: float | None = None,
    min_count: int | None = None,
    heads: str | None = None,
    top_per_head: int | None = None,
) -> Chosen:
    published, stated = fact_reading.rules(store), fact_reading.stated(store)
    predicates, ignore_case = published.schema.predicates, bool(Settings.stored(store).ignore_case)
    chosen = Chosen(published, len(published))

    def numbers(names: Sequence[str]) -> list[int]:
        joins = store.get("graph", {}).get("joins", {}) if names else {}
        wanted = [joins.get(name, name) for name in (clean(name, ignore_case) for name in names)]
        chosen.remarks += [unknown("predicate", n, nearest(n, predicates)) for n in wanted if n not in predicates]
        return [predicates.index(name) if name in predicates else len(predicates) for name in wanted]

    counts = np.array([stated.get(name, 0) for name in predicates], int)
    chosen.keep(published.oriented(counts, heads, top_per_head), "by --heads or --top-per-head")
    for number in numbers(if_):
        chosen.keep(np.asarray((chosen.rules.steps // 2 == number).any(axis=1)), "by --if")
    chosen.keep(np.isin(chosen.rules.head, numbers(then)) | (not then), "by --then")
    chosen.keep(chosen.rules.count >= (min_count or 0), f"below --min-count {min_count}")
    confident = at_least(chosen.rules.count, chosen.rules.body_count, min_confidence or 0)
    chosen.keep(confident, f"below --min-confidence {min_confidence}")
    chosen.keep((chosen.rules.weight >= WORTH_READING) | all, f"with a weight below {WORTH_READING}, which --all shows")
    return chosen


def query(store: Store, *, depth: int | None = None, limit: int | None = None, **question: Any) -> list[Record]:
    """The keywords are those of `Question`."""
    answers = desk(store, depth).query(Question(limit=limit or None, **question))
    return list(records(answers))


def infer(
    store: Store, documents: Iterable[Change], *, depth: int | None = None, limit: int | None = None, **question: Any
) -> list[Record]:
    """Retractions and verdicts are passed over. A document without an id gets its place, from 0."""
    answers = desk(store, depth).infer(named(documents), Question(limit=limit or None, **question))
    return list(records(answers))


def infer_each(store: Store, documents: Iterable[Document], most: int) -> Iterator[Record]:
    """For each document in turn: its id, at most so many inferred `facts`, the likeliest first, and their `total`."""
    for id, answers in fact_reading.reasoner(store).infer_each(documents, most):
        facts = [{name: value for name, value in fact.items() if name != "document"} for fact in records(answers)]
        yield {"document": id, "facts": facts, "total": answers.total}


def calibration(store: Store) -> list[Record]:
    """Bins of `probability`, `observed` and `count`, on evidence that the weights were not fitted to."""
    return [dict(zip(("probability", "observed", "count"), row, strict=True)) for row in store.get("calibration", [])]


def named(changes: Iterable[Change]) -> Iterator[Document]:
    documents = (change for change in changes if isinstance(change, Document))
    return (document._replace(id=document.id or str(place)) for place, document in enumerate(documents))


def records(answers: Answers, **more: Any) -> Iterator[Record]:
    for document, subject, predicate, object, probability, exact, stated, because in answers:
        record = {**more, "document": document, "subject": subject, "predicate": predicate, "object": object}
        record["probability"], record["exact"], record["stated"] = probability, exact, stated
        yield record if because is None else record | {"because": because}
