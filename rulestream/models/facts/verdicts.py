"""What `learn` tells of the verdicts that it took."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from rulestream.models.facts.names import Names
from rulestream.models.results import plural
from rulestream.rules.suggestions import did_you_mean, nearest
from rulestream.stream.facts import Verdict

MOST_CHECKED = 10_000
MOST_NAMED = 5


class Mismatch(NamedTuple):
    """A name in a verdict that is not among the known ones."""

    owner: str
    kind: str
    name: str
    known: Iterable[str]


class VerdictTally:
    def __init__(self) -> None:
        self._first, self._counts = list[Verdict](), Counter[bool]()

    def add(self, verdicts: list[Verdict]) -> None:
        self._counts.update(verdict.truth for verdict in verdicts)
        self._first += verdicts[: MOST_CHECKED - len(self._first)]

    def remarks(self, mismatches: Callable[[list[Verdict]], Iterable[Mismatch | None]]) -> Iterator[str]:
        if not (total := self._counts.total()):
            return
        yield f"Took {plural(total, 'verdict')}: {self._counts[True]:,} true and {self._counts[False]:,} false."
        if found := list(filter(None, mismatches(self._first))):
            among = f"the first {MOST_CHECKED:,}" if total > MOST_CHECKED else "them"
            yield f"{len(found):,} of {among} name{'s' * (len(found) == 1)} something that the model does not hold."
        for owner, kind, name, known in list({one[:3]: one for one in found}.values())[:MOST_NAMED]:
            yield f"{owner} has no {kind} {name!r:.100}{did_you_mean(nearest(name, known))}"


def mismatch(
    verdict: Verdict, names: Names, entities: Collection[str], predicates: Collection[str], owner: str = "The model"
) -> Mismatch | None:
    for name in (verdict.subject, verdict.object):
        if names.entity(name) not in entities:
            return Mismatch(owner, "entity", name, entities)
    is_known = names.predicate(verdict.predicate) in predicates
    return None if is_known else Mismatch("The model", "predicate", verdict.predicate, predicates)
