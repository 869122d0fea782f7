"""Finding every path in a graph that is the body of a rule."""

from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Index, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.keys import distinct, find, maximum_of, signature
from rulestream.rules.relational.paths import Edges, links_hold
from rulestream.rules.relational.roles import Roles
from rulestream.rules.relational.rules import HornRules

MOST_PATHS = 3_000_000
MOST_GROUNDINGS = 1_000_000
"""For each length of rule. Past either, documents are left out; one by itself leaves out its weakest."""
FIT_GROUNDINGS = 3_000_000
"""A fit grounds its whole sample at once, and does without the documents that are past the limit."""
_HEAVY_SHARE = 0.05
"""A document that takes more of a limit than this is the first to be left out."""


class Matches(NamedTuple):
    """A row for each grounding: its rule, the ends of its path, and the facts on it, padded with NONE."""

    rule: Ints
    subject: Ints
    object: Ints
    body: Ints
    truncated: Bools
    """For each document, whether some of its groundings were left out."""


class _Level(NamedTuple):
    prefixes: Ints
    """Sorted keys of a shorter prefix and one more step."""
    bodies: Index
    """The bodies that end at each prefix."""
    continues: Bools
    strength: Floats
    """The greatest weight of a rule that ends at each prefix or goes on from it."""


class Matcher:
    """A trie of the rules' steps, which all paths descend together."""

    def __init__(self, rules: HornRules) -> None:
        self.rules = rules
        example, body = distinct(*rules.steps.T, *rules.types.T)
        self._rules_of = Index(body, len(example))
        self._types, steps, length = rules.types[example], rules.steps[example], rules.length[example]
        self._strength = maximum_of(body, rules.weight, len(example))
        self._signature = np.bitwise_or.reduce(signature(rules.roles), axis=1)
        self._radix = 2 * len(rules.schema.predicates)
        self._levels = []
        prefix: Ints = np.zeros(len(example), np.int64)
        for level, step in enumerate(steps.T, 1):
            key = prefix * self._radix + step
            prefixes = np.unique(key[length >= level])
            prefix = find(prefixes, key)
            ending = Index(np.where(length == level, prefix, len(prefixes)), len(prefixes))
            continues = np.bincount(prefix[length > level], minlength=len(prefixes)) > 0
            strength = maximum_of(prefix[length >= level], self._strength[length >= level], len(prefixes))
            self._levels.append(_Level(prefixes, ending, continues, strength))

    def match(self, graph: Graph, usable: Bools | None = None, most: int = MOST_GROUNDINGS) -> Matches:
        """The graph must be under the rules' schema."""
        edges, roles = Edges(graph, usable), Roles(graph)
        paths = edges.paths()
        prefix = find(self._levels[0].prefixes, edges.step)
        paths, prefix = paths[prefix >= 0], prefix[prefix >= 0]
        found, truncated = [], np.zeros(graph.document.max(initial=0) + 1, bool)

        def within(most: int, load: Ints, starts: Ints, priority: Floats) -> Ints:
            kept = _within(document := graph.document[starts], load, priority, most)
            truncated[document[~kept]] = True
            return np.flatnonzero(kept)

        def join(index: Index, keys: Ints, starts: Ints, priority: Floats, most: int) -> tuple[Ints, Ints]:
            if (load := index.sizes[keys]).sum() <= most:
                return index.join(keys)
            place, row = index.join(keys[kept := within(most, load, starts, priority)])
            return kept[place], row

        for length, level in enumerate(self._levels, 1):
            if length > 1:
                priority = self._levels[length - 2].strength[prefix]
                path, edge = edges.unvisited(
                    paths, *join(edges.leaving, paths.entities[-1], paths.entities[0], priority, MOST_PATHS)
                )
                prefix = find(level.prefixes, prefix[path] * self._radix + edges.step[edge])
                known = np.flatnonzero(prefix >= 0)
                paths, prefix = edges.extend(paths, path[known], edge[known]), prefix[known]
            path, body = join(level.bodies, prefix, paths.entities[0], level.strength[prefix], MOST_PATHS)
            fits = np.ones(len(path), bool)
            for wanted, entity in zip(self._types.T, paths.entities, strict=False):
                if (wanted != NONE).any():
                    fits &= (wanted[body] == NONE) | (wanted[body] == graph.type[entity][path])
            path, body = path[fits], body[fits]
            start, end = paths.entities[0][path], paths.entities[-1][path]
            match, rule = join(self._rules_of, body, start, self._strength[body], 2 * most)
            # Signatures rule out most of the rules with roles, far more cheaply than a search.
            likely = np.flatnonzero(self._signature[rule] & (~roles.signatures(start, end))[match] == 0)
            match, rule = match[likely], rule[likely]
            fits = roles.hold(self.rules.roles[rule], start[match], end[match])
            path, rule = path[match[fits]], rule[fits]
            if len(path) > most:
                kept = within(most, np.ones(len(path), np.int8), paths.entities[0][path], self.rules.weight[rule])
                path, rule = path[kept], rule[kept]
            facts = np.full((len(self._levels), len(path)), NONE)
            facts[:length] = [edges.fact[edge][path] for edge in paths.edges]
            found.append((rule, paths.entities[0][path], paths.entities[-1][path], facts))
            going = level.continues[prefix]
            paths, prefix = paths[going], prefix[going]
        rule, subject, object, body = (np.concatenate(column, axis=-1) for column in zip(*found, strict=True))
        linked = links_hold(graph, self.rules.links[rule], subject, object) if self.rules.links.size else slice(None)
        return Matches(rule[linked], subject[linked], object[linked], body[:, linked], truncated)


def counted_in(graph: Graph, rules: HornRules) -> HornRules:
    """The rules with their counts in this graph, weighted by smoothed confidence."""
    facts = graph.renumbered_for(rules.schema)
    rule, subject, object, _, truncated = Matcher(rules).match(facts, most=FIT_GROUNDINGS)
    once, _ = distinct(rule, subject, object)
    once = once[~truncated[facts.document[subject[once]]]]
    _, place = facts.including(subject[once], rules.head[rule[once]], object[once])
    body_count = np.bincount(rule[once], minlength=len(rules))
    count = np.bincount(rule[once][place < len(facts)], minlength=len(rules))
    return rules.with_counts(count, body_count)


def _within(document: Ints, load: Ints, priority: Floats, most: int) -> Bools:
    """The rows that fit: those of the first documents, with heavy ones last, or else the best of one document."""
    totals = np.bincount(document, load)
    order = np.argsort(totals > _HEAVY_SHARE * most, kind="stable")
    order = order[totals[order] > 0]
    if totals[order[0]] <= most:
        return np.asarray(np.isin(document, order[np.cumsum(totals[order]) <= most]) | (load == 0))
    rows, kept = np.flatnonzero(document == order[0]), load == 0
    rows = rows[np.argsort(-priority[rows], kind="stable")]
    kept[rows[np.cumsum(load[rows]) <= most]] = True
    return np.asarray(kept)
