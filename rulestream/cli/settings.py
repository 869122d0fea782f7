"""A flag for each setting of each kind of model, grouped by kind in the help. One that is not given is None."""

from collections.abc import Iterator
from dataclasses import Field, fields, make_dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter
from docstring_parser import parse_from_object

from rulestream.models import registry
from rulestream.stream.settings import InputSettings

SHARED = "Several kinds of model"


def _settings() -> Iterator[tuple[Field[Any], str, str]]:
    """Each field that has a description, with the heading of the class that defines it."""
    classes = (base for kind in registry.kinds() for base in reversed(kind.settings.__mro__[:-1]))
    for settings in dict.fromkeys([InputSettings, *classes]):
        docstring = parse_from_object(settings)
        texts = {parameter.arg_name: parameter.description for parameter in docstring.params}
        for field in fields(settings):
            if field.name in vars(settings) and (text := texts.get(field.name)):
                has_default = field.default not in (None, ()) and field.default is not False
                default = f" Default: {field.default}." if has_default else ""
                yield field, str(docstring.short_description), text + default


def _flags() -> Iterator[tuple[str, Any, None]]:
    types: dict[str, Any] = {}
    texts: dict[str, dict[str, str]] = {}
    for field, heading, text in _settings():
        types[field.name] = field.type
        texts.setdefault(field.name, {})[heading] = text
    types["format"] = Literal[tuple(registry.formats())]
    for name, by_heading in texts.items():
        heading, text = next(iter(by_heading.items()))
        if len(by_heading) > 1:
            heading, text = SHARED, " ".join(f"{heading}: {text}" for heading, text in by_heading.items())
        group = Group(f"Settings: {heading[0].lower()}{heading[1:]}", sort_key=4 if name in vars(InputSettings) else 5)
        yield name, Annotated[types[name] | None, Parameter(help=text, group=group)], None


_Flags: Any = make_dataclass("SettingFlags", list(_flags()), frozen=True, kw_only=True)
_Flags.__module__ = __name__  # or Cyclopts takes it for a type of the standard library
SettingFlags = Annotated[_Flags, Parameter(name="*")]
NO_SETTINGS = _Flags()
