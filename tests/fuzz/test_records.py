"""Values, files and messages."""

import csv
import io
import json
import math
import re
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rulestream.models.registry import formats
from rulestream.models.settings import Settings
from rulestream.stream.batches import Baskets
from rulestream.stream.decoders.json import JSON
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import detect
from rulestream.stream.records import Message
from rulestream.stream.values.numbers import NumberReader
from rulestream.stream.values.times import NO_TIME, TimeReader, format_time
from tests.fuzz.inputs import NUMBERS, TIMES, attempt, format_of, learned, spelt, written
from tests.test_sheets import ORDERS, save

FIELDS = ["k", "i", "t", "items", "id", "facts", "subject", "predicate", "object", "confidence", "verdict", "vertexSet"]


@given(spelt(*NUMBERS), st.sampled_from([None, "point", "comma"]))
def test_numbers(text, mark):
    reader, is_whole = NumberReader(mark), re.fullmatch(r"[1-9][0-9]{0,14}", text)
    attempt(lambda: reader.detect_mark([text], ";"), is_whole)
    assert reader(text) == int(text) if is_whole else math.isfinite(reader(text) or 0)


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:.2f} €"]), st.booleans())
def test_amounts(cents, form, has_comma):
    text, reader = form.format(cents / 100).translate(str.maketrans(".,", ",.") if has_comma else {}), NumberReader()
    reader.detect_mark([text], ";")
    assert reader(text) == cents / 100


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%F %T", "%FT%TZ", "%d/%m/%Y %T", "%b %d, %Y %I:%M:%S %p", "%Y%m%d%H%M%S", "%c"]),
)
def test_valid_times(time, form):
    time = time.replace(microsecond=0, tzinfo=UTC)
    assert TimeReader("dmy")(time.strftime(form)) == 1000 * time.timestamp()


@given(spelt(*TIMES, most=10) | st.floats() | st.integers(), st.sampled_from([None, "dmy", "mdy", "excel"]))
@example("0001-01-01T00:00+23:59", None)
@example("2026-01-01 12:00 +9999", None)
@example(10**400, None)
@example("9" * 400 + ":12", None)
@example("2026-03-12", "mdy")
def test_times(value, order):
    try:
        time = TimeReader(order)(value)
    except ValueError as error:  # which becomes the reason for a reject
        assert "date" in str(error)  # noqa: PT017
        assert not re.fullmatch(r"2026-(03|12)-(03|12|31)", str(value))
    else:
        assert time == NO_TIME or format_time(time).endswith("Z")


@given(
    st.sampled_from(formats()),
    st.sampled_from(["", "k,i,t\n", "document;subject;predicate;object;confidence\n"]),
    spelt("a", "1", "1,5", ",", ",", ";", "\t", '"', "\n", "\n", "\r", "03/04/26", "Total", "[", "]", "<a>", most=30),
    st.sampled_from([".csv", ".tsv", ".dat", ".json", ".nt"]),
)
@example("long", "k,i,t\n", "a,1,1\n", ".csv")
def test_delimited_text(folder, name, header, text, suffix):
    valid = header == "k,i,t\n" and name == "long" and suffix == ".csv" and re.fullmatch(r"([a1],[a1],1\n)+", text)
    if not (file := attempt(lambda: File(written(folder / f"f{suffix}", header + text)), valid)):
        return
    assert attempt(lambda: detect(file, Settings().input, None)) in (*formats(), None)
    for chunk in attempt(lambda: list(FileSource(file, format_of(name))), valid) or ():
        assert not valid or len(chunk.batch) == text.count("\n")
        assert all(reject.reason.encode() for reject in chunk.rejects)
        assert len(chunk.batch) + len(chunk.rejects) <= len((header + text).splitlines())
        learned(chunk.batch)


COLUMNS = ["k", "i", "t", "document", "subject", "predicate", "object"]
NAMES = st.lists(st.text('ab,;|" é\n', max_size=4), min_size=1, max_size=4).map(
    lambda middles: [f"n{number}{middle}z" for number, middle in enumerate(middles)]
)


def row_of(name, format):
    row = dict(zip(COLUMNS, ["key", name, "2026-03-04", name, name, "p", "o"], strict=True))
    return {"i": name, "k": "key"} if format == "baskets" else row


def message_of(name, format):
    row = row_of(name, format)
    return {"baskets": [name], "documents": {"id": name, "facts": [row]}}.get(format, row)


def holds(batches, names):
    """Whether each name is in the records, as an item, a cell or a subject."""
    found = set()
    for batch in batches:
        if isinstance(batch, Baskets):
            found |= {item.removeprefix("i=") for basket in batch.as_lists() for item in basket}
        else:
            found |= {fact[0] for record in batch for fact in getattr(record, "facts", record[:1])}
    return found >= set(names)


@given(
    st.sampled_from(formats()),
    NAMES,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    spelt("a", "1", ",", ";", "\t", "[", "<a>").map(lambda line: line.replace("\n", "")),
)
def test_valid_rows_are_learned_beside_any_line(folder, name, names, delimiter, ending, noise):
    rows = [row_of(value, name) for value in names]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter, lineterminator=ending)
    if name != "baskets":
        writer.writeheader()
    writer.writerows(rows)
    text.write(noise + ending)
    writer.writerows(rows)
    file = File(written(folder / "valid.csv", text.getvalue()), delimiter=delimiter)
    chunks = list(FileSource(file, format_of(name)))
    assert sum(len(chunk.rejects) for chunk in chunks) <= 1
    assert holds([chunk.batch for chunk in chunks], names)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_damaged_sheets(folder, suffix):
    save(path := folder / f"o{suffix}", ORDERS)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole)), st.binary(min_size=1, max_size=4))
    @example(0, b"")
    def check(place, damage):
        path.write_bytes(content := whole[:place] + damage + whole[place + len(damage) :])
        chunks = attempt(lambda: list(FileSource(File(str(path)), format_of("table"))), content == whole)
        assert all(chunk.positions for chunk in chunks or ())
        assert content != whole or sum(len(chunk.batch) for chunk in chunks) == len(ORDERS) - 1

    check()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | spelt("a", "2026-03-04", "1", most=2)
RECORDS = st.dictionaries(
    st.sampled_from(FIELDS),
    st.recursive(
        SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS), inner), max_leaves=5
    ),
)


@given(st.sampled_from(formats()), st.lists(RECORDS | st.lists(SCALARS), max_size=3), st.integers(-3, 0), NAMES)
def test_json_messages(name, values, cut, names):
    messages = [Message(json.dumps(value).encode()[: cut if cut == -3 else None]) for value in values]
    messages += [Message(json.dumps(message_of(value, name)).encode()) for value in names]
    decoded = format_of(name).from_messages(messages, JSON)
    assert all(index < len(values) for index in decoded.problems)
    assert holds([decoded.batch], names)
    assert len(decoded.batch) + len(decoded.problems) + len(decoded.skipped) == len(messages)
    assert all(reason.encode() for reason in decoded.problems.values())
    learned(decoded.batch)
