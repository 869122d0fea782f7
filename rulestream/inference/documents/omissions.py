"""What a stream shows of the facts that it leaves out, and how many documents stand behind each rule."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rulestream.inference.completeness import if_all_true, if_part_true, missing_shares
from rulestream.inference.documents.cases import activations, violations_of
from rulestream.inference.network import Network
from rulestream.inference.program import Program
from rulestream.rules.arrays import Bools, Floats, Ints
from rulestream.rules.relational.keys import distinct
from rulestream.rules.relational.rules import HornRules

_MOST_PER_DOCUMENT = 10
"""A document counts for at most so many of a rule's examples."""
_STANDARD_ERRORS = 2
_LEAST_SURE_DOCUMENTS, _LEAST_SURE_CHANCE = 8, 0.8
_LEAST_COUNT_WITH_MISSES = 100
"""With fewer examples, a rule's misses cannot be told from exceptions."""
_MOST_MISSES = 60
"""A missing share is only known so well, so a rule is compared with it on no more cases than give this many misses."""
_EM_ROUNDS, _RULES_PER_SURE_ONE = 20, 10
_MOST_TIMES_USUAL = 2
_MOSTLY = 0.9
_MOST_PREDICTABLE = 0.5
_LEAST_MENTIONED_ONCE = 0.35
_LEAST_MISSING_IN_TEXT = 0.01


@dataclass(frozen=True)
class Omissions:
    stated_odds: Floats
    """For each predicate, the odds that a true fact is stated."""
    usual_share: float
    """The share of its true facts that a typical predicate lacks."""
    is_sure: Bools
    """For each rule, whether its head is missing no more often than any true fact is."""
    reads_like_text: bool
    """Whether it reads like text, which omits what goes without saying: some facts are plainly missing, most stated
    ones do not follow from the others, and many entities are in only one."""

    @classmethod
    def of(cls, program: Program, network: Network) -> Self:
        """From the network of `leave_one_out`."""
        rules, facts, activation = program.rules, network.facts, activations(network)
        is_stated = network.first_round == 0
        # A few documents that differ from the rest say little of the stream.
        is_widespread = rules.documents >= min(_LEAST_SURE_DOCUMENTS, rules.documents.max(initial=0) / 2)
        score = activation @ -np.log1p(-_least_confidence(rules) * is_widespread)
        candidates = np.flatnonzero((score > 0) & network.untruncated)
        broken = violations_of(program.context.constraints, facts, facts.where(candidates))
        candidates = candidates[broken.sum(axis=1) == 0]
        columns = (
            facts.predicate[candidates],
            np.log(score[candidates]),
            is_stated[candidates],
            np.ones(len(candidates)),
        )
        missing = missing_shares(*columns, len(rules.schema.predicates))
        # Gaps that one predicate alone has may as well be exceptions, so they make no rule sure.
        usual = np.median(missing).item()
        shared = missing.clip(max=_MOST_TIMES_USUAL * usual)
        is_sure = _chance_of_being_sure(rules, shared[rules.head]) >= _LEAST_SURE_CHANCE
        is_sure &= rules.documents >= _LEAST_SURE_DOCUMENTS
        is_sure &= (rules.count == rules.body_count) | (rules.count >= _LEAST_COUNT_WITH_MISSES)

        predictable = _surely_true(score[candidates], is_stated[candidates], missing[facts.predicate[candidates]])
        degree = np.bincount(np.append(facts.subject[is_stated], facts.object[is_stated]))
        reads_like_text = (
            usual > _LEAST_MISSING_IN_TEXT
            and predictable < _MOST_PREDICTABLE * is_stated.sum()
            and np.count_nonzero(degree == 1) > _LEAST_MENTIONED_ONCE * np.count_nonzero(degree)
        )
        return cls((1 - missing) / missing, usual, is_sure, bool(reads_like_text))


def _surely_true(score: Floats, is_stated: Bools, missing: Floats) -> int:
    """The stated facts among the best scored, as far down as those are mostly true."""
    order = np.argsort(-score, kind="stable")
    true = np.cumsum((is_stated / (1 - missing))[order])
    mostly_true = np.flatnonzero(true >= _MOSTLY * np.arange(1, len(order) + 1))
    return int(is_stated[order[: mostly_true.max(initial=0)]].sum())


def documents_behind(networks: list[Network], sampled_share: float) -> tuple[Ints, Floats]:
    """For each rule, the documents in which its body held with its head, and as many as they are worth.

    The second is Kish's effective number, which is near 1 if one of them has nearly all the examples. Beyond the
    sample, both are estimates.
    """
    rules = networks[0].rules
    rule, examples = np.hstack([_examples_by_document(network) for network in networks])
    documents, count, squares = (np.bincount(rule, examples**power, len(rules)) for power in (0, 1, 2))
    unseen = np.minimum(rules.count - count, np.ceil(documents * (1 / sampled_share - 1))).clip(0)
    effective = count**2 / np.maximum(squares, 1) * (1 + unseen / np.maximum(documents, 1))
    return (documents + unseen).clip(1, rules.count).astype(np.int32), np.maximum(effective, 1)


def _examples_by_document(network: Network) -> Ints:
    """Two rows: a rule, and its number of stated heads in one document."""
    facts, choices = network.facts, network.first_of_choice
    held = choices[network.first_round[network.head[choices]] == 0]
    example, group = distinct(network.rule[held], facts.document[facts.subject[network.head[held]]])
    return np.stack([network.rule[held[example]], np.bincount(group)])


def independent_counts(rules: HornRules) -> tuple[Floats, Floats]:
    """Each rule's count and body count, scaled down where few documents gave them."""
    scale = np.minimum(1, _MOST_PER_DOCUMENT * rules.documents / rules.count)
    return scale * rules.count, scale * rules.body_count


def _least_confidence(rules: HornRules) -> Floats:
    """Wilson's lower bound, so that a rule's own few examples do not vouch for themselves."""
    count, body_count = independent_counts(rules)
    slack = _STANDARD_ERRORS**2
    spread = np.sqrt(slack * (count * (1 - count / body_count) + slack / 4))
    return np.asarray((count + slack / 2 - spread) / (body_count + slack))


def _chance_of_being_sure(rules: HornRules, missing: Floats) -> Floats:
    """Rules are a mixture of sure ones and others, whose precision may be anything. EM finds the proportion."""
    count, body_count = independent_counts(rules)
    scale = np.minimum(1, _MOST_MISSES / (body_count * missing))
    hits, misses = scale * count, scale * (body_count - count)
    if_sure, if_unsure = if_all_true(hits, misses, missing), if_part_true(hits, misses, missing)
    chance = np.zeros(len(rules))
    for _ in range(_EM_ROUNDS):
        proportion = (chance.sum() + 1) / (len(rules) + _RULES_PER_SURE_ONE)
        chance = proportion * if_sure / (proportion * if_sure + (1 - proportion) * if_unsure)
    return chance
