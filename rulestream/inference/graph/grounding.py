"""The Bayesian network behind some answers of a graph, for proofs and for marginals over uncertain facts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulestream.inference.graph.engine import Candidates, QueryEngine
from rulestream.inference.graph.evidence import IMPORTED, LEARNED
from rulestream.inference.network import Network
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.facts import NONE, Graph
from rulestream.rules.relational.graph.edges import forwards_of, packed, unpacked
from rulestream.rules.relational.graph.rule_index import backwards, groundings, padded, reversed_rows
from rulestream.rules.relational.keys import distinct, find, run_starts
from rulestream.rules.relational.rules import HornRules

MOST_GROUNDINGS = 16
"""Of one rule for one answer. With more, and none of these certain, the answer is not exact."""


@dataclass(frozen=True, kw_only=True)
class _AnswerNetwork(Network):
    in_context: Floats
    """For each rule, the weight that gives the probability. Its own gives the conditional one."""

    @cached_property
    def weight(self) -> Floats:
        return self.in_context[self.rule[self.first_of_choice]]


def network_of(engine: QueryEngine, candidates: Candidates, places: Ints) -> tuple[Network, Ints]:
    """The network for the ends at these places, and their facts in it.

    Each answer is a document of its own there, so its probability does not depend on what else was asked.
    """
    knowledge, entity, step, ends = engine.knowledge, candidates.entity, candidates.step, candidates.ends[places]
    by_end = np.argsort(ends)
    answer = find(ends[by_end], candidates.predictions[:, 1])
    rule, answer = candidates.predictions[answer != NONE, 0], by_end[answer[answer != NONE]]
    where = np.where(rule < knowledge.weights.learned, LEARNED, IMPORTED), places[answer]
    hazard = knowledge.weights.merits[candidates.stated[places[answer]].astype(int), rule, 0]
    factors = np.stack([candidates.conditional_factors[where], candidates.factors[where]])
    weight, in_context = -np.expm1(-hazard * factors)[:, hazard > 0].round(12) + 0.0
    rules, answer = replace(knowledge.rules[rule[hazard > 0]], weight=weight), answer[hazard > 0]  # a row for each

    heads = forwards_of(packed(np.full(len(ends), entity), np.full(len(ends), step), ends))
    row, passed, more = _groundings(engine, candidates, rules, heads[answer], ends[answer])
    steps, types = padded(rules.steps)[row], rules.types[row]
    body = np.where(steps == NONE, NONE, forwards_of(packed(passed[:, :-1], steps, passed[:, 1:])))
    typed = ((types == NONE) | (types == knowledge.type[passed[:, : types.shape[1]]])).all(axis=1)
    kept = np.flatnonzero(typed & (body != heads[answer[row], None]).all(axis=1))
    row, body = row[kept], body[kept]

    used = body != NONE
    document = np.append(np.arange(len(ends)), np.broadcast_to(answer[row, None], body.shape)[used])
    facts, number = _documents(engine, document, np.append(heads, body[used]))
    wanted, body[used] = number[: len(ends)], number[len(ends) :]
    is_sure = np.bincount(row, (np.append(facts.confidence, 1)[body] == 1).all(axis=1), len(rules)) > 0
    cut = (np.bincount(answer, more & ~is_sure, len(ends)) > 0) | (not candidates.is_complete)
    order = np.lexsort((row, wanted[answer[row]]))
    row, choice = row[order], np.cumsum(run_starts(row[order])) - 1
    first_round = (facts.confidence == 0).astype(int)
    columns = wanted[answer[row]], row, body[order].T, choice
    pruned, truncated = cut[facts.document], np.zeros(len(ends), bool)
    return _AnswerNetwork(rules, 1, facts, first_round, pruned, *columns, truncated, in_context=in_context), wanted


def _groundings(
    engine: QueryEngine, asked: Candidates, rules: HornRules, heads: Ints, ends: Ints
) -> tuple[Ints, Ints, Bools]:
    """For each grounding, its rule's row and the entities on its path; and for each rule, whether it has more."""
    subject, _, object = unpacked(heads)
    is_path, steps = ~rules.anchored, padded(rules.steps)
    fixed, _, end = np.pad(rules.constants, ((0, 0), (0, 3)), constant_values=NONE).T[:3]
    is_reversed = is_path & bool(asked.step % 2)  # paths are followed from the entity asked about
    paths = np.where(is_reversed[:, None], backwards(steps), steps)
    starts = np.where(is_path, asked.entity, np.where(fixed == NONE, subject, object))
    most = 1 if engine.knowledge.is_certain else MOST_GROUNDINGS
    ways, more = groundings(engine.knowledge.graph, engine.traversal, paths, starts, np.where(is_path, ends, end), most)
    row, passed = ways[:, 0], ways[:, 1:]
    return row, np.where(is_reversed[row, None], reversed_rows(passed), passed), more


def _documents(engine: QueryEngine, document: Ints, edges: Ints) -> tuple[Graph, Ints]:
    """A graph of these facts, each in its document, and the number of each."""
    knowledge = engine.knowledge
    once, number = distinct(document, *unpacked(edges))
    subject, step, object = unpacked(edges[once])
    owner, ends = np.tile(document[once], 2), np.append(subject, object)
    example, entity = distinct(owner, ends)
    names = list(map(knowledge.schema.entities.__getitem__, ends[example].tolist()))
    facts = entity[: len(once)], step // 2, entity[len(once) :], knowledge.confidence(edges[once])
    return Graph(knowledge.schema, names, knowledge.type[ends[example]], owner[example], *facts), number
