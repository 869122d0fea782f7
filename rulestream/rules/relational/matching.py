"""Finding every path in a graph that is the body of a rule."""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Index, Ints
from rulestream.rules.relational.graph import NONE, Graph
from rulestream.rules.relational.keys import distinct, find
from rulestream.rules.relational.links import links_hold
from rulestream.rules.relational.paths import Edges
from rulestream.rules.relational.roles import Roles
from rulestream.rules.relational.rules import Rules


class Matches(NamedTuple):
    """A row for each grounding: its rule, the ends of its path, and the facts on it, padded with NONE."""

    rule: Ints
    subject: Ints
    object: Ints
    body: Ints


class _Level(NamedTuple):
    prefixes: Ints
    """Sorted keys of a shorter prefix and one more step."""
    bodies: Index
    """The bodies that end at each prefix."""
    continues: Bools


class Matcher:
    """A trie of the rules' steps, which all paths descend together."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        example, body = distinct(*rules.steps.T, *rules.types.T)
        self._rules_of = Index(body, len(example))
        self._types, steps, length = rules.types[example], rules.steps[example], rules.length[example]
        self._radix = 2 * len(rules.schema.predicates)
        self._levels = []
        prefix: Ints = np.zeros(len(example), np.int64)
        for level, step in enumerate(steps.T, 1):
            key = prefix * self._radix + step
            prefixes = np.unique(key[length >= level])
            prefix = find(prefixes, key)
            ending = Index(np.where(length == level, prefix, len(prefixes)), len(prefixes))
            continues = np.bincount(prefix[length > level], minlength=len(prefixes)) > 0
            self._levels.append(_Level(prefixes, ending, continues))

    def match(self, graph: Graph, usable: Bools | None = None) -> Matches:
        """The graph must be under the rules' schema."""
        edges, roles = Edges(graph, usable), Roles(graph)
        paths = edges.paths()
        prefix = find(self._levels[0].prefixes, edges.step)
        paths, prefix = paths[prefix >= 0], prefix[prefix >= 0]
        found = []
        for length, level in enumerate(self._levels, 1):
            if length > 1:
                path, edge = edges.onward(paths)
                prefix = find(level.prefixes, prefix[path] * self._radix + edges.step[edge])
                known = np.flatnonzero(prefix >= 0)
                paths, prefix = edges.extend(paths, path[known], edge[known]), prefix[known]
            path, body = level.bodies.join(prefix)
            fits = np.ones(len(path), bool)
            for wanted, entity in zip(self._types.T, paths.entities, strict=False):
                if (wanted != NONE).any():
                    fits &= (wanted[body] == NONE) | (wanted[body] == graph.type[entity][path])
            match, rule = self._rules_of.join(body[fits])
            path = path[fits][match]
            for role in self.rules.roles.T:
                fits = roles.hold(role[rule], paths.entities[0][path], paths.entities[-1][path])
                path, rule = path[fits], rule[fits]
            facts = np.full((len(self._levels), len(path)), NONE)
            facts[:length] = [edges.fact[edge][path] for edge in paths.edges]
            found.append((rule, paths.entities[0][path], paths.entities[-1][path], facts))
            going = level.continues[prefix]
            paths, prefix = paths[going], prefix[going]
        rule, subject, object, body = (np.concatenate(column, axis=-1) for column in zip(*found, strict=True))
        linked = links_hold(graph, self.rules.links[rule], subject, object) if self.rules.links.size else slice(None)
        return Matches(rule[linked], subject[linked], object[linked], body[:, linked])
