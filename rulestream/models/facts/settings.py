from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.inference.program import check_depth
from rulestream.models.arguments import FileName
from rulestream.models.facts.joins import pairs_in
from rulestream.ontology.similarity import SCHEMES
from rulestream.rules.relational.parsing import parse
from rulestream.rules.relational.rules import Rule
from rulestream.stream.windows import Window

WEIGHTS = ("fitted", "confidence", *SCHEMES)
ATTACHMENTS = {
    "labels": "rulestream.stream.files.attachments:read_labels",
    "aliases": "rulestream.stream.files.attachments:read_aliases",
    "ontology": "rulestream.stream.files.attachments:read_ontology",
}


@dataclass(frozen=True, kw_only=True)
class FactSettings:
    """First-order rules"""

    window: str | int = "all"
    ignore_case: bool = False
    min_count: int = 2
    """A rule is kept from this count."""
    weights: str | float = "fitted"
    """How rules are weighed: fitted, confidence, wup-avg, wup-max, wup-max-rel or a constant."""
    depth: int = 0
    """The rounds of rules that may lead to a fact; 0 lets the fit choose."""
    heads: Literal["all", "rarer"] = "all"
    """'rarer' keeps only rules whose head is stated less often than each relation of their body."""
    top_per_head: int = 0
    """Keep only the best supported so many rules for each head; 0 keeps all."""
    labels: FileName = None
    """A file with words for opaque names, as in P27,country of citizenship; 'none' removes it."""
    aliases: FileName = None
    """A file with rows of an alias and the name that it stands for; 'none' removes it."""
    ontology: FileName = None
    """An RDFS or OWL file, whose axioms become rules and constraints; 'none' removes it."""
    ban: Sequence[str] = ()
    """A rule never to use, as `rulestream rules` shows it. Each is added to the earlier ones; 'none' lifts all."""
    lemmas: Literal["on", "off"] = "on"
    """Join spellings of a free-text predicate that mean the same, such as 'is located in' and 'are located in'."""
    join: Sequence[str] = ()
    """Take one predicate for another, as in 'purchase=buy'. Repeat it for several; 'none' removes all."""

    def __post_init__(self) -> None:
        Window.parse(self.window)
        pairs_in(self.join, self.ignore_case)
        banned_rules(self.ban)
        if self.depth:
            check_depth(self.depth)
        if self.min_count < 1 or self.top_per_head < 0:
            raise UsageError("`min_count` is at least 1, and `top_per_head` at least 0")
        if self.weights not in WEIGHTS and not _is_weight(self.weights):
            raise UsageError(f"`weights` is {', '.join(WEIGHTS)} or a number from 0 to 1, not {self.weights!r}")


def banned_rules(texts: Iterable[str]) -> list[Rule]:
    rules = []
    for text in (text for text in texts if text != "none"):
        in_documents, in_a_graph = (parse(text, shared) for shared in (False, True))
        if not (found := in_documents.rules or in_a_graph.rules):
            reason = next(iter(in_a_graph.problems.values()), "it is empty")
            raise UsageError(f"`ban` takes a rule, and {text!r:.200} cannot be used: {reason}")
        rules += found
    return rules


def _is_weight(value: str | float) -> bool:
    try:
        return 0 <= float(value) <= 1
    except ValueError:
        return False
