"""What a user is told about a classifier, in the same words by every interface."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.state import ClassState
from rulestream.models.results import plural

MOST_NAMED = 10

_LEFT_OUT = {
    "identifier": "Left out of the class rules as identifiers or free text",
    "unrelated": "Left out of the class rules for having many values and no clear relation to the class",
}


def on_leaks(state: ClassState) -> Iterator[str]:
    for column in state.leaks:
        yield (
            f"{column} is a likely leak, as it gives the target away. "
            f"If it is known only after the outcome, leave it out with `ignore={column!r}`."
        )


def on_columns(state: ClassState) -> Iterator[str]:
    yield from on_leaks(state)
    for reason, heading in _LEFT_OUT.items():
        if columns := [column for column, why in state.left_out.items() if why == reason]:
            yield f"{heading}: {_some(columns)}. `use` brings a column back."


def on_codes(state: ClassState) -> Iterator[str]:
    for column in state.codes[:MOST_NAMED]:
        yield f"A rule singles out one number of {column}. If its numbers are codes, give `cuts={f'{column}=none'!r}`."


def on_classes(state: ClassState) -> Iterator[str]:
    if named := ", ".join(map(repr, state.stray_labels)):
        yield f"Rows with a label too rare to be a class were left out: {named}."
    if len(state.by_class) > 1 and (
        missed := [name for name, scores in state.by_class.items() if not scores["recall"]]
    ):
        yield f"No held-out record of these classes was predicted rightly: {_some(missed)}."


def on_reading(classifier: Classifier) -> Iterator[str]:
    """The base rates, and how the rules make a prediction."""
    (name, card), *others = cards = classifier.cards.items()
    rates = ", ".join(f"{its_card.base_rate:.1%} have {its_name}" for its_name, its_card in cards)
    yield f"Of {plural(card.rows, 'record')}, {rates}. A rule's confidence is that share among its matches."
    if not classifier.is_additive:
        yield "The riskiest pattern that matches a record decides."
    elif others:
        bases = ", ".join(f"{its_card.base:.2f} for {its_name}" for its_name, its_card in cards)
        yield f"A class scores its base plus the weights of its matching rules, and the highest wins. Bases: {bases}."
    else:
        yield (
            f"A record's log-odds of {name} are {card.base:.2f} plus the weights of the rules that it matches. "
            f"It is flagged from a probability of {card.threshold:.3f}."
        )


class UnseenValues:
    """A tally of the values in some records that a classifier never saw in learning."""

    def __init__(self) -> None:
        self.records, self._counts, self._examples = 0, Counter[str](), dict[str, str]()

    def add(self, records: Iterable[Mapping[str, str]]) -> None:
        for unseen in filter(None, records):
            self.records += 1
            self._counts.update(unseen.keys())
            self._examples = {**unseen, **self._examples}

    def notes(self, among: int) -> list[str]:
        if not self.records:
            return []
        parts = [
            f"{count:,} in {column}, such as {self._examples[column][:60]!r}"
            for column, count in self._counts.most_common(MOST_NAMED)
        ]
        return [
            f"Values never seen in learning are in {self.records:,} of {plural(among, 'record')}: {'; '.join(parts)}."
        ]


def _some(names: Collection[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(list(names)[:MOST_NAMED]) + more
