"""The errors that users see. Each message is one line that names the cause and, where there is one, the remedy.

Messages and notes write an option as Python and HTTP take it, in backticks: `min_count`, or `window=7d`. The command
line and the log show it as a flag.
"""

import re
import shlex

_OPTION_OR_QUOTED = re.compile(r"""`([a-z_]+)(?:=([^`]*))?`|(?<!\w)'[^']*'|"[^"]*\"""")
_FLAGS = {"if_": "if", "templates": "template", "groups": "group"}


class RulestreamError(Exception):
    """The job could not be done."""


class UsageError(RulestreamError, ValueError):
    """An option or argument is wrong, missing or at odds with another."""


class AmbiguousFileError(UsageError):
    """A file can be read in several ways. `options` give the likeliest, so that a command can be printed whole."""

    def __init__(self, problem: str, options: dict[str, str]) -> None:
        super().__init__(problem, options)
        self.problem, self.options = problem, options

    def __str__(self) -> str:
        options = " ".join(f"`{name}={shlex.quote(value)}`" for name, value in self.options.items())
        return f"{self.problem}; the likeliest reading is {options}"


class UnavailableError(RulestreamError):
    """A service cannot be used now. A daemon waits for it."""


def with_flags(message: str) -> str:
    """Quoted text is the user's own, and stays as it is."""

    def flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        if not name:
            return found[0]
        return f"--{_FLAGS.get(name, name).replace('_', '-')}" + (f" {value}" if value else "")

    return _OPTION_OR_QUOTED.sub(flag, message)
