"""Choosing the paths that questions will follow: the most telling for what they cost."""

from dataclasses import replace
from threading import local
from typing import NamedTuple

import numpy as np

from rulestream.rules.arrays import Floats, Index, Ints
from rulestream.rules.relational.facts import NONE, Schema
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.constants import untyped_rules
from rulestream.rules.relational.graph.edges import unpacked
from rulestream.rules.relational.graph.rule_index import backwards, padded
from rulestream.rules.relational.graph.traversal import Traversal
from rulestream.rules.relational.graph.walks import meeting_places, meetings, sampled_counts, trials
from rulestream.rules.relational.graph.workers import SearchBudget, slices
from rulestream.rules.relational.keys import distinct, greatest
from rulestream.rules.relational.rules import MAX_STEPS, HornRules

MOST_HEADS = 10_000
"""Only the commonest are searched."""
# Shared between the heads by the root of their sizes:
WALKED_FACTS = 50_000
TRIED_PATHS = 20_000
# In edges followed:
TRIAL_WORK = 10_000
COUNT_WORK = 20_000
QUESTION_WORK = 60_000
# For one head:
MOST_TRIED = 4000
MOST_KEPT = 1000
LEAST_MEETINGS = 3
TRIAL_FACTS = 2000


class ScoredPaths(NamedTuple):
    rules: HornRules
    precision: Floats
    """When it answers a question, how likely one of its answers, picked at random, is the missing one."""
    value: Floats
    """The same over all questions."""


def best_paths(graph: Adjacency, facts: Ints, short: HornRules, min_count: int, effort: SearchBudget) -> ScoredPaths:
    """The paths worth following. `facts` are in random order; `short` has every rule of one or two steps."""
    subject, step, object = unpacked(facts)
    facts_of, short_of = (Index(head, len(short.schema.predicates)) for head in (step // 2, short.head))
    heads, space = greatest(facts_of.sizes, min_count, MOST_HEADS), local()
    share = np.sqrt(facts_of.sizes) * effort.budget / max(np.sqrt(facts_of.sizes[heads]).sum(), 1)
    promise, short_steps = short.count * short.weight, padded(short.steps)

    def search(head: int) -> tuple[Ints, Ints, Ints, Floats]:
        if not hasattr(space, "traversal"):
            space.traversal, space.reached = Traversal.of(graph, TRIAL_WORK), meeting_places(graph)
        own, known = facts_of[head], short_of[head]
        most, walked = min(int(TRIED_PATHS * share[head]) + 10, MOST_TRIED), own[: int(WALKED_FACTS * share[head]) + 10]
        known = known[np.argsort(-promise[known], kind="stable")[:most]]
        seed = ((effort.seed << 20) + head) << 24
        met = meetings(graph, space.reached, walked, subject[walked], object[walked], seed)
        long = _common(met, min_count)[:most]
        paths, tried = np.vstack([short_steps[known], long]), own[::-1][:TRIAL_FACTS]
        kept, merits = _kept(graph, space.traversal, 2 * head, paths, subject[tried], object[tried], effort.budget)
        return np.full(len(kept), head), paths[kept], np.append(known, np.full(len(long), NONE))[kept], merits

    nothing = np.empty(0, int), np.empty((0, MAX_STEPS), np.int32), np.empty(0, int), np.empty((0, 2))
    head, paths, known, merits = map(np.concatenate, zip(nothing, *effort.map(search, heads.tolist()), strict=True))
    long = known == NONE
    rules = short[known[~long]] + _counted(graph, short.schema, head[long], paths[long], effort)
    enough = rules.count >= min_count
    return ScoredPaths(rules[enough], *np.vstack([merits[~long], merits[long]])[enough].T)


def _common(paths: Ints, min_count: int) -> Ints:
    """The paths that joined several facts, the likeliest first. A longer one must have been met more often."""
    example, same = distinct(*paths.T)
    times = np.bincount(same)
    order = np.argsort(-times * 4.0 ** -(paths[example] != NONE).sum(axis=1), kind="stable")
    return paths[example[order[times[order] >= max(min_count, LEAST_MEETINGS)]]]


def _kept(
    graph: Adjacency, traversal: Traversal, step: int, paths: Ints, subjects: Ints, objects: Ints, budget: float
) -> tuple[Ints, Floats]:
    """The places of the paths to keep, with the precision and value of each."""
    work = int(TRIAL_WORK * max(budget, 1))
    onward = trials(graph, traversal, step, paths, subjects, objects, work)
    back = trials(graph, traversal, step + 1, backwards(paths), objects, subjects, work)
    tried, answered, gain, spent = np.stack([onward, back]).transpose(2, 0, 1)
    value, cost = (gain / (tried + 2)).mean(axis=0), (spent / tried).mean(axis=0)
    precision, length = (gain.sum(axis=0) + 0.01) / (answered.sum(axis=0) + 3), (paths != NONE).sum(axis=1)
    worth = (value + 1e-4 * (length < 3)) * np.sqrt(precision / (cost + 200)) * 3.0**-length
    order = np.argsort(-worth, kind="stable")
    kept = order[(np.cumsum(cost[order]) < QUESTION_WORK * budget) & (worth[order] > 0)][:MOST_KEPT]
    return kept, np.column_stack([precision, value])[kept]


def _counted(graph: Adjacency, schema: Schema, head: Ints, paths: Ints, effort: SearchBudget) -> HornRules:
    def count(part: slice) -> Floats:
        work = int(COUNT_WORK * effort.budget)
        return sampled_counts(graph, Traversal.of(graph), head[part], paths[part], effort.seed, work)

    hits, body_count, sampled = np.concatenate(effort.map(count, slices(len(head), 500))).round().astype(np.int64).T
    # The walks met each of these paths at several facts, whatever the sample shows.
    hits = np.maximum(hits, LEAST_MEETINGS)
    rules = untyped_rules(schema, head, paths, hits, np.maximum(body_count, hits))
    return replace(rules, sampled=sampled > 0)
