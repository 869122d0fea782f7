"""Background knowledge, which the user gives and the data cannot overrule: an ontology, and banned rules."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rulestream.models.facts.labels import Labels
from rulestream.models.facts.settings import banned_rules
from rulestream.models.results import plural
from rulestream.ontology.declared import Ontology
from rulestream.rules.relational.facts import Schema
from rulestream.rules.relational.rules import HornRules
from rulestream.rules.relational.syntax import renamed

MOST_NAMED = 10


@dataclass(frozen=True)
class Background:
    ontology: Ontology = field(default_factory=Ontology)
    bans: Sequence[str] = ()
    labels: Mapping[str, str] | None = None
    imports_chain: bool = True
    """False once a file of rules has come that has a depth of its own."""
    shown: tuple[Mapping[str, str], Mapping[str, str]] | None = None
    """All the labels and the prefixes that names are shown with, where the records add to `labels`."""

    def allowed(self, rules: HornRules, joins: Mapping[str, str]) -> HornRules:
        """A ban covers the rules with its head and path, whatever their types and `stated` atoms."""
        if not self.bans:
            return rules
        idea = (rules + self._banned(rules.schema.predicates, joins)).idea
        return rules[~np.isin(idea[: len(rules)], idea[len(rules) :])]

    def given_rules(self, imported: HornRules, predicates: Collection[str], joins: Mapping[str, str]) -> HornRules:
        """The imported rules and the ontology's, under the names that their predicates have in the data."""
        rules = imported | HornRules.of(self.ontology.rules([*predicates, *joins])) if self.ontology else imported
        names = replace(rules.schema, predicates=tuple(map(self._namer(predicates, joins), rules.schema.predicates)))
        return self.allowed(replace(rules, schema=names).renumbered_for(names | Schema()), joins)

    def chains(self, imported: HornRules, given: HornRules) -> bool:
        """Whether the given rules are to be applied to each other's results, until nothing more follows."""
        may_chain = self.imports_chain and (len(imported) or self.ontology.is_transitive)
        return bool(may_chain and np.isin(given.steps // 2, given.head).any())

    def ontology_remarks(self, predicates: Collection[str]) -> Iterator[str]:
        yield f"Took {plural(self.ontology.axiom_count, 'axiom')} from the ontology."
        if predicates and (names := self.ontology.unmatched(predicates)):
            shown = ", ".join(f"{name!r:.100}" for name in names[:MOST_NAMED])
            more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
            yield f"No predicate of the records matches these of its properties: {shown}{more}."

    def remarks(self, predicates: Collection[str], joins: Mapping[str, str]) -> Iterator[str]:
        if predicates and self.ontology and not self.ontology.is_about([*predicates, *joins]):
            yield "No predicate has the IRI, the local name or the label of a property in the ontology."
        for name in self._banned(predicates, joins).schema.predicates if predicates else ():
            if name not in predicates:
                yield f"A banned rule names the predicate {name!r:.100}, which the model does not have."

    def _banned(self, predicates: Collection[str], joins: Mapping[str, str]) -> HornRules:
        return HornRules.of(banned_rules(renamed(text, self._namer(predicates, joins)) for text in self.bans))

    def _namer(self, predicates: Collection[str], joins: Mapping[str, str]) -> Callable[[str], str]:
        """What gives the data's name for one in a rule. AMIE's rules have lost their angle brackets."""
        words, prefixes = self.shown or (self.labels, None)
        labels = Labels(words, predicates, prefixes)

        def name_of(name: str) -> str:
            known = next((own for own in (joins.get(name), name, f"<{name}>") if own in predicates), None)
            return known or joins.get(name) or labels.entity(labels.predicate(name))

        return name_of
