"""What `infer` and `query` share: their options, their output, and saying why nothing was found."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson
from cyclopts import Group, Parameter

from rulestream.cli.options import Count, Listing, Share
from rulestream.cli.output import Record, as_text, harmless, plural, say, say_shown, show
from rulestream.inference.proofs import Reason
from rulestream.models.facts.answers import Answers, Question
from rulestream.models.facts.reader import records
from rulestream.models.facts.state import is_graph
from rulestream.storage.store import Store

COLUMNS = ("document", "subject", "predicate", "object", "probability", "exact")


@Parameter(name="*", group=Group("Inference", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Asking:
    min_probability: Share = 0.1
    """Leave out facts that are less probable."""
    explain: bool = False
    """Show each fact's proof, down to stated facts."""
    stated: bool = False
    """Also give the facts that were stated."""
    depth: Count | None = None
    """The rounds of rules that may lead to a fact. Default: the model's."""

    def question(self, listing: Listing, **pattern: Any) -> Question:
        return Question(
            min_probability=self.min_probability,
            explain=self.explain,
            stated=self.stated,
            limit=listing.most,
            **pattern,
        )


USUAL = Asking()


def show_facts(facts: Iterable[Record], asking: Asking, listing: Listing, store: Store, *first: str) -> int:
    """The limit has been applied already."""
    if listing.output == "jsonl":  # a batch has millions, and none has a measure that needs spelling out
        return _write_lines(facts)
    columns = [*first, *COLUMNS[is_graph(store) :], *["stated"] * asking.stated, *["because"] * asking.explain]
    if asking.explain and listing.output == "table":
        return sum(map(_print_proof, facts))
    if asking.explain and listing.output == "csv":
        facts = ({**fact, "because": "\n".join(_tree(fact["because"]))} for fact in facts)
    return show(facts, columns, Listing(output=listing.output, limit=0))


def _write_lines(facts: Iterable[Record]) -> int:
    written, lines = 0, map(orjson.dumps, facts)
    while block := list(islice(lines, 10_000)):
        sys.stdout.buffer.write(b"\n".join([*block, b""]))
        written += len(block)
    return written


def show_answers(answers: Answers, asking: Asking, listing: Listing, store: Store) -> None:
    say_shown(show_facts(records(answers), asking, listing, store), answers.total, "fact")


def say_why_none(answers: Answers, asking: Asking, store: Store) -> None:
    if answers.best_below:
        say(
            f"No inferred fact reaches --min-probability {asking.min_probability:g}; "
            f"the most probable has {answers.best_below:.3g}."
        )
    elif not store.get("status").get("rules"):
        say_no_rules(store)
    else:
        say("No rule leads to a new fact here.")
    if answers.only_stated:
        say(f"--stated adds {plural(answers.only_stated, 'stated fact')}.")


def say_no_rules(store: Store) -> None:
    status = store.get("status")
    held = plural(status["window_records"], "triple" if is_graph(store) else "document")
    narrowed = [f"--{name.replace('_', '-')}" for name in ("heads", "top_per_head") if name in store.get("settings")]
    say(
        "The model's first rules are not ready: they are being fitted, or `learn` was stopped before that."
        if status["refitting"]
        else f"The model has no rules: in {held}, none reaches "
        f"--min-count {status['min_count']}{''.join(f' and passes {option}' for option in narrowed)}."
    )


def _print_proof(fact: Record) -> int:
    about = "" if fact["exact"] else "about "
    place = "" if fact["document"] is None else f"  in {fact['document']}"
    heading = f"{_atom(fact)}  {about}{as_text(fact['probability'])}{place}"
    for line in (heading, *_tree(fact["because"]), ""):
        print(harmless(line).replace("\n", r"\n"))
    return 1


def _tree(reasons: list[Reason]) -> Iterator[str]:
    def premise(fact: Record) -> list[str]:
        probability = "" if fact["stated"] and fact["probability"] == 1 else f" {as_text(fact['probability'])}"
        return [
            f"{_atom(fact)}  {'stated' if fact['stated'] else 'inferred'}{probability}",
            *_tree(fact.get("because", [])),
        ]

    def rule(reason: Reason) -> list[str]:
        weaker = f", and {plural(more, 'weaker rule')} on these facts" if (more := reason.get("weaker_rules")) else ""
        heading = f"{reason['rule']}  weight {as_text(reason['weight'])}{weaker}"
        return [heading, *_branches(map(premise, reason["facts"]))]

    return _branches(map(rule, reasons))


def _branches(children: Iterable[list[str]]) -> Iterator[str]:
    branches = list(children)
    for place, (first, *rest) in enumerate(branches, 1):
        corner, side = ("└─ ", "   ") if place == len(branches) else ("├─ ", "│  ")
        yield corner + first
        yield from (side + line for line in rest)


def _atom(fact: Record) -> str:
    return f"{fact['predicate']}({fact['subject']}, {fact['object']})"
