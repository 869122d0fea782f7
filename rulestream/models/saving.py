"""Writing what a learner holds as a model's file."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rulestream.errors import RulestreamError
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer, locked
from rulestream.storage.store import Store, replacing_model


def save(path: str | PathLike[str], settings: Settings, records: int, fill: Callable[[Store], None]) -> None:
    """`fill` stores the learner's state, from which the kind's writer then starts, as it would after a restart."""
    path = Path(path)
    with locked(path), replacing_model(path) as draft:
        if path.exists() and path.stat().st_size:
            with Store(path) as old:
                if old.get("saved") != old.records:
                    raise RulestreamError(f"{path} has learned records of its own; delete it, or save to another path")
        with Writer(draft) as writer:
            writer.start(settings, {"saved": records})
            with writer.transaction():
                fill(writer.store)
                writer.totals["records"] = records
            writer.recover()
            writer.publish()


def non_defaults(settings: Any, **more: Any) -> Settings:
    """The settings that differ from their kind's defaults, as a model remembers them."""
    defaults: Mapping[str, Any] = vars(type(settings)())
    given = {name: value for name, value in vars(settings).items() if value != defaults[name]}
    return Settings().updated(Settings(**given | more))
