"""The settings of a facts model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class FactSettings:
    weights: str | None = None
    """How first-order rules are weighted."""
