"""The parameters of each route, made from the options that the commands take."""

from dataclasses import fields
from typing import Any, ClassVar, Literal

from docstring_parser import parse_from_object
from pydantic import BaseModel, ConfigDict, Field, create_model

from rulestream.models.options import (
    MOST_COUNT,
    SHARES,
    FactPattern,
    Inference,
    ItemsetOptions,
    Options,
    RuleFilters,
    RuleView,
)
from rulestream.service.http.replies import MOST_ROWS

MOST_SEARCH_LETTERS = 500


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    groups: ClassVar[tuple[type[Options], ...]] = ()

    def arguments(self) -> dict[str, Any]:
        """Under the names that `Model` takes."""
        given = self.model_dump(exclude_none=True)
        for group in self.groups:
            given |= group(**{field.name: given.pop(field.name, None) for field in fields(group)}).options()
        return given


def _with(*groups: type[Options], base: type[Parameters]) -> Any:
    """The parameters of `base`, and one for each option of the groups."""
    made: dict[str, Any] = {}
    for group in groups:
        texts = {parameter.arg_name: parameter.description for parameter in parse_from_object(group).params}
        for field in fields(group):
            most = 1 if field.name in SHARES else MOST_COUNT if field.type == int | None else None
            bounds: dict[str, Any] = {"ge": 0, "le": most} if most else {}
            about = Field(field.default, alias=field.name.rstrip("_"), description=texts[field.name], **bounds)
            made[field.name] = field.type, about
    model = create_model(base.__name__, __base__=base, **made)
    model.groups = groups
    return model


class Limited(Parameters):
    limit: int = Field(100, ge=1, le=MOST_ROWS, description="The most rows.")


class Searched(Limited):
    search: str | None = Field(
        None,
        max_length=MOST_SEARCH_LETTERS,
        description='Words that a row\'s names must hold, in any letter case: milk, "whole milk", or -milk for none.',
    )
    search_in: Literal["if", "then"] | None = Field(None, description="Search only this side of a rule.")
    holding: str | None = Field(None, description="Only rows with exactly this item, on either side.")
    order: str | None = Field(None, description="A field of numbers to order the rows by, the greatest first.")


class _Changes(Searched):
    since: str | None = Field(None, description="A time, a span such as 7d, or a number of records. Default: halfway.")


class _Segments(Searched):
    segment: str | None = Field(None, description="List where this one differs significantly from the rest.")


class _Export(Parameters):
    to: Literal["sql", "python", "pmml", "problog", "anyburl"] = Field(
        description="SQL, Python or PMML for class rules; PMML for association rules; ProbLog or AnyBURL for facts.",
        examples=["pmml"],
    )
    field: str | None = Field(None, description="For SQL: probability, positive, class, or a class's name.")
    associations: bool | None = Field(None, description="Association rules, even though the model has a target.")


class _Checked(Limited):
    explain: bool = Field(True, description="Add the reasons for and against each fact.")


class Claims(Parameters):
    limit: int | None = Field(None, ge=1, le=MOST_ROWS, description="The most rows. Default: all.")
    explain: bool = Field(True, description="Add the reasons for and against each fact.")
    document: str | None = Field(None, description="Judge the facts in the document with this id.")


class Basket(Limited):
    item: list[str] = Field(description="An item in the basket. Repeat it for several.", examples=[["pasta"]])


class Baskets(Parameters):
    limit: int = Field(10, ge=1, le=MOST_ROWS, description="The items for each basket.")


class Prediction(Parameters):
    key: list[str] = Field([], description="A field to copy into each answer, such as an id.")


class Review(Limited):
    facts: bool = Field(False, description="Single facts, each with an empty verdict.")


class Evaluation(Parameters):
    top: int | None = Field(None, ge=1, le=MOST_ROWS, description="Score this many recommendations. Default: 10.")


Rules = _with(RuleFilters, RuleView, base=Searched)
Itemsets = _with(ItemsetOptions, base=Limited)
Changes = _with(RuleFilters, base=_Changes)
Segments = _with(RuleFilters, base=_Segments)
Export = _with(RuleFilters, base=_Export)
Infer = _with(Inference, base=Limited)
Query = _with(FactPattern, Inference, base=Limited)
StatedFacts = _with(FactPattern, base=_Checked)
