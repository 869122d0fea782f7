"""Scoring a graph's answers against triples that it has not learned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.inference.graph.answering import top_answers
from rulestream.inference.scores import rank_scores
from rulestream.models.graph.reasoner import GraphReasoner
from rulestream.stream.facts import Fact

DEEPEST_RANK = 200


def filtered_scores(reasoner: GraphReasoner, test: Sequence[Fact], known: Iterable[Fact] = ()) -> dict[str, Any]:
    """Each triple is asked for from both ends, and ranked among the answers that are not stated, tested or known.

    Ties share their mean rank. A triple that no rule gives, or that ranks below `DEEPEST_RANK`, scores 0.
    """
    distinct = {fact[:3] for fact in test}
    numbered = _numbered(reasoner, distinct)
    stated = {fact for fact in numbered if reasoner.knowledge.confidence_of(*fact)}
    unknown = sum(not _numbered(reasoner, [fact]) for fact in distinct)
    asked, true = _by_question(numbered - stated), _by_question(numbered | _numbered(reasoner, (f[:3] for f in known)))
    ranks = [np.inf] * 2 * unknown
    for (entity, step), wanted in asked.items():
        candidates = reasoner.engine.candidates(entity, step)
        found = top_answers(reasoner.engine, candidates, ~candidates.stated, 0, DEEPEST_RANK + len(true[entity, step]))
        probability = dict(zip(found.ends.tolist(), found.probability.tolist(), strict=True))
        right = [probability.get(end, -1) for end in wanted]
        wrong = np.array([value for end, value in probability.items() if end not in true[entity, step]])
        ranks += [1 + ((wrong > value).sum() + (wrong >= value).sum()) / 2 if value > 0 else np.inf for value in right]
    if not ranks:
        raise RulestreamError("there is nothing to score: give triples that the model has not learned")
    counts = {"triples": len(ranks) // 2, "already_stated": len(stated), "with_unknown_names": unknown}
    return counts | rank_scores(np.where(np.array(ranks) > DEEPEST_RANK, np.inf, ranks))


def _numbered(reasoner: GraphReasoner, facts: Iterable[tuple[str, str, str]]) -> set[tuple[int, int, int]]:
    numbers = ((reasoner.entity(s), reasoner.predicate(p), reasoner.entity(o)) for s, p, o in facts)
    return {fact for fact in numbers if min(fact) >= 0}


def _by_question(facts: Iterable[tuple[int, int, int]]) -> dict[tuple[int, int], set[int]]:
    ends = defaultdict(set)
    for subject, predicate, object in facts:
        ends[subject, 2 * predicate].add(object)
        ends[object, 2 * predicate + 1].add(subject)
    return ends
