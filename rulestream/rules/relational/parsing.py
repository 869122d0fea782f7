"""Reading rules in the syntax of ProbLog, AnyBURL or AMIE. A rule that is not a path is refused with the reason."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from rulestream.rules.relational.rules import LEVELS, MAX_STEPS, Cardinality, Constants, Role, Rule, Step
from rulestream.rules.relational.syntax import (
    ANYBURL_PREDICTED,
    ANYBURL_STATED,
    ANYBURL_TYPE,
    ANYBURL_VARIABLE,
    PROBLOG_STATED,
    Atom,
    Constant,
)

_QUOTED = r"'(?:[^'\\\n]|\\.|'')*+'"
_COMMENT = r"%.*|/\*[\s\S]*?\*/"
_TOKEN = re.compile(rf"{_QUOTED}|{_COMMENT}|\.(?=\s|%|$)")
_CLAUSE = re.compile(rf"(?:([^:']*)::)?((?:{_QUOTED}|[^':<])*)(?::-|<-)(.*)", re.DOTALL)
_TERM = rf"(?:{_QUOTED}|\w+)"
_GOAL = re.compile(
    rf"\s*(?:(stated\()?({_TERM})\(((?:{_QUOTED}|[^()'])*)\)(?(1)\))|{_TERM}\s*\\==?\s*{_TERM})\s*(?:,|$)"
)
_ARGUMENT = re.compile(rf"{_QUOTED}|[^,\s][^,]*")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)|'(')")
_DEPTH = re.compile(r"^[%#] depth: (\d+)\s*$", re.MULTILINE)
_ROOM = re.compile(r"^% room: (.*)", re.MULTILINE)
_CONTEXT = re.compile(r"^[%#] context: (.*)", re.MULTILINE)
_ANYBURL = re.compile(r"(?:# )?\s*(\d+)\s+(\d+)\s+(\S+)\s+(\S.*?) <=(.*)")
_ANYBURL_ATOM = re.compile(rf"\s*([^\s(]+)\((?:({ANYBURL_VARIABLE}),(\S+)|(\S+),({ANYBURL_VARIABLE}))\),?(?:\s+|$)")
_ANYBURL_ESCAPE = re.compile(r"\\u([0-9a-f]{4})")
_AMIE = re.compile(r"[^\t]*\?\w[^\t]*=>[^\t]*\?\w")
_AMIE_DATALOG = re.compile(r"(\S+?)\((\?\w+|\S+?), ?(\S+)\),?(?:\s+|$)")
_AMIE_COLUMNS = ("rule", "head coverage", "std confidence", "pca confidence", "positive examples", "body size")


@dataclass
class Parsed:
    rules: list[Rule] = field(default_factory=list)
    problems: dict[int, str] = field(default_factory=dict)
    """Why a rule was refused, by its line's number."""
    depth: int | None = None
    cardinality: Cardinality = field(default_factory=dict)
    context: str | None = None
    """JSON for what else bears on the weights in documents."""
    context_line: int = 0
    may_chain: bool = True
    """The rules of AnyBURL and AMIE are for one round, and a file with a depth is for so many."""


def parse(text: str, shared: bool = False) -> Parsed:
    """The rules in the text. `shared` says that the rules are for one shared graph, and not for documents."""
    depth, lines = _DEPTH.search(text), text.split("\n")
    parsed = Parsed(depth=int(depth[1]) if depth else None)
    if not shared and (context := _CONTEXT.search(text)):
        parsed.context, parsed.context_line = context[1], text.count("\n", 0, context.start()) + 1
    read_line = _from_anyburl if any(map(_ANYBURL.match, lines[:100])) else _amie_reader(lines[:1000])
    parsed.may_chain = not (read_line or depth)
    for line, clause in enumerate(lines, 1) if read_line else _clauses(text):
        try:
            if clause.strip() and (rule := (read_line or _from_problog)(clause.strip())):
                parsed.rules.append(_suited(rule, shared))
        except ValueError as error:
            parsed.problems[line] = str(error)
    for room in _ROOM.finditer(text) if shared else ():
        try:
            parsed.cardinality |= _room(*json.loads(room[1]))
        except (ValueError, TypeError):
            problem = f"a room is a predicate and two lists of {LEVELS} positive numbers, in JSON"
            parsed.problems[text.count("\n", 0, room.start()) + 1] = problem
    return parsed


def _room(predicate: str, subjects: list[float], objects: list[float]) -> Cardinality:
    if not (len(subjects) == len(objects) == LEVELS and all(0 < factor < 1e9 for factor in subjects + objects)):
        raise ValueError
    return {str(predicate): [subjects, objects]}


def _suited(rule: Rule, shared: bool) -> Rule:
    if not shared and (constant := next(filter(None, rule.constants), None)):
        raise ValueError(
            f"it names the entity {constant}; only variables are supported in documents, and constants in triples"
        )
    if shared and (rule.roles or rule.links):
        raise ValueError("`stated` atoms apply only to documents")
    return rule


