"""The settings that a model remembers: only those that were given, so that each kind's defaults apply to the rest."""

from dataclasses import fields
from os import fspath
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from rulestream.errors import RulestreamError, UsageError
from rulestream.models import registry
from rulestream.models.arguments import as_type, not_an_option
from rulestream.models.base import ModelKind
from rulestream.storage.store import Store
from rulestream.stream.settings import UNUSED, InputSettings
from rulestream.stream.windows import Window

if TYPE_CHECKING:
    from rulestream.stream.base import Format

Typed = TypeVar("Typed")

_COLUMNS = ("key", "item", "time", "price", "quantity", "by", "where", "subject", "predicate", "object")
_REMOVABLE = ("target", "price", "quantity", "by")


class Settings(dict[str, Any]):
    """Settings by name. A value of None is left out."""

    def __init__(self, **given: Any) -> None:
        super().__init__({name: value for name, value in given.items() if value is not None})

    @classmethod
    def stored(cls, store: Store) -> Self:
        return cls() if store.is_new else cls(**store.get("settings"))

    @property
    def kind(self) -> ModelKind:
        return registry.kind_for(self)

    @property
    def input(self) -> InputSettings:
        return self.typed(InputSettings)

    def typed(self, settings: type[Typed]) -> Typed:
        """The settings as this dataclass, with its defaults for those that were not given."""
        return settings(**self.only(*_types(settings)))

    def only(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names if name in self}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**self, **changes})

    def new_format(self) -> "Format[Any]":
        return cast("Format[Any]", resolve_name(self.kind.formats[self["format"]])(self.input))

    def attachments(self, kind: ModelKind, encoding: str = "utf-8") -> dict[str, Any]:
        """The contents of the files that they name, which the model keeps so that it needs them only once."""
        return {
            name: None if path == "none" else resolve_name(kind.attachments[name])(fspath(path), encoding)
            for name, path in self.only(*kind.attachments).items()
        }

    def conflict(self, new: "Settings") -> str | None:
        """Why records of the new format cannot join a model with these settings, if so."""
        ours, theirs = self.get("format"), new.get("format")
        if not ours or theirs in (None, ours) or {ours, theirs} <= set(self.kind.mixable):
            return None
        if self.kind.family != new.kind.family:
            return f"this is a {self.kind.family} model, and {theirs} need a {new.kind.family} model of their own"
        return f"this model reads {ours}; {ours} and {theirs} cannot share a model"

    def updated(self, new: "Settings", discard: bool = False) -> Self:
        """These stored settings overridden by new ones, unless that would change the model's kind or lose records."""
        if conflict := self.conflict(new):
            raise RulestreamError(conflict)
        format = new.get("format") or self.get("format")
        kinds = [kind for kind in registry.kinds() if format in kind.formats] or list(registry.kinds())
        changes = new._checked(kinds, format or "any model")
        if unused := [name for name in UNUSED.get(format or "", ()) if new.get(name) not in (None, "none", [])]:
            raise UsageError(f"`{unused[0]}` does not apply to the {format} format")
        if format:  # a wrong value is refused now, even if it is for a kind that the model has yet to become
            for kind in kinds:
                Settings(**changes).typed(kind.settings)
        window = self.get("window", "all")
        if self and not discard and not Window.parse(new.get("window", window)).covers(Window.parse(window)):
            raise UsageError(f"changing the window from {window} to {new['window']} discards records; add `discard`")
        forgotten = [name for kind in kinds if new.only(*kind.alternatives) for name in kind.alternatives]
        if format != self.get("format"):  # the columns of one format mean nothing to another
            forgotten += _COLUMNS
        for name in new.only(*(name for kind in kinds for name in kind.cumulative)):
            values = [*([] if "none" in changes[name] else self.get(name, ())), *changes[name]]
            changes[name] = [value for value in dict.fromkeys(values) if value != "none"] or None
        changes |= {name: None for name in _REMOVABLE if changes.get(name) == "none"}
        return self.replace(**dict.fromkeys(forgotten) | changes)

    def _checked(self, kinds: list[ModelKind], what: str) -> dict[str, Any]:
        types = {name: type for kind in kinds for name, type in _types(kind.settings).items()} | _types(InputSettings)
        if unknown := [name for name in self if name not in types]:
            raise not_an_option(unknown[0], types, what)
        given = self.replace(window=str(self["window"])) if "window" in self else self
        return {name: as_type(name, value, types[name]) for name, value in given.items()}


def tuning_period(text: str) -> Window:
    try:
        return Window.parse("all" if text == "never" else text)
    except UsageError:
        raise UsageError(f"`tune_every` takes a span such as 1h, a number of records, or never; not {text!r}") from None


def _types(settings: Any) -> dict[str, Any]:
    return {field.name: field.type for field in fields(settings)}
