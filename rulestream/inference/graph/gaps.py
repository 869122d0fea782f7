"""An entity that lacks what nearly all of its sort have is probably missing it.

A role is a step that leads from an entity, and a sort is the entities with the same other roles. Only a predicate's
usual number of facts counts as having it: where the number varies, as with friends, none is just another number.
"""

from typing import NamedTuple, Self

import numpy as np

from rulestream.rules.arrays import Bools, Floats, Index, Ints
from rulestream.rules.relational.facts import NONE
from rulestream.rules.relational.graph.adjacency import Adjacency
from rulestream.rules.relational.graph.edges import ENTITY_BITS, mirrored, unpacked
from rulestream.rules.relational.keys import distinct, find, ranks

EVEN_ODDS = 3
"""A gap is as likely as not where so many entities have the predicate for each one that does not."""
_NEGLIGIBLE = 0.01
_WORTH_FITTING = 0.05
"""A step with a likelier gap than this has whole questions hidden."""
_PSEUDO_ENTITIES = 2


def asked_backwards(graph: Adjacency, predicates: int) -> Ints:
    """For each predicate, 1 if it has more objects than subjects. A fact's rivals are those of that side."""
    holders = np.bincount(graph.step[: graph.first[graph.wildcard]], minlength=2 * predicates)
    return np.asarray(holders.reshape(-1, 2).argmax(axis=1))


class Gaps(NamedTuple):
    """In order of step and then of entity, the questions that have no stated answer and may have a true one."""

    step: Ints
    entity: Ints
    chance: Floats

    @classmethod
    def of(cls, graph: Adjacency, predicates: int) -> Self:
        own, backwards = graph.first[graph.wildcard], asked_backwards(graph, predicates)
        owner, step, size = graph.owner[:own], graph.step[:own], graph.sizes[:own]
        # A set of roles is known by the sum of a random number for each.
        code = np.random.default_rng(0).integers(2**63, size=2 * predicates, dtype=np.uint64)
        roles = np.zeros(graph.wildcard, np.uint64)
        np.add.at(roles, owner, code[step])
        sorts, sort_of = np.unique(roles, return_inverse=True)
        members, sort = Index(sort_of, len(sorts)), find(sorts, roles[owner] - code[step])
        is_asked = (sort != NONE) & (step % 2 == backwards[step // 2])
        step, sort, is_usual = step[is_asked], sort[is_asked], _is_commonest(step, size)[is_asked]

        example, pair = distinct(step, sort)
        step, sort, usual = step[example], sort[example], np.bincount(pair, is_usual)
        others = np.bincount(pair) - usual + members.sizes[sort] + _PSEUDO_ENTITIES
        chance = usual**2 / (usual**2 + (EVEN_ODDS * others) ** 2)
        step, sort, chance = (column[chance > _NEGLIGIBLE] for column in (step, sort, chance))
        row, entity = members.join(sort)
        order = np.lexsort((entity, step[row]))
        return cls(step[row][order], entity[order], chance[row][order])

    def by_question(self, facts: Ints) -> Ints:
        """These shuffled facts, with the answers to a question side by side for half the questions of steps with gaps.

        Folds then hide whole questions, and so the fit learns which rules to trust when an entity has no answer.
        """
        steps, question = self.step[self.chance > _WORTH_FITTING], facts
        for edges in (facts, mirrored(facts)):
            question = np.where(np.isin(unpacked(edges)[1], steps), ~(edges >> ENTITY_BITS), question)
        _, first, same = np.unique(question, return_index=True, return_inverse=True)
        place = np.where(first[same] % 2, np.arange(len(facts)), first[same])
        return facts[np.argsort(place, kind="stable")]

    def chances(self, entity: int, step: int, ends: Ints) -> Floats | None:
        """For each end, the chance that it or the entity lacks an answer which this fact would give, if any may."""
        forwards = step - step % 2
        low, high = self.step.searchsorted([forwards, forwards + 2]).tolist()
        if low == high:
            return None
        place = find(self.entity[low:high], np.array([entity]) if self.step[low] == step else ends)
        return np.asarray(self.chance[low:high][place] * (place != NONE))


def _is_commonest(step: Ints, size: Ints) -> Bools:
    """Whether each group has the size that is commonest for its step."""
    example, pair = distinct(step, size)
    return np.asarray(ranks(step[example], np.bincount(pair))[pair] == 0)
