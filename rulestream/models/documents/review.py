"""Choosing documents to review, and scoring inferred facts against reviewed documents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulestream.inference.documents.selection import most_informative
from rulestream.inference.network import ground
from rulestream.inference.scores import SCORED_FROM, average_precision, ranked
from rulestream.models.documents.anonymous import NameResolver
from rulestream.models.documents.reasoner import Reasoner
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts.questions import Question
from rulestream.rules.measures import calibration_error
from rulestream.rules.relational.matching import FIT_GROUNDINGS
from rulestream.stream.facts import Document, graph_of, within_budget

CANDIDATES = 5000
CALIBRATED = 5000
"""Calibration is scored on so many of the most probable facts."""


def worth_reviewing(reasoner: Reasoner, stored: StoredDocuments, count: int | None) -> list[dict[str, Any]]:
    candidates = within_budget(stored.sample(CANDIDATES))
    judged = map(NameResolver(reasoner.program.rules.schema, reasoner.ignore_case).review, stored.judged(CANDIDATES))
    reviewed = within_budget(Document(id, before) for id, before, after in judged if after is not None)
    program = replace(reasoner.program, depth=1)
    wanted, known = (
        ground(program, graph_of([d.facts for d in documents], reasoner.ignore_case), most=FIT_GROUNDINGS)
        for documents in (candidates, reviewed)
    )
    likely = (wanted.first_round > 0) & (wanted.approximate() >= Question().least)
    inferred = np.bincount(wanted.facts.document[wanted.facts.subject[likely]], minlength=len(candidates))
    return [
        {"document": candidates[n].id, "gain": gain, "facts": len(candidates[n].facts), "inferred": inferred.item(n)}
        for n, gain in most_informative(wanted, known, count or len(candidates))
    ]


def scores(reasoner: Reasoner, before: Sequence[Document], after: Sequence[Document]) -> dict[str, Any]:
    """Scores over the documents that are in both versions."""
    ids = {document.id for document in before} & {document.id for document in after}
    before, after = ([document for document in version if document.id in ids] for version in (before, after))
    missing = set(_named(after, reasoner.ignore_case)) - set(_named(before, reasoner.ignore_case))
    answers = reasoner.infer(before, Question(min_probability=SCORED_FROM))
    probability = np.array([answer.probability for answer in answers], float)
    probability, true = ranked(probability, np.array([answer[:4] in missing for answer in answers], bool))
    return {
        "documents": len(ids),
        "missing": len(missing),
        "inferred": len(answers),
        "average_precision": average_precision(probability, true, len(missing)),
        "precision_at_1000": true[:1000].mean().item() if answers else None,
        "recall": int(true.sum()) / max(len(missing), 1),
        "calibration_error": calibration_error(probability[:CALIBRATED], true[:CALIBRATED]),
    }


def _named(documents: Sequence[Document], ignore_case: bool) -> Iterable[tuple[str, ...]]:
    graph = graph_of([document.facts for document in documents], ignore_case)
    return zip((documents[number].id for number in graph.document[graph.subject]), *graph.names(), strict=True)
