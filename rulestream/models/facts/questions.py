"""A question about facts, and its answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from rulestream.errors import UsageError
from rulestream.inference.proofs import Reason
from rulestream.models.arguments import as_limit
from rulestream.models.graph_stores import Terms, neo4j, turtle
from rulestream.models.results import PAGE_ROWS, ListTable, Row

LEAST_PROBABILITY = 0.1


@dataclass(frozen=True, kw_only=True)
class Question:
    subject: str | None = None
    predicate: str | None = None
    object: str | None = None
    document: str | None = None
    min_probability: float | None = None
    """None is `LEAST_PROBABILITY`, but a graph then keeps its best candidates for an entity and a predicate."""
    stated: bool = False
    """Whether to give the stated facts too."""
    explain: bool = False
    limit: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "limit", as_limit(self.limit))
        if not 0 <= self.least <= 1:
            raise UsageError(f"`min_probability` is a share from 0 to 1, not {self.min_probability}")

    @property
    def least(self) -> float:
        return LEAST_PROBABILITY if self.min_probability is None else self.min_probability


class Answer(NamedTuple):
    document: str | None
    """None in a graph."""
    subject: str
    predicate: str
    object: str
    probability: float
    exact: bool
    """False for a seeded estimate."""
    stated: bool
    because: list[Reason] | None = None
    conditional_probability: float | None = None
    """In a graph, the probability given that the question has an answer which the graph lacks."""

    def __getitem__(self, key: Any) -> Any:
        """A field may be named as in any other row."""
        return getattr(self, key) if isinstance(key, str) else tuple.__getitem__(self, key)

    def citing(self, verdict: bool | None) -> "Answer":
        """The answer with any verdict on its fact as the first reason, if reasons were asked for."""
        if verdict is None or self.because is None:
            return self
        reason = {"rule": "verdict", "weight": 1.0, "facts": [], "weaker_rules": 0, "verdict": verdict}
        return self._replace(because=[reason, *self.because])


class Answers(ListTable):
    """Each is an `Answer`, the most probable first."""

    columns: Sequence[str] = Answer._fields
    noun = "fact"
    best_below = 0.0
    """The highest probability that fell short of the threshold."""
    only_stated = 0
    """How many facts fitted the pattern, but were left out as stated."""
    with_labels: Callable[[Row], Row] | None = None
    terms = Terms()

    def to_turtle(self) -> str:
        """The facts in Turtle, each with an `rdf:Statement` that holds its probability."""
        return turtle(self.head(None), self.terms)

    def to_neo4j(self) -> str:
        """The facts as a file of relationships in Neo4j's CSV."""
        return neo4j(list(self.head(None)))

    def head(self, count: int | None = PAGE_ROWS) -> Iterator[Row]:
        """Spelt out, because `_asdict` takes three times as long, and there may be millions."""
        for document, subject, predicate, object, probability, exact, stated, because, conditional in islice(
            self, count
        ):
            row = {
                "document": document,
                "subject": subject,
                "predicate": predicate,
                "object": object,
                "probability": probability,
                "exact": exact,
                "stated": stated,
            }
            if because is not None:
                row["because"] = because
            if conditional is not None:
                row["conditional_probability"] = conditional
            yield self.with_labels(row) if self.with_labels else row


def about(entity: str, ask: Callable[..., Any], options: dict[str, Any], least_first: bool = False) -> Answers:
    """The answers with this entity as their subject, and those with it as their object, in one order."""
    if options.get("subject") or options.get("object"):
        raise UsageError("`entity` stands for the subject or the object; give it or them")
    answers: Answers = ask(**options | {"subject": entity})
    more: Answers = ask(**options | {"object": entity})
    known = {answer[:4] for answer in answers}
    new = [answer for answer in more if answer[:4] not in known]
    total = (answers.total or len(answers)) + (more.total or len(more)) - (len(more) - len(new))
    merged = sorted([*answers, *new], key=attrgetter("probability"), reverse=not least_first)
    notes = [] if merged else list(dict.fromkeys([*answers.notes, *more.notes]))
    answers[:], answers.total, answers.notes = merged[: options.get("limit") or None], total, notes
    return answers
