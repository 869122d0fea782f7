"""The choices of a graph learner, checked once for the command line and for Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.models.facts.settings import FactOptions
from rulestream.models.graph.joins import pairs_in


@dataclass(frozen=True, kw_only=True)
class GraphOptions(FactOptions):
    conjunctions: int = 0
    budget: float = 1.0
    seed: int = 0
    threads: int = 0
    lemmas: Literal["on", "off"] = "on"
    join: Sequence[str] = ()
    room: Literal["on", "off"] = "on"

    def __post_init__(self) -> None:
        super().__post_init__()
        pairs_in(self.join, self.ignore_case)
        check_one_round(self.depth)
        if self.each_grounding or self.conjunctions:
            raise UsageError("--each-grounding and --conjunctions apply to documents, not to triples")
        if not (0.01 <= self.budget <= 20 and 0 <= self.seed < 2**16 and 0 <= self.threads <= 1024):
            raise UsageError("--budget is from 0.01 to 20, --seed from 0 to 65,535, and --threads from 0 to 1,024")
        if {self.lemmas, self.room} - {"on", "off"}:
            raise UsageError("--lemmas and --room are on or off")


def check_one_round(depth: int | None) -> None:
    if (depth or 1) != 1:
        raise UsageError("in a graph, rules rest on stated facts alone, so --depth is 1; a rule may have five atoms")
