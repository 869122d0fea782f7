"""Options from a TOML file."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rulestream.errors import UsageError


def read_toml(path: str, ours: set[str], all_known: Callable[[], set[str]]) -> dict[str, Any]:
    """The options in a file that apply to this command. One file serves several, and an unknown name is an error."""
    try:
        options = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    flags = {name.lower().replace("_", "-"): value for name, value in options.items()}
    if flags.keys() - ours and (unknown := flags.keys() - all_known()):
        raise UsageError(
            f"{path} has an unknown option, {min(unknown)!r}; its names are those of the flags, with no [tables]"
        )
    return {flag: value for flag, value in flags.items() if flag in ours}
