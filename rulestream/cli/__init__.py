"""The `rulestream` command. Each subcommand is loaded only when called, and errors become messages."""

import gc
import io
import os
import shlex
import sqlite3
import sys
from typing import NoReturn

from cyclopts import App, ArgumentCollection, CycloptsError, Parameter
from cyclopts.config import Dict, Env

from rulestream.cli.commands import COMMANDS, SHARED_MODULES
from rulestream.errors import AmbiguousFileError, RulestreamError, UsageError, with_flags

CONFIGURED = ("learn", "run", "serve")


def build_app() -> App:
    app = App(
        name="rulestream",
        help="Learn readable rules from streams of transactions, events and extracted facts.",
        default_parameter=Parameter(negative=(), env_var_split=lambda _, value: value.splitlines() or [value]),
        help_format="plaintext",
        config=_configure,
    )
    for order, (name, (summary, *examples)) in enumerate(COMMANDS.items()):
        module = next((module for module, names in SHARED_MODULES.items() if name in names), name)
        function = "import_" if name == "import" else name
        text = f"{summary}\n\nFor example:\n" + "\n".join(f"  rulestream {example}" for example in examples)
        app.command(f"rulestream.cli.commands.{module}:{function}", name=name, help=text, sort_key=order)
    return app


def _configure(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Fill in what the flags leave out: from `RULESTREAM_*` variables, and then from the TOML file."""
    if not commands or commands[0] not in CONFIGURED:
        return
    Env("RULESTREAM_", command=False)(app, commands, arguments)
    for token in arguments.match("--config")[0].tokens:
        from rulestream.cli.configuration import read_toml

        options = read_toml(token.value, _flags(arguments), _configurable)
        Dict(options, source=token.value, use_commands_as_keys=False)(app, commands, arguments)


def _configurable() -> set[str]:
    return {flag for name in CONFIGURED for flag in _flags(build_app()[name].assemble_argument_collection())}


def _flags(arguments: ArgumentCollection) -> set[str]:
    return {name.removeprefix("--") for argument in arguments for name in argument.names}


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its threads are slow to start
    gc.set_threshold(200_000)  # batches are many small lists without cycles
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = build_app()(sys.argv[1:], exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except AmbiguousFileError as error:
        status = _suggest(error, sys.argv[1:])
    except (CycloptsError, UsageError) as error:
        status = _fail(error, 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except KeyboardInterrupt:
        status = 130
    except (RulestreamError, OSError) as error:
        status = _fail(error)
    except sqlite3.Error as error:
        status = _fail(_explain(error))
    except MemoryError:
        status = _fail("out of memory; narrow --window, raise --min-support or lower --max-itemsets")
    except Exception as error:
        if os.environ.get("RULESTREAM_DEBUG"):
            raise
        status = _fail(f"a fault in rulestream ({error!r}); RULESTREAM_DEBUG=1 shows where")
    gc.freeze()  # or the exit walks every object of every library
    sys.exit(status or 0)


def _suggest(error: AmbiguousFileError, arguments: list[str]) -> int:
    """Print the command again, with the options of the likeliest reading in place of any that it had."""
    from rulestream.cli.output import escape_controls

    flags = {f"--{name}": value for name, value in error.options.items()}
    words = zip(["", *arguments], arguments, strict=False)
    kept = [word for before, word in words if before not in flags and word.partition("=")[0] not in flags]
    added = ([f"{flag}={value}"] if value.startswith(("-", "=")) else [flag, value] for flag, value in flags.items())
    command = shlex.join(["rulestream", *kept, *(word for some in added for word in some)])
    problem = with_flags(" ".join(error.problem.split()))
    print(escape_controls(f"rulestream: {problem}. The likeliest reading is: {command}"), file=sys.stderr)
    return 2


def _explain(error: sqlite3.Error) -> str:
    if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT:
        return f"the model's file is damaged: {error}; `rulestream restore` puts a backup in its place"
    return f"the model's file cannot be used: {error}"


def _fail(error: object, status: int = 1) -> int:
    from rulestream.cli.output import say

    say(f"rulestream: {' '.join(str(error).split())}")
    return status
