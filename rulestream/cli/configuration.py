"""What `learn` and `run` share: their settings, and the files that hold or are named by settings."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from rulestream.errors import UsageError
from rulestream.models.settings import Settings
from rulestream.stream.files.delimited import find_header
from rulestream.stream.files.file import File
from rulestream.stream.files.labels import read_labels

GivenSettings = Annotated[Settings, Parameter(name="*", group=Group("Settings, which the model remembers", sort_key=5))]
ConfigFile = Annotated[Path | None, Parameter(help="A TOML file with any of these options.")]
Scheduler = Annotated[str | None, Parameter(help="Share the work out through the Dask scheduler at this address.")]
Discard = Annotated[bool, Parameter(help="Allow a narrower window, which discards records.")]

NO_SETTINGS = Settings()


def read_toml(path: str, ours: set[str], all_known: Callable[[], set[str]]) -> dict[str, Any]:
    """The options in a file that apply to this command. One file serves several, and an unknown name is an error."""
    try:
        options = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    flags = {name.lower().replace("_", "-"): value for name, value in options.items()}
    for flag in sorted(flags.keys() - ours and flags.keys() - all_known()):
        raise UsageError(f"{path} has an unknown option, {flag!r}; its names are those of the flags, with no [tables]")
    return {flag: value for flag, value in flags.items() if flag in ours}


def attachments(settings: Settings, encoding: str = "utf-8") -> dict[str, Any]:
    """The contents of the files that settings name, which the model keeps so that it needs them only once."""
    readers: dict[str, Callable[[str], Any]] = {
        "hierarchy": lambda path: _read_hierarchy(File(path, encoding)),
        "labels": read_labels,
    }
    paths = settings.given(*readers)
    return {name: None if path == "none" else readers[name](path) for name, path in paths.items()}


def _read_hierarchy(file: File) -> list[list[str]]:
    rows = file.rows()
    return rows[find_header(rows, []) or 0 :] or [[]]