def _clauses(text: str) -> Iterator[tuple[int, str]]:
    """Each clause up to its full stop, without comments, and the line that it ends on."""
    clause, start, line = "", 0, 1
    for token in _TOKEN.finditer(f"{text.rstrip()}\n."):
        clause += text[start : token.start()] + (token[0] if token[0].startswith("'") else "")
        line += text.count("\n", start, min(token.end(), len(text) - 1))
        start = token.end()
        if token[0] == ".":
            yield line, clause
            clause = ""


def _from_problog(clause: str) -> Rule | None:
    if not (match := _CLAUSE.fullmatch(clause)):
        raise ValueError("it is not a rule, such as 0.8::citizen_of(Y, X) :- led_by(X, Y).")
    if match[3].strip() == "fail" or f"{clause}." == PROBLOG_STATED:
        return None

    def atom(goal: re.Match[str]) -> Atom | None:
        if not goal[2]:
            return None  # an inequality, which always holds here
        terms = (term.strip() for term in _ARGUMENT.findall(goal[3]))
        arguments = (term if re.fullmatch(r"[A-Z_]\w*", term) else Constant(_unquoted(term)) for term in terms)
        return Atom(_unquoted(goal[2]), tuple(arguments), bool(goal[1]))

    return _rule(_scan(f"{match[2]},{match[3]}", _GOAL, atom), match[1] or "1")


def _unquoted(term: str) -> str:
    return _ESCAPE.sub(_unescaped, term[1:-1]) if term.startswith("'") else term


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else {"n": "\n", "t": "\t"}.get(escape[2], escape[2] or escape[3])


def _from_anyburl(line: str) -> Rule | None:
    if not (match := _ANYBURL.fullmatch(line)):
        if line.startswith("#"):
            return None
        raise ValueError("it is not two counts, a confidence and a rule")

    def unescaped(name: str) -> str:
        return _ANYBURL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), name)

    def atom(goal: re.Match[str]) -> Atom:
        terms = list(filter(None, goal.groups()[1:]))
        if goal[1] == ANYBURL_TYPE and is_commented:
            return Atom(unescaped(terms[1]), (terms[0],))
        name = goal[1].removeprefix(ANYBURL_STATED)
        arguments = (term if re.fullmatch(ANYBURL_VARIABLE, term) else Constant(unescaped(term)) for term in terms)
        return Atom(unescaped(name), tuple(arguments), name != goal[1])

    is_commented, is_ours = line.startswith("#"), int(match[1]) == ANYBURL_PREDICTED
    if is_commented and not is_ours:
        return None
    rule = _rule(_scan(f"{match[4]} {match[5]}", _ANYBURL_ATOM, atom), match[3])
    return rule if is_ours else rule._replace(counts=(int(match[2]), int(match[1])))


def _amie_reader(lines: list[str]) -> Callable[[str], Rule | None] | None:
    """What reads each line, if these are AMIE's. Its versions differ in their columns, and its log may have none."""
    if not any(map(_AMIE.match, lines)) or any(":-" in line for line in lines):
        return None
    header = next((line.lower() for line in lines if line.lower().startswith("rule\t")), "\t".join(_AMIE_COLUMNS))
    header = header.replace("standard", "std").replace("support", "positive examples")
    return partial(_from_amie, header.strip().split("\t"))


def _from_amie(columns: list[str], line: str) -> Rule | None:
    """The weight is the PCA confidence, as in AMIE's own predictions. A measure that it left out is negative."""
    if not _AMIE.match(line):
        return None  # the header, or a line of its log
    text, *measures = line.split("\t")
    cells = {column: cell.replace(",", ".") for column, cell in zip(columns[1:], measures, strict=False)}
    weights = (cells.get(column, "-") for column in ("pca confidence", "std confidence"))
    body, _, head = text.rpartition("=>")
    rule = _rule(
        [*_amie_atoms(head), *_amie_atoms(body)], next((w for w in weights if not w.startswith("-")), "1" * (not cells))
    )
    count, body_count = (cells.get(column, "").removesuffix(".0") for column in _AMIE_COLUMNS[-2:])
    return rule._replace(counts=(int(count), int(body_count))) if count.isdecimal() and body_count.isdecimal() else rule


def _amie_atoms(text: str) -> list[Atom]:
    """Two spaces part the terms, so that a name may hold one. Angle brackets are dropped, as they are from IRIs."""
    if "(?" in text or ",?" in text:
        terms = [term for atom in _AMIE_DATALOG.findall(text) for term in (atom[1], atom[0], atom[2])]
    elif len(terms := re.split(" {2,}", text.strip())) % 3:
        terms = text.split()
    if not terms or len(terms) % 3:
        raise ValueError("its atoms should each be a subject, a predicate and an object")
    names = [term[1:-1] if re.fullmatch("<.+>", term) else term for term in terms]
    ends = [name if name.startswith("?") else Constant(name) for name in names]
    return [Atom(names[place + 1], (ends[place], ends[place + 2])) for place in range(0, len(names), 3)]


