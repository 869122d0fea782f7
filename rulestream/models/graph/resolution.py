"""From the records as they came to the facts that stand, after aliases, `sameAs`, denials and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rulestream.models.facts.names import LEAST_SAME_AS, Names, inverted, is_same_as
from rulestream.rules.arrays import Floats, Ints
from rulestream.rules.relational.graph.edges import packed, unpacked
from rulestream.stream.facts import CONFIRMED, DENIED, REFUTED, Statement, undenied_share
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME


class Resolution(NamedTuple):
    snapshot: dict[str, Any]
    """The same rows, with one number for each entity. Only those with a confidence above 0 are facts."""
    names: Names
    """With the aliases that `sameAs` facts give."""
    settled: Mapping[tuple[str, str, str], bool]
    """The facts that a verdict calls true or false, and those that are only ever denied."""
    verdicts: Mapping[tuple[str, str, str], bool]
    """The same, without the denied ones."""


def resolved(snapshot: dict[str, Any], names: Names) -> Resolution:
    rows, (entities, spellings, types) = snapshot["rows"], snapshot["names"]
    is_link = np.array(list(map(is_same_as, spellings)), bool)
    if not (names.aliases or is_link.any() or (rows["confidence"] < 0).any() or (rows["confidence"] > 1).any()):
        return Resolution(snapshot, names, {}, {})
    subject, step, object = unpacked(rows["fact"])
    predicates = [names.joins.get(spelling, spelling) for spelling in spellings]
    predicate, is_link = _first_numbers(predicates)[step // 2], is_link[step // 2]

    def renamed(aliases: Mapping[str, str]) -> tuple[list[str], Ints, Floats]:
        named = [aliases.get(name, name) for name in entities]
        entity = _first_numbers(named) if aliases else np.arange(len(named))
        return named, entity, _confidences(packed(entity[subject], 2 * predicate, entity[object]), rows)

    named, entity, confidence = renamed(names.aliases)
    if len(links := np.flatnonzero(is_link & (confidence >= LEAST_SAME_AS))):
        more = names.merging([(named[subject[row]], named[object[row]]) for row in links.tolist()])
        names = replace(names, aliases={alias: more.get(name, name) for alias, name in names.aliases.items()} | more)
        named, entity, confidence = renamed(names.aliases)
    marks = {
        (named[subject[row]], predicates[predicate[row]], named[object[row]]): confidence.item(row)
        for row in np.flatnonzero((confidence < 0) | (confidence > 1)).tolist()
    }
    settled = {fact: mark > 0 for fact, mark in marks.items()}
    verdicts = {fact: mark > 0 for fact, mark in marks.items() if mark != DENIED}
    rows = rows.copy()
    rows["fact"] = packed(entity[subject], step, entity[object])
    rows["confidence"] = np.where(is_link, 0, confidence.clip(0, 1))
    return Resolution(snapshot | {"rows": rows, "names": [named, spellings, types]}, names, settled, verdicts)


def _first_numbers(names: Sequence[str]) -> Ints:
    first: dict[str, int] = {}
    return np.array([first.setdefault(name, number) for number, name in enumerate(names)], np.int64)


def _confidences(facts: Ints, rows: Any) -> Floats:
    """For each row, its fact's last verdict, else its best confidence less the share of denials, else `DENIED`."""
    claim, fact = rows["confidence"], np.unique(facts, return_inverse=True)[1]
    best = np.zeros(fact.max(initial=-1) + 1)
    np.maximum.at(best, fact, claim)
    best *= undenied_share(fact, claim, rows["records"])
    best[(best == 0) & (np.bincount(fact, claim == DENIED) > 0)] = DENIED
    verdicts = np.flatnonzero(np.isin(claim, (REFUTED, CONFIRMED)))
    for row in verdicts[np.argsort(rows["number"][verdicts])].tolist():
        best[fact[row]] = claim[row]
    return np.asarray(best[fact])


def with_every_spelling(statements: Sequence[Statement], names: Names) -> Iterator[Statement]:
    """Each retraction is repeated for every spelling of its fact, unless that is a `sameAs`."""
    joined = inverted(names.joins)
    for statement in statements:
        yield statement
        fact, _, is_retraction = statement
        if is_retraction and not is_same_as(fact[1]):
            predicate, given = names.predicate(fact[1]), tuple(clean(name, names.ignore_case) for name in fact[:3])
            subjects, objects = map(names.spellings, fact[:3:2])
            for triple in product(subjects, [predicate, *joined.get(predicate, ())], objects):
                if triple != given:
                    yield (*triple, None, None, None), NO_TIME, True
