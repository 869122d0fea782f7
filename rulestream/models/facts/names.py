"""Which names stand for one entity or one predicate: by aliases, by `sameAs` facts, and by joins."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Self

from rulestream.models.facts.joins import joined, pairs_in
from rulestream.models.facts.questions import Question
from rulestream.models.facts.settings import FactSettings
from rulestream.ontology.phrases import is_free_text, lemma, variant_key
from rulestream.stream.facts import DENIED, Document, Fact, with_confidence
from rulestream.stream.values.names import clean

LEAST_SAME_AS = 0.5
"""A `sameAs` fact of less confidence merges nothing."""

_SAME_AS = re.compile(r"(\S*[:#/])?same[_ -]?as", re.IGNORECASE)


@lru_cache(maxsize=4096)
def is_same_as(predicate: str) -> bool:
    return bool(_SAME_AS.fullmatch(predicate))


def merged(pairs: Collection[tuple[str, str]], preferred: Collection[str] = ()) -> dict[str, str]:
    """A map to one name for each group that the pairs link: a preferred one, else the one most often on the right.

    >>> merged([("NYC", "New York"), ("Big Apple", "NYC")])
    {'NYC': 'New York', 'Big Apple': 'New York'}
    """
    groups, balance = dict[str, list[str]](), Counter[str]()
    for alias, name in dict.fromkeys(pairs):
        balance.update({alias: -1, name: 1} if alias != name else {})
        smaller, larger = sorted((groups.setdefault(end, [end]) for end in (alias, name)), key=len)
        if smaller is not larger:
            larger += smaller
            groups |= dict.fromkeys(smaller, larger)
    chosen = {
        id(group): max(group, key=lambda name: (name in preferred, balance[name], len(name), name))
        for group in {id(group): group for group in groups.values()}.values()
    }
    return {name: chosen[id(group)] for name, group in groups.items() if name != chosen[id(group)]}


@dataclass(frozen=True)
class Names:
    ignore_case: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    joins: Mapping[str, str] = field(default_factory=dict)
    predicates: Collection[str] = ()
    """If given, a spelling that the model has never seen is taken for the one among these that it is a variant of."""

    @classmethod
    def of(cls, aliases: Mapping[str, str] | None, ignore_case: bool) -> Self:
        pairs = [(clean(alias, ignore_case), clean(name, ignore_case)) for alias, name in (aliases or {}).items()]
        ends = {name for _, name in pairs} - {alias for alias, name in pairs if alias != name}
        return cls(ignore_case, merged(pairs, ends))

    def joining(self, uses: Mapping[str, int], settings: FactSettings) -> Self:
        """With the joins for these spellings of predicates. Each alias of a predicate is a join, used or not."""
        names = {self.aliases.get(spelling, spelling) for spelling in uses}
        pairs = [(alias, name) for name in sorted(names) for alias in sorted(self._aliases_of.get(name, ()))]
        pairs += pairs_in(settings.join, self.ignore_case)
        return replace(self, joins=joined(uses, pairs, settings.lemmas == "on"))

    def knowing(self, predicates: Collection[str], settings: FactSettings) -> Self:
        return replace(self, predicates=frozenset(predicates) if settings.lemmas == "on" else ())

    def entity(self, name: str) -> str:
        name = clean(name, self.ignore_case)
        return self.aliases.get(name, name)

    def predicate(self, spelling: str) -> str:
        name = clean(spelling, self.ignore_case)
        if name in self.joins or name in self.predicates:
            return self.joins.get(name, name)
        return self._variants.get(variant_key(name), name) if self._variants else name

    def predicate_asked(self, spelling: str) -> str:
        """A question may inflect a predicate that an extractor gives as a lemma, such as "be locate in"."""
        name = self.predicate(spelling)
        if name in self.predicates or not self._variants:
            return name
        return base if (base := self.predicate(lemma(name))) in self.predicates else name

    def spellings(self, entity: str) -> list[str]:
        """The entity's name, and all its aliases."""
        name = self.entity(entity)
        return [name, *self._aliases_of.get(name, ())]

    def asked(self, question: Question) -> Question:
        subject, object = (name and self.entity(name) for name in (question.subject, question.object))
        predicate = question.predicate and self.predicate_asked(question.predicate)
        return replace(question, subject=subject, predicate=predicate, object=object)

    def triple(self, fact: tuple[str, str, str] | Fact) -> tuple[str, str, str]:
        return self.entity(fact[0]), self.predicate(fact[1]), self.entity(fact[2])

    def document(self, document: Document, refuted: Collection[tuple[str, str, str]] = ()) -> Document:
        """The document under these names, with refuted facts denied. A `sameAs` holds within its document."""
        spellings = set(map(itemgetter(1), document.facts))
        has_same_as = any(map(is_same_as, spellings))
        is_renamed = (self.joins or self._variants) and any(self.predicate(name) != name for name in spellings)
        if not (self.aliases or refuted or has_same_as or is_renamed):
            return document
        facts: list[Fact] = [(*self.triple(fact), fact[3], fact[4], fact[5]) for fact in document.facts]
        facts = [with_confidence(fact, DENIED) if fact[:3] in refuted else fact for fact in facts]
        if not has_same_as:
            return document._replace(facts=facts)
        links = (fact for fact in facts if is_same_as(fact[1]) and (fact[5] is None or fact[5] >= LEAST_SAME_AS))
        within = Names(self.ignore_case, self.merging([(fact[0], fact[2]) for fact in links]))
        others = document._replace(facts=[fact for fact in facts if not is_same_as(fact[1])], aliases=within.aliases)
        return within.document(others, set(map(within.triple, refuted)))

    def merging(self, pairs: Collection[tuple[str, str]]) -> dict[str, str]:
        """The further aliases that `sameAs` facts give. A name that the user chose is kept."""
        return merged(pairs, self._aliases_of)

    @cached_property
    def _aliases_of(self) -> dict[str, list[str]]:
        return inverted(self.aliases)

    @cached_property
    def _variants(self) -> dict[str, str]:
        if not is_free_text(self.predicates):
            return {}
        return {variant_key(name): self.joins.get(name, name) for name in sorted([*self.joins, *self.predicates])}


def inverted(names: Mapping[str, str]) -> dict[str, list[str]]:
    others: dict[str, list[str]] = {}
    for other, name in names.items():
        others.setdefault(name, []).append(other)
    return others
