"""An RDFS or OWL ontology, as rules and constraints on the names that the data use."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations, product
from typing import TypeVar

from rulestream.errors import UsageError
from rulestream.ontology.constraints import Constraint, Constraints
from rulestream.rules.relational.rules import Constants, Rule, Step

RDF, RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
MOST_RULES = 200_000

_TOP_CLASSES = (f"{OWL}Thing", f"{RDFS}Resource")
_AXIOMS = {
    **{f"{RDFS}{name}": name for name in ("subPropertyOf", "subClassOf", "domain", "range", "label")},
    **{f"{OWL}{name}": name for name in ("inverseOf", "equivalentProperty", "propertyDisjointWith")},
    **{f"{OWL}{name}": name for name in ("equivalentClass", "disjointWith")},
}
_TRAITS = {f"{OWL}{name}Property": name for name in ("Functional", "InverseFunctional", "Symmetric", "Asymmetric")}
_TRAITS[f"{OWL}TransitiveProperty"] = "Transitive"

Node = TypeVar("Node")
Value = TypeVar("Value")


class Ontology:
    """A term is the predicate or type that has its IRI, its local name or its label, in any case and spacing.

    >>> ontology = Ontology("<http://x.org/hasMother> a <http://www.w3.org/2002/07/owl#FunctionalProperty> .")
    >>> ontology.constraints(["has_mother"], [])[0].text
    'never has_mother(X, Y), has_mother(X, Z)'
    """

    def __init__(self, turtle: str = "") -> None:
        self.turtle = turtle
        self._pairs: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each kind of axiom, its subjects and objects. A trait, such as Symmetric, has its subject twice."""
        for kind, subject, object in sorted(set(_axioms(turtle))) if turtle else ():
            self._pairs[kind].append((subject, object))
        self._labels = _grouped(self._pairs.pop("label", []))
        links = [(Step(a), Step(b)) for a, b in self._pairs["subPropertyOf"] + self._both_ways("equivalentProperty")]
        links += [(Step(a), Step(b, True)) for a, b in self._both_ways("inverseOf") + self._pairs["Symmetric"]]
        self._implied = _grouped(links + [(one.reversed, other.reversed) for one, other in links])
        superclasses = self._pairs["subClassOf"] + self._both_ways("equivalentClass")
        self._above, self._below = _grouped(superclasses), _grouped((b, a) for a, b in superclasses)
        of_classes = ("subClassOf", "equivalentClass", "disjointWith")
        self._classes = {term for kind in of_classes for pair in self._pairs[kind] for term in pair}
        self._classes |= {term for _, term in self._pairs["domain"] + self._pairs["range"]}
        terms = {term for pairs in self._pairs.values() for pair in pairs for term in pair}
        self._properties = terms - self._classes

    def __bool__(self) -> bool:
        return bool(self._properties or self._classes)

    @property
    def is_transitive(self) -> bool:
        return bool(self._pairs["Transitive"])

    @property
    def axiom_count(self) -> int:
        return sum(map(len, self._pairs.values()))

    def unmatched(self, predicates: Collection[str]) -> list[str]:
        """The local names of the properties that stand for none of these."""
        return sorted(map(_local, self._properties - self._matches(self._properties, predicates).keys()))

    def is_about(self, predicates: Collection[str]) -> bool:
        return bool(self._matches(self._properties, predicates))

    def rules(self, predicates: Collection[str]) -> list[Rule]:
        """Each hierarchy is followed to its top, so that only transitive properties need a second round."""
        has_iris = any("://" in name for name in predicates)
        names = {term: term if has_iris else _local(term) for term in self._properties}
        names |= self._matches(self._properties, predicates)
        rules = [Rule(names[term], (Step(names[term]),) * 2, (None,) * 3) for term, _ in self._pairs["Transitive"]]
        for term in sorted(self._properties):
            for head, backwards in _reachable(self._implied, Step(term)):
                if backwards or names[head] != names[term]:
                    rules.append(Rule(names[head], (Step(names[term], backwards),), (None, None)))
            _check_size(rules)
        return rules

    def class_rules(self, predicate: str, classes: Collection[str]) -> list[Rule]:
        """For a graph that states types as facts of this predicate: a member of a class is one of its superclasses."""
        used, rules = self._matches(self._classes, classes), list[Rule]()
        for term, name in sorted(used.items()):
            for above in _reachable(self._above, term)[1:]:
                constants = Constants(None, used.get(above, above if "://" in name else _local(above)), name)
                rules.append(Rule(predicate, (Step(predicate),), (None, None), constants=constants))
            _check_size(rules)
        return rules

    def constraints(self, predicates: Collection[str], types: Collection[str]) -> Constraints:
        """A predicate inherits those of its superproperties and inverses."""
        used = sorted(self._matches(self._properties, predicates).items())
        steps = ((Step(term, backwards), Step(name, backwards)) for term, name in used for backwards in (False, True))
        under = _grouped((implied, step) for own, step in steps for implied in _reachable(self._implied, own))

        found: list[Constraint] = []
        for trait, backwards in (("Functional", False), ("InverseFunctional", True)):
            for term, _ in self._pairs[trait]:
                found += [Constraint("functional", step) for step in under.get(Step(term, backwards), ())]
        for kind, backwards in (("propertyDisjointWith", False), ("Asymmetric", True)):
            for one, other in self._pairs[kind]:
                pairs = product(under.get(Step(one), ()), under.get(Step(other, backwards), ()))
                found += [Constraint("disjoint", *pair) for pair in pairs if pair[0] != pair[1]]
        roles = [
            (step, term)
            for kind, backwards in (("domain", False), ("range", True))
            for property, term in self._pairs[kind]
            for step in under.get(Step(property, backwards), ())
        ]
        found += [*self._type_constraints(_grouped(roles), types), *self._disjoint_roles(roles)]
        return Constraints() | Constraints(tuple(constraint._replace(declared=True) for constraint in found))

    def _type_constraints(self, roles: Mapping[Step, list[str]], types: Collection[str]) -> Iterator[Constraint]:
        """A role allows the subclasses and superclasses of its class. A class that no type matches says nothing."""
        used = self._matches(self._classes, types)
        for step, classes in roles.items():
            related = (_reachable(self._above, term) + _reachable(self._below, term) for term in classes)
            if allowed := [names for terms in related if (names := {used[term] for term in terms if term in used})]:
                yield Constraint("type", step, None, tuple(sorted(set.intersection(*allowed) or set.union(*allowed))))

    def _disjoint_roles(self, roles: list[tuple[Step, str]]) -> Iterator[Constraint]:
        within = _grouped((above, step) for step, term in roles for above in _reachable(self._above, term))
        for one, other in self._pairs["disjointWith"]:
            pairs = product(within.get(one, ()), within.get(other, ()))
            yield from (Constraint("disjoint_roles", *pair) for pair in pairs if pair[0] != pair[1])

    def _matches(self, terms: Iterable[str], names: Collection[str]) -> dict[str, str]:
        """The name that each term has in the data, if any. Two IRIs match only if they are the same."""
        if not self:
            return {}
        exact, plain = set(names), {_key(name): name for name in sorted(names) if "://" not in name}
        found = {}
        for term in terms:
            spellings = [_local(term), *self._labels.get(term, ())]
            matches = [name for name in (term, term.lower(), *spellings) if name in exact]
            if matches := matches or [plain[key] for key in map(_key, spellings) if key in plain]:
                found[term] = matches[0]
        return found

    def _both_ways(self, kind: str) -> list[tuple[str, str]]:
        return self._pairs[kind] + [(other, one) for one, other in self._pairs[kind]]


