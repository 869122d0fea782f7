"""What `infer`, `query` and `check` share: their options, and proofs as trees of text."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from rulestream.cli.options import OUTPUT, Listing
from rulestream.cli.output import as_text, escape_controls, say, say_shown, show_parts
from rulestream.inference.proofs import Reason
from rulestream.models.graph_stores import Terms, neo4j, turtle
from rulestream.models.options import FactPattern, Inference
from rulestream.models.results import Row, Table, atom, plural, shown

InferenceOptions = Annotated[Inference, Parameter(name="*", group=Group("Inference", sort_key=3))]
PatternOptions = Annotated[FactPattern, Parameter(name="*")]


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class FactListing(Listing):
    output: Literal["table", "csv", "jsonl", "turtle", "neo4j"] = "table"  # type: ignore[assignment]
    """How to write the facts. turtle and neo4j are for a graph store."""

    @property
    def is_for_store(self) -> bool:
        return self.output in ("turtle", "neo4j")


DEFAULT_INFERENCE = Inference()
ANY_FACT = FactPattern()
FACT_TABLE = FactListing()


def show_facts(parts: Iterable[Table], explain: bool, listing: Listing) -> int:
    """The limit has been applied to each part already. Returns the rows."""
    if isinstance(listing, FactListing) and listing.is_for_store:
        return _write_for_store(list(parts), listing)
    if explain and listing.output == "table":
        rows = 0
        for part in parts:
            rows += sum(map(_print_proof, part.head(None)))
            say_shown(len(part), part)
            say(*part.notes)
        return rows
    if explain and listing.output == "csv":
        parts = (part.mapped(lambda fact: fact | {"because": "\n".join(_tree(fact["because"]))}) for part in parts)
    return show_parts(parts, Listing(output=listing.output, limit=0))


def _write_for_store(parts: list[Any], listing: FactListing) -> int:
    """Several questions may have an answer in common, which is written once."""
    identity = itemgetter("document", "subject", "predicate", "object")
    facts = list({identity(fact): fact for part in parts for fact in part.head(None)}.values())
    text = turtle(facts, parts[0].terms if parts else Terms()) if listing.output == "turtle" else neo4j(facts)
    sys.stdout.buffer.write(text.encode())
    for part in parts:
        say_shown(len(part), part)
        say(*part.notes)
    return len(facts)


def _print_proof(fact: Row) -> int:
    about = "" if fact["exact"] else "about "
    place = "" if fact["document"] is None else f"  in {fact['document']}"
    heading = f"{atom(fact)}  {about}{as_text(fact['probability'])}{place}"
    for line in (heading, *_tree(fact["because"]), ""):
        print(escape_controls(line).replace("\n", r"\n"))
    return 1


def _tree(reasons: list[Reason]) -> Iterator[str]:
    def premise(fact: Row) -> list[str]:
        probability = "" if fact["stated"] and fact["probability"] == 1 else f" {as_text(fact['probability'])}"
        return [
            f"{atom(fact)}  {'stated' if fact['stated'] else 'inferred'}{probability}",
            *_tree(fact.get("because", [])),
        ]

    def rule(reason: Reason) -> list[str]:
        if "verdict" in reason:
            return [f"verdict: {str(reason['verdict']).lower()}"]
        weaker = f", and {plural(more, 'weaker rule')} on these facts" if (more := reason.get("weaker_rules")) else ""
        here = f", {as_text(reason['weight_in_context'])} here" if "weight_in_context" in reason else ""
        heading = f"{shown(reason, 'rule')}  weight {as_text(reason['weight'])}{here}{weaker}"
        if "against" in reason:
            evidence = "declared" if reason["declared"] else f"{reason['exceptions']:,} of {reason['cases']:,} break it"
            heading = f"against: {shown(reason, 'rule')}  {reason['against']}, {evidence}"
        missing = [[f"{atom(reason['missing'])}  missing"]] if "missing" in reason else []
        return [heading, *_branches([*map(premise, reason["facts"]), *missing])]

    return _branches(map(rule, reasons))


def _branches(children: Iterable[list[str]]) -> Iterator[str]:
    branches = list(children)
    for place, (first, *rest) in enumerate(branches, 1):
        corner, side = ("└─ ", "   ") if place == len(branches) else ("├─ ", "│  ")
        yield corner + first
        yield from (side + line for line in rest)
