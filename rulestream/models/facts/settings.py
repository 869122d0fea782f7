"""The choices of a fact learner, checked once for the command line and for Python."""

from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.inference.program import check_depth
from rulestream.ontology.similarity import SCHEMES
from rulestream.stream.windows import Window

WEIGHTS = ("fitted", "confidence", *SCHEMES)


@dataclass(frozen=True, kw_only=True)
class FactOptions:
    min_count: int = 2
    window: str | int | None = None
    weights: str | float = "fitted"
    depth: int | None = None
    each_grounding: bool = False
    heads: Literal["all", "rarer"] = "all"
    top_per_head: int = 0
    ignore_case: bool = False
    conjunctions: int = 15

    def __post_init__(self) -> None:
        Window.parse(self.window)
        if self.depth:
            check_depth(self.depth)
        if self.min_count < 1 or min(self.top_per_head, self.conjunctions) < 0:
            raise UsageError("--min-count is at least 1, and --top-per-head and --conjunctions at least 0")
        if self.heads not in ("all", "rarer"):
            raise UsageError(f"--heads is all or rarer, not {self.heads!r}")
        if self.weights not in WEIGHTS and not _is_weight(self.weights):
            raise UsageError(f"--weights is {', '.join(WEIGHTS)} or a number from 0 to 1, not {self.weights!r}")


def _is_weight(value: str | float) -> bool:
    try:
        return 0 <= float(value) <= 1
    except ValueError:
        return False
