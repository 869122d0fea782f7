"""Rules as text: for people, for ProbLog and for AnyBURL."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise, product
from typing import NamedTuple
from urllib.parse import quote

from rulestream.rules.relational.rules import Cardinality, Rule, Step

ANYBURL_TYPE = "rdf:type"
ANYBURL_STATED = "stated:"
ANYBURL_CONTEXT = "0\t0\t0.0\trulestream:context(X,Y) <= "
ANYBURL_VARIABLE = r"[A-Z]|[VWZ]\d+"
PROBLOG_STATED = "stated(Fact) :- clause(Fact, Body), Body = true."

_NAME = re.compile(r"'((?:[^'\\]|\\.)*)'|\w+(?=\()|\b[a-z]\w*(?=[,)])")
_UNSAFE_IN_QUOTES = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Constant(str):
    """An argument that names an entity. Any other is a variable."""


class Atom(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    stated: bool = False
    """Whether only a stated fact will do, as for a role or a link."""


def rule_text(rule: Rule) -> str:
    variables = _variables(rule, "Z")
    head, *body = (_prolog(atom, _readable) for atom in _atoms(rule, variables, "_"))
    return f"{head} :- {', '.join(body)}"


def renamed(text: str, rename: Callable[[str], str]) -> str:
    """The text of a rule with other words for its predicates, types and constants."""

    def term(found: re.Match[str]) -> str:
        name = found[0] if found[1] is None else found[1].replace("\\'", "'")
        return (
            found[0]
            if (words := rename(name)) == name
            else (_readable if text.startswith("(", found.end()) else _quoted)(words)
        )

    return _NAME.sub(term, text)


def problog_lines(rules: Sequence[Rule], depth: int, cardinality: Cardinality | None = None) -> Iterator[str]:
    """A program that runs once facts and queries are added. It spells out that distinct variables differ."""
    yield f"% depth: {depth}"
    yield from (f"% room: {json.dumps([predicate, *sides])}" for predicate, sides in (cardinality or {}).items())
    atoms = {atom for rule in rules for atom in _atoms(rule, _variables(rule, "Z"), "W")}
    if any(atom.stated for atom in atoms):
        yield PROBLOG_STATED
    for name, arity in sorted({(atom.name, len(atom.arguments)) for atom in atoms}):
        yield f"{_prolog(Atom(name, ('_',) * arity), _quoted)} :- fail."  # ProbLog refuses an undefined predicate
    for rule in rules:
        variables = _variables(rule, "Z")
        head, *body = (_prolog(atom, _quoted) for atom in _atoms(rule, variables, "W"))
        body += [f"{_argument(one)} \\= {_argument(other)}" for one, other in _unequal(rule, variables)]
        yield f"{rule.weight!r}::{head} :- {', '.join(body)}."


def _unequal(rule: Rule, variables: list[str]) -> list[tuple[str, ...]]:
    if any(rule.constants):
        return [atom.arguments for atom in _atoms(rule, variables, "W")]
    thirds = sorted({name for atom in _atoms(rule, variables, "W") for name in atom.arguments} - {*variables})
    return [*combinations(variables, 2), *product(thirds, "XY")]


def anyburl_lines(rules: Sequence[Rule]) -> Iterator[str]:
    """AnyBURL has no quoting, so names are percent-encoded; nor types or roles, which become atoms of their own."""

    def argument(name: str) -> str:
        if not isinstance(name, Constant):
            return name
        return f"%{ord(name[0]):X}{name[1:]}" if re.fullmatch(ANYBURL_VARIABLE, name) else quote(name, safe="/#")

    def text(atom: Atom) -> str:
        name = quote(atom.name, safe="/#")
        if len(atom.arguments) == 1:
            return f"{ANYBURL_TYPE}({atom.arguments[0]},{name})"
        return f"{ANYBURL_STATED * atom.stated}{name}({','.join(map(argument, atom.arguments))})"

    for rule in rules:
        head, *body = map(text, _atoms(rule, _variables(rule, "ABCDEFGHIJKLMNOPQRSTUV"), "W"))
        yield f"{rule.counts[1]}\t{rule.counts[0]}\t{rule.weight!r}\t{head} <= {', '.join(body)}"


def context_line(context: str, syntax: str) -> str:
    """JSON that other tools pass over. AnyBURL has no comments, so there it is the body of a rule that never holds."""
    return f"{ANYBURL_CONTEXT}{quote(context, safe='')}(X,Y)" if syntax == "anyburl" else f"% context: {context}"


def _variables(rule: Rule, letters: str) -> list[str]:
    """The entities on the body's path."""
    if any(rule.constants):
        return ["Y" if rule.constants.subject else "X", Constant(end) if (end := rule.constants.end) else letters[0]]
    inner = len(rule.steps) - 1
    return ["X", *(letters[:inner] if inner <= len(letters) else [f"Z{n + 1}" for n in range(inner)]), "Y"]


def _atoms(rule: Rule, variables: list[str], other: str) -> Iterator[Atom]:
    def atom(step: Step, ends: tuple[str, str], stated: bool = False) -> Atom:
        return Atom(step.predicate, ends[::-1] if step.backwards else ends, stated)

    subject, object, _ = rule.constants
    yield Atom(rule.head, (Constant(subject) if subject else "X", Constant(object) if object else "Y"))
    yield from map(atom, rule.steps, pairwise(variables))
    yield from (Atom(name, (variable,)) for name, variable in zip(rule.types, variables, strict=True) if name)
    for place, link in enumerate(rule.links, 1):
        ends = pairwise(["X", *[f"V{place}"] * (len(link) - 1), "Y"])
        yield from (atom(step, pair, stated=True) for step, pair in zip(link, ends, strict=True))
    for place, role in enumerate(rule.roles, 1):
        third = f"{other}{place}" if place > 1 and other != "_" else other
        yield atom(role.step, ("Y" if role.of_object else "X", third), stated=True)


def _prolog(atom: Atom, spell: Callable[[str], str]) -> str:
    text = f"{spell(atom.name)}({', '.join(map(_argument, atom.arguments))})"
    return f"stated({text})" if atom.stated else text


def _argument(name: str) -> str:
    return _quoted(name) if isinstance(name, Constant) else name


@lru_cache(maxsize=2**16)
def _readable(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else _quoted(name)


@lru_cache(maxsize=2**16)
def _quoted(name: str) -> str:
    if re.fullmatch(r"[a-z]\w*", name, re.ASCII):
        return name
    return "'" + _UNSAFE_IN_QUOTES.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", name).replace("'", "\\'") + "'"
