"""Choosing the facts that are most worth a person's verdict, and giving their reasons in one line."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from rulestream.inference.proofs import Reason
from rulestream.models.facts.questions import Answer
from rulestream.models.results import Row, atom, shown

POOL = 2000
"""How many inferred facts, and how many stated ones, the choice is made from."""
LEAST_PROBABILITY = 0.02


def worth_a_verdict(answers: Iterable[Answer]) -> list[Answer]:
    """First those that the model most likely has wrong. Each further one of a predicate or document counts for less."""
    taken, scored = Counter[Hashable](), []
    for answer in sorted(filter(_doubt, answers), key=_doubt, reverse=True):
        groups = [(answer.predicate, answer.stated), *filter(None, [answer.document])]
        taken.update(groups)
        scored.append((_doubt(answer) / max(taken[group] for group in groups) ** 0.5, answer))
    return [answer for _, answer in sorted(scored, key=lambda pair: -pair[0])]


def _doubt(answer: Answer) -> float:
    """The chance that a verdict goes against what a user would believe now."""
    return 1 - answer.probability if answer.stated else min(answer.probability, 1 - answer.probability)


def with_brief_reasons(row: Row) -> Row:
    return row | {"because": "; ".join(_brief(row["because"], {row["subject"], row["object"]}))}


def _brief(reasons: list[Reason], ends: set[str]) -> Iterator[str]:
    """The strongest reason of each sort. Facts that do not reach both ends mean nothing without their rule."""
    texts: dict[str, str] = {}
    for reason in reasons:
        facts = ", ".join(map(atom, reason["facts"]))
        if "verdict" in reason:
            texts["verdict"] = str(reason["verdict"]).lower()
        elif "missing" in reason:
            texts.setdefault("missing", atom(reason["missing"]))
        elif "against" in reason:
            texts.setdefault("against", f"{facts} ({reason['against']})" if facts else shown(reason, "rule"))
        else:
            named = {fact[end] for fact in reason["facts"] for end in ("subject", "object")}
            texts.setdefault("for", facts if ends <= named else shown(reason, "rule"))
    return (f"{sort}: {text}" for sort, text in texts.items())
