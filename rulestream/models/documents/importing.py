"""Reading a program that `export` wrote: its rules, and the line that holds their context."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from rulestream.inference.context import Context
from rulestream.ontology.constraints import Constraint
from rulestream.rules.relational.parsing import Parsed, parse


class _StoredContext(BaseModel, allow_inf_nan=False):
    constraints: list[Constraint]
    penalties: list[Annotated[float, Field(ge=0, le=1)]]
    effects: tuple[list[str], list[str], list[Annotated[int, Field(ge=0, lt=2**62)]], list[float]]
    discounts_chains: bool
    seldom_many_to_many: list[str]


def parse_program(text: str) -> Parsed:
    parsed = parse(text)
    if parsed.context:
        try:
            parse_context(parsed.context)
        except ValueError:
            parsed.context = None
            parsed.problems[parsed.context_line] = "the context is not as `rulestream export` writes it"
    return parsed


def parse_context(text: str) -> Context:
    context = Context.restore(dict(_StoredContext.model_validate_json(text)))
    keys, values = context.effects.keys, context.effects.values
    if len(context.penalties) != len(context.constraints) or len(keys) != len(values) or (np.diff(keys) <= 0).any():
        raise ValueError("its lists do not match")
    return context
