"""Checking what a caller passes, so that a slip gets a message about the argument and not about our insides."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import fields
from numbers import Integral, Real
from os import PathLike, fspath
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from rulestream.errors import UsageError
from rulestream.rules.suggestions import nearest

Options = TypeVar("Options")
FileName = str | None
"""A setting that names a file. A learner takes the contents instead."""

_TYPES: dict[Any, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    bool: (Integral, "True or False"),
    NoneType: (NoneType, "None"),
}


def parse_options(options: type[Options], given: Mapping[str, Any], what: str) -> Options:
    """A dataclass of options for `what`. None means that one is not given, and so does False where it is unknown."""
    types: dict[str, Any] = {field.name: field.type for field in fields(options)}  # type: ignore[arg-type]
    values = {}
    for name, value in given.items():
        if value is None or (value is False and name not in types):
            continue
        if name not in types:
            raise not_an_option(name, types, what)
        values[name] = as_type(name, value, types[name])
    return options(**values)


def not_an_option(name: str, options: Collection[str], what: str) -> UsageError:
    if name == "limit":
        return UsageError("this gives every row; take the first ones with a slice, as in rules()[:10]")
    alike = [option for option in options if option.startswith(name)] or nearest(name, list(options))
    hints = (f"; did you mean `{option}`?" for option in alike)
    return UsageError(f"`{name}` does not apply to {what}{next(hints, '')}")


def as_basket(basket: Any) -> list[str]:
    """The items as text. A lone item is a basket of one."""
    return list(map(str, basket)) if isinstance(basket, Iterable) and not isinstance(basket, str) else [str(basket)]


def as_limit(limit: Any, name: str = "limit") -> int | None:
    """As for the commands, 0 is no limit."""
    if (limit := as_type(name, limit, int | None) or 0) < 0:
        raise UsageError(f"`{name}` is a number of rows, or 0 for all; not {limit}")
    return limit or None


def from_parameters(settings: type[Options], parameters: Mapping[str, Any]) -> Options:
    """A kind's settings, from those of a learner's parameters that have their names."""
    names = [field.name for field in fields(settings) if field.type is not FileName]  # type: ignore[arg-type]
    return parse_options(settings, {name: parameters.get(name) for name in names}, "a learner")


def as_type(name: str, value: Any, annotation: Any) -> Any:
    """The value as plain data: numpy's values as Python's, a path as text, and a lone value as a list if one is due."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif isinstance(value, PathLike):
        value = fspath(value)
    elif isinstance(value, Set):
        value = sorted(value, key=str)
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    if isinstance(value, Mapping) and get_origin(choices[0]) is Mapping:
        return {key: as_type(name, part, get_args(choices[0])[1]) for key, part in value.items()}
    if any(_fits(value, choice) for choice in choices):
        return value
    if any(_fits([value], choice) for choice in choices):
        return [value]
    wanted = " or ".join(_described(choice) for choice in choices if choice is not NoneType)
    raise UsageError(f"`{name}` takes {wanted}, not {value!r:.100}")


def _fits(value: Any, annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Literal:
        return value in get_args(annotation)
    if origin is None:
        return isinstance(value, _TYPES[annotation][0])
    if issubclass(origin, Mapping):
        return isinstance(value, Mapping)
    is_list = isinstance(value, Collection) and not isinstance(value, str | Mapping)
    return is_list and all(_fits(item, get_args(annotation)[0]) for item in value)


def _described(annotation: Any) -> str:
    origin = get_origin(annotation)
    if origin is Literal:
        return " or ".join(map(repr, get_args(annotation)))
    if origin is None:
        return _TYPES[annotation][1]
    return "a dict" if issubclass(origin, Mapping) else f"a list of {_described(get_args(annotation)[0])}"
