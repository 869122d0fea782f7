"""Results to standard output and messages to standard error. Whatever a name holds, it stays text."""

import csv
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import countOf
from time import monotonic
from typing import Any

import orjson

from rulestream.cli.options import Listing
from rulestream.errors import with_flags
from rulestream.models import results
from rulestream.models.results import Row, Table, json_ready, plural
from rulestream.stream.rows import protected

QUIET_SECONDS = 30
_UNITS = {"d": 86_400, "h": 3600, "min": 60}

# Escape codes and the marks that reorder text would let a name redraw the terminal.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(*messages: str) -> None:
    for message in messages:
        print(escape_controls(with_flags(message)), file=sys.stderr)


@contextmanager
def progress(message: str) -> Iterator[Callable[[str], None]]:
    """A spinner with a message that can be updated. Off a terminal, a long job gets a line now and then."""
    last = monotonic()

    def say_now_and_then(update: str) -> None:
        nonlocal last
        if monotonic() - last >= QUIET_SECONDS:
            last = monotonic()
            say(update)

    if not sys.stderr.isatty():
        yield say_now_and_then
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(escape_controls(message))) as status:
        yield lambda update: status.update(Text(escape_controls(update)))


@contextmanager
def progress_bar(message: str) -> Iterator[Callable[[float], None]]:
    """A bar, shown only on a terminal, and what advances it by a share of the work."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(message, total=1)
        yield lambda share: bar.advance(task, share)


def escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


def show(table: Table, listing: Listing) -> None:
    show_parts([table], listing)


def show_parts(parts: Iterable[Table], listing: Listing) -> int:
    """Write the parts of a table as they come, up to the listing's limit, and then their notes. Returns the rows.

    JSON gets every field of a row, CSV the table's columns, and a terminal the main ones.
    """
    remaining = iter(parts)
    if (first := next(remaining, None)) is None:
        return 0
    notes, offered = list[str](), 0

    def rows() -> Iterator[Row]:
        nonlocal offered
        for part in chain([first], remaining):
            notes.extend(part.notes)
            offered += len(part)
            yield from part.head(listing.most)

    def with_units(row: Row) -> Row:
        return row | {name: _duration(row[name]) for name in first.durations if row[name] is not None}

    if listing.output == "table":
        write_table(map(with_units, islice(rows(), listing.most)), first.main_columns or first.columns)
    elif listing.output == "csv":
        _write_csv(islice(rows(), listing.most), first.columns)
    else:
        _write_jsonl(islice(rows(), listing.most))
    shown = min(offered, listing.most or offered)
    if first.total or isinstance(parts, Sequence):
        say_shown(shown, first)
    elif shown < offered:  # the parts to come have not been read
        say(f"Stopped after {plural(shown, first.noun)}; --limit 0 shows all.")
    say(*notes)
    return shown


def say_shown(shown: int, table: Table) -> None:
    if shown < (total := table.total or len(table)):
        say(f"Showing {shown:,} of {plural(total, table.noun)}; --limit 0 shows all.")


def _duration(seconds: float) -> str:
    unit, length = next((pair for pair in _UNITS.items() if seconds >= pair[1]), ("s", 1))
    return f"{as_text(seconds / length)} {unit}"


def _write_jsonl(rows: Iterator[Row]) -> None:
    sys.stdout.flush()
    for row in rows:
        line = orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
        if (nulls := line.count(b"null")) and nulls > countOf(row.values(), None):  # orjson writes infinity as null
            line = orjson.dumps(json_ready(row), option=orjson.OPT_APPEND_NEWLINE)
        sys.stdout.buffer.write(line)


def _write_csv(records: Iterable[Row], columns: Sequence[str]) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, int | float):
            return value if value == value else ""
        return protected(escape_controls(as_text(value)))

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, columns))
    for record in records:
        writer.writerow([cell(record.get(column)) for column in columns])


def write_table(records: Iterable[Row], columns: Sequence[str]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = [column for column in columns if column != "negated"]
    worded = ({**record, "then": f"not {record['then'][0]}"} if record.get("negated") else record for record in records)
    rows = [[results.shown(record, column) for column in columns] for record in worded]
    table = Table(box=None, pad_edge=False, header_style=None if os.environ.get("NO_COLOR") else "bold")
    for place, column in enumerate(columns):
        numeric = bool(rows) and all(isinstance(row[place], int | float | None) for row in rows)
        table.add_column(Text(escape_controls(column)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(escape_controls(as_text(value))) for value in row))
    # A pipe has no width, and its reader wants one line a row.
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    with console.capture() as capture:
        console.print(table)
    print(*(line.rstrip(" ") for line in capture.get().rstrip("\n").split("\n")), sep="\n", flush=True)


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
