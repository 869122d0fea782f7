"""Rules as text: for people, for ProbLog and for AnyBURL."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, pairwise, product
from typing import NamedTuple

from rulestream.rules.relational.rules import Cardinality, Rule, Step

ANYBURL_TYPE = "rdf:type"
ANYBURL_STATED = "stated:"
ANYBURL_VARIABLE = r"[A-Z]|[VWZ]\d+"
ANYBURL_PREDICTED = 999_995
"""AnyBURL ignores a rule's confidence, and works one out from its two counts. This is the first in all our rules."""
_ANYBURL_UNSEEN = 5
"""What it adds to that count by default."""
_ANYBURL_DANGLING = 0.1
"""Its default factor on a rule whose body ends in a free variable."""
PROBLOG_STATED = "stated(Fact) :- clause(Fact, Body), Body = true."

_NAME = re.compile(r"'((?:[^'\\]|\\.)*)'|\w+(?=\()|\b[a-z]\w*(?=[,)])")
_UNSAFE = r"\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE_IN_QUOTES = re.compile(f"[{_UNSAFE}]")
# AnyBURL has no quoting. Only what would break its syntax is escaped, so that all other names match its triples.
_ANYBURL_PREDICATE = re.compile(rf"[{_UNSAFE}\s(]|^(?={ANYBURL_STATED}).")
_ANYBURL_CONSTANT = re.compile(rf"[{_UNSAFE}\s]|^(?=[\x00-\uffff]$|({ANYBURL_VARIABLE})(,|$)).")


class Constant(str):
    """An argument that names an entity. Any other is a variable."""


class Atom(NamedTuple):
    name: str
    arguments: tuple[str, ...]
    stated: bool = False
    """Whether only a stated fact will do, as for a role or a link."""


def rule_text(rule: Rule) -> str:
    variables = _variables(rule, "Z")
    head, *body = (_prolog(atom, readable) for atom in _atoms(rule, variables, "_"))
    return f"{head} :- {', '.join(body)}"


def renamed(text: str, rename: Callable[[str], str]) -> str:
    """The text of a rule with other words for its predicates, types and constants."""

    def term(found: re.Match[str]) -> str:
        name = found[0] if found[1] is None else found[1].replace("\\'", "'")
        return (
            found[0]
            if (words := rename(name)) == name
            else (readable if text.startswith("(", found.end()) else _quoted)(words)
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
    """A file that AnyBURL applies by our weights. Rules with types or `stated` atoms, which it lacks, are comments."""

    def argument(name: str) -> str:
        return _ANYBURL_CONSTANT.sub(_escaped, name) if isinstance(name, Constant) else name

    def text(atom: Atom) -> str:
        name = _ANYBURL_PREDICATE.sub(_escaped, atom.name)
        if len(atom.arguments) == 1:
            return f"{ANYBURL_TYPE}({atom.arguments[0]},{name})"
        return f"{ANYBURL_STATED * atom.stated}{name}({','.join(map(argument, atom.arguments))})"

    for rule in rules:
        head, *body = map(text, _atoms(rule, _variables(rule, "ABCDEFGHIJKLMNOPQRSTUV"), "W"))
        is_dangling = any(rule.constants) and not rule.constants.end
        correct = round(rule.weight * (ANYBURL_PREDICTED + _ANYBURL_UNSEEN) / (_ANYBURL_DANGLING if is_dangling else 1))
        mark = "# " if any(rule.types) or rule.roles or rule.links else ""
        yield f"{mark}{ANYBURL_PREDICTED}\t{correct}\t{rule.weight!r}\t{head} <= {', '.join(body)}"


def _escaped(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"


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
def readable(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else _quoted(name)


@lru_cache(maxsize=2**16)
def _quoted(name: str) -> str:
    if re.fullmatch(r"[a-z]\w*", name, re.ASCII):
        return name
    return "'" + _UNSAFE_IN_QUOTES.sub(_escaped, name).replace("'", "\\'") + "'"