def _scan(text: str, pattern: re.Pattern[str], atom: Callable[[re.Match[str]], Atom | None]) -> list[Atom]:
    atoms, position, text = [], 0, text.rstrip()
    while position < len(text):
        if not (goal := pattern.match(text, position)):
            raise ValueError(f"only atoms joined by commas are understood, not {text[position:].strip()[:40]!r}")
        atoms.append(atom(goal))
        position = goal.end()
    return list(filter(None, atoms))


def _rule(atoms: list[Atom], weight: str) -> Rule:
    if not re.fullmatch(r"\s*\d*\.?\d+([eE][-+]?\d+)?\s*", weight) or float(weight) > 1:
        raise ValueError(f"its weight should be from 0 to 1, not {weight.strip()[:40]!r}")
    if any(isinstance(name, Constant) for atom in atoms for name in atom.arguments):
        return _anchored(atoms)._replace(weight=float(weight))
    if not atoms or len(atoms[0].arguments) != 2 or len(set(atoms[0].arguments)) != 2:
        raise ValueError("its head should relate two different variables")
    head, *body = atoms
    steps, path = _walk([atom for atom in body if len(atom.arguments) != 1 and not atom.stated], *head.arguments)
    typings = [atom for atom in body if len(atom.arguments) == 1]
    types = {atom.arguments[0]: atom.name for atom in typings}
    if len(types) != len(typings) or types.keys() - set(path):
        raise ValueError("each type should be of a variable on the path, and one at most for each")
    roles, links = _context([atom for atom in body if atom.stated], path)
    return Rule(head.name, steps, tuple(map(types.get, path)), roles, float(weight), links=links)


def _anchored(atoms: list[Atom]) -> Rule:
    """A rule with one constant in its head, and one atom in its body that starts from the head's variable."""
    if len(atoms) == 2 and all(len(atom.arguments) == 2 and not atom.stated and all(atom.arguments) for atom in atoms):
        head, body = atoms
        variables = [name for name in head.arguments if not isinstance(name, Constant)]
        starts = [[name] == variables and not isinstance(name, Constant) for name in body.arguments]
        if variables != ["_"] and sum(starts) == 1:
            step = Step(body.name, backwards=starts[1])
            ends = (*head.arguments, _far_end(body, step))
            constants = Constants(*(str(name) if isinstance(name, Constant) else None for name in ends))
            return Rule(head.name, (step,), (None, None), constants=constants)
    constant = next(name for atom in atoms for name in atom.arguments if isinstance(name, Constant))
    raise ValueError(f"it names the entity {constant}, but is not of the form p(X, c) :- q(X, d), or q(X, Z)")


def _far_end(atom: Atom, step: Step) -> str:
    return atom.arguments[0] if step.backwards else atom.arguments[1]


def _walk(links: list[Atom], start: str, end: str) -> tuple[tuple[Step, ...], list[str]]:
    steps, path = [], [start]
    while links and path[-1] not in (end, "_"):
        onward = [atom for atom in links if len(atom.arguments) == 2 and atom.arguments.count(path[-1]) == 1]
        if len(onward) != 1:
            break
        links.remove(link := onward[0])
        steps.append(Step(link.name, backwards=link.arguments[1] == path[-1]))
        path.append(_far_end(link, steps[-1]))
    if links or path[-1] != end or len(steps) > MAX_STEPS:
        raise ValueError(f"its body should be one path from {start} to {end}, of at most {MAX_STEPS} atoms")
    return tuple(steps), path


def _context(stated: list[Atom], path: list[str]) -> tuple[tuple[Role, ...], tuple[tuple[Step, ...], ...]]:
    """`stated` atoms that share a new variable make a link. Alone, one is a link or a role."""
    ends, groups = {path[0], path[-1]}, dict[object, list[Atom]]()
    for place, atom in enumerate(stated):
        new = set(atom.arguments) - ends
        if len(set(atom.arguments)) != 2 or len(atom.arguments) != 2 or len(new) == 2 or new & set(path):
            raise ValueError("a `stated` atom should join a variable of the head to the other, or to a new one")
        groups.setdefault(frozenset(new - {"_"}) or place, []).append(atom)
    roles, links = [], []
    for atoms in groups.values():
        if len(shared := ends & {name for atom in atoms for name in atom.arguments}) == 1 and len(atoms) == 1:
            roles.append(Role(Step(atoms[0].name, atoms[0].arguments[1] in ends), of_object=path[-1] in shared))
        else:
            links.append(_walk(atoms, path[0], path[-1])[0])
    return tuple(roles), tuple(links)