def is_type_predicate(name: str) -> bool:
    return name == f"{RDF}type" or ("://" not in name and _key(name) in ("type", "a", "isa", "instanceof"))


def _axioms(turtle: str) -> Iterator[tuple[str, str, str]]:
    """Those between named terms. A restriction or a union has no name, and is passed over."""
    import pyoxigraph as rdf  # few models have an ontology

    try:
        quads = list(rdf.parse(turtle, rdf.RdfFormat.TURTLE, base_iri="http://example.org/"))
    except SyntaxError as error:
        raise UsageError(f"the ontology is not Turtle: {error.msg}") from None
    values = {(quad.subject, quad.predicate.value): quad.object for quad in quads}
    groups = {f"{OWL}AllDisjointClasses": "disjointWith", f"{OWL}AllDisjointProperties": "propertyDisjointWith"}
    for subject, predicate, object in ((quad.subject, quad.predicate.value, quad.object) for quad in quads):
        if not isinstance(object, rdf.NamedNode | rdf.Literal) or object.value in _TOP_CLASSES:
            continue
        if predicate == f"{RDF}type" and object.value in groups:
            members, cell = [], values.pop((subject, f"{OWL}members"), None)
            while isinstance(cell, rdf.BlankNode):
                members.append(values.get((cell, f"{RDF}first")))
                cell = values.pop((cell, f"{RDF}rest"), None)
            named = [member.value for member in members if isinstance(member, rdf.NamedNode)]
            yield from ((groups[object.value], *pair) for pair in combinations(named, 2))
        elif isinstance(subject, rdf.NamedNode) and predicate == f"{RDF}type" and object.value in _TRAITS:
            yield _TRAITS[object.value], subject.value, subject.value
        elif isinstance(subject, rdf.NamedNode) and predicate in _AXIOMS:
            yield _AXIOMS[predicate], subject.value, object.value


def _check_size(rules: list[Rule]) -> None:
    if len(rules) > MOST_RULES:
        raise UsageError(f"the ontology's hierarchies give over {MOST_RULES:,} rules, which is the limit")


def _local(term: str) -> str:
    return re.split("[#/:]", term)[-1] or term


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", _local(name)).lower()


def _grouped(pairs: Iterable[tuple[Node, Value]]) -> dict[Node, list[Value]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


def _reachable(links: Mapping[Node, list[Node]], start: Node) -> list[Node]:
    """The start comes first."""
    found, seen = [start], {start}
    for node in found:
        found += (new := [other for other in dict.fromkeys(links.get(node, ())) if other not in seen])
        seen.update(new)
    return found
