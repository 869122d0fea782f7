"""Results to standard output and messages to standard error. Whatever a name holds, it stays text."""

import csv
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from time import monotonic
from typing import Any

import orjson

from rulestream.cli.options import Listing
from rulestream.models.results import json_ready

Record = Mapping[str, Any]

QUIET_SECONDS = 30

# Escape codes and the marks that reorder text would let a name redraw the terminal.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def say(message: str) -> None:
    print(harmless(message), file=sys.stderr)


@contextmanager
def progress(message: str) -> Iterator[Callable[[str], None]]:
    """A spinner with a message that can be updated. Off a terminal, a long job gets a line now and then."""
    if not sys.stderr.isatty():
        yield _now_and_then()
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(harmless(message))) as status:
        yield lambda update: status.update(Text(harmless(update)))


def _now_and_then() -> Callable[[str], None]:
    last = monotonic()

    def update(message: str) -> None:
        nonlocal last
        if monotonic() - last >= QUIET_SECONDS:
            last = monotonic()
            say(message)

    return update


@contextmanager
def progress_bar(message: str) -> Iterator[Callable[[float], None]]:
    """A bar, shown only on a terminal, and what advances it by a share of the work."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(message, total=1)
        yield lambda share: bar.advance(task, share)


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show(records: Iterable[Record], columns: Sequence[str], listing: Listing, table: Sequence[str] = ()) -> int:
    """Write up to the listing's limit, and return how many were written.

    JSON gets every field of a record, CSV gets `columns`, and a table gets `table` if that is given.
    """
    write = {"table": _write_table, "csv": _write_csv, "jsonl": _write_jsonl}[listing.output]
    return write(islice(records, listing.most), table if table and listing.output == "table" else columns)


def _write_jsonl(records: Iterable[Record], columns: Sequence[str]) -> int:
    written = 0
    sys.stdout.flush()
    for record in records:
        line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        if b"null" in line:  # as orjson writes infinities too
            line = orjson.dumps(json_ready(record), option=orjson.OPT_APPEND_NEWLINE)
        sys.stdout.buffer.write(line)
        written += 1
    return written


def _write_csv(records: Iterable[Record], columns: Sequence[str]) -> int:
    def cell(value: Any) -> Any:
        if isinstance(value, int | float):
            return value if value == value else ""
        text = harmless(as_text(value))
        return f"'{text}" if text.startswith(_FORMULA) else text

    written = 0
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, columns))
    for record in records:
        writer.writerow([cell(record.get(column)) for column in columns])
        written += 1
    return written


def _write_table(records: Iterable[Record], columns: Sequence[str]) -> int:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = [[record.get(column) for column in columns] for record in records]
    table = Table(box=None, pad_edge=False, header_style=None if os.environ.get("NO_COLOR") else "bold")
    for place, column in enumerate(columns):
        numeric = bool(rows) and all(isinstance(row[place], int | float | None) for row in rows)
        table.add_column(Text(harmless(column)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless(as_text(value))) for value in row))
    # A pipe has no width, and its reader wants one line a row.
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip(" ") for line in capture.get().rstrip("\n").split("\n")), sep="\n", flush=True)
    return len(rows)


def say_shown(shown: int, total: int, noun: str) -> None:
    if shown < total:
        say(f"Showing {shown:,} of {plural(total, noun)}; --limit 0 shows all.")


def say_left_out(rejects: Sequence[tuple[str, int, str, str]]) -> None:
    for source, line, reason, _ in rejects[:1]:
        say(f"Left out {plural(len(rejects), 'record')} of {source}, such as line {line}: {reason}")


def as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return "" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")
        case list() | tuple():
            return ", ".join(map(as_text, value))
        case dict():
            return ", ".join(f"{name}: {as_text(part)}" for name, part in value.items())
    return str(value)
