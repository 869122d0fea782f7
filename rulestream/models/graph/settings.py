from dataclasses import dataclass
from typing import Literal

from rulestream.errors import UsageError
from rulestream.models.facts.settings import FactSettings


@dataclass(frozen=True, kw_only=True)
class GraphSettings(FactSettings):
    """First-order rules from one graph"""

    budget: float = 1.0
    """A multiple of the usual work spent on finding rules and fitting weights."""
    seed: int = 0
    """The seed of the sampling."""
    threads: int = 0
    """The threads that count and search, which do not affect the results; 0 is one a core."""
    room: Literal["on", "off"] = "on"
    """Weigh a fact by how many of its kind its two entities already have."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_one_round(self.depth)
        if not (0.01 <= self.budget <= 20 and 0 <= self.seed < 2**16 and 0 <= self.threads <= 1024):
            raise UsageError("`budget` is from 0.01 to 20, `seed` from 0 to 65,535, and `threads` from 0 to 1,024")


def check_one_round(depth: int | None) -> None:
    if (depth or 1) != 1:
        raise UsageError("in a graph, `depth` is 1; leave it out to let imported rules chain without limit")
