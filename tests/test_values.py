"""A time or a number has one value, however it is written and whatever kind of file holds it."""

import json
from datetime import UTC, datetime, timedelta, timezone

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulestream import RulestreamError
from rulestream.stream.values.numbers import NumberReader
from rulestream.stream.values.times import TimeReader, format_time
from tests.test_sheets import chunks

HALF_PAST_FOUR = [
    "2026-03-04 18:30 UTC+02:00",
    "2026-03-04T18:30:00UTC+2",
    "2026-03-04 17:30:00 GMT+0100",
    "2026-03-04 17:30:00 gmt +1",
    "2026-03-04 22:00 GMT+5:30",
    "2026-03-04 22:00 (UTC+05:30)",
    "2026-03-04 11:30:00 UTC−05:00",
    "March 4, 2026 at 11:30:00\u202fAM GMT-5",
    "March 4, 2026 11:30 AM -05:00",
    "2026-03-04T17:30+01:00[Europe/Paris]",
    "2026-03-04T17:30:00.000+01:00[!Europe/Paris][u-ca=iso8601]",
    "2026-03-04T17:30+01:00[GMT+01:00]",
    "2026-03-04T16:30Z[Europe/Paris]",
    "2026-03-04T16:30Z[UTC]",
    "2026-03-04T17:30[Europe/Paris]",
    "2026-03-04 13:30:00.000 America/Argentina/Buenos_Aires",
    "2026-03-04 14:30 Etc/GMT+2",
    "Wed Mar 04 2026 17:30:00 GMT+0100 (Central European Standard Time)",
    "Wed Mar 04 2026 17:30:00 GMT+0100 (heure normale d’Europe centrale)",
    "Wed Mar 04 2026 13:30:00 GMT-0300 (GMT-03:00)",
    "Wed, 04 Mar 2026 16:30:00 GMT",
    "Wed, 04 Mar 2026 08:30:00 -0800 (PST)",
    "Wed Mar 04 17:30:00 GMT+01:00 2026",
    "Wed Mar  4 17:30:00 2026 +0100",
    "Wed Mar  4 11:30:00 2026 -0500",
    "Wed Mar 04 11:30:00 -0500 2026",
    "Wed Mar  4 16:30:00 UTC 2026",
    "2026-03-04 17:30:00.000000123 +0100 CET m=+0.000012345",
    "2026-03-04 10:30:00 -0600 CST",
    "2026-03-04 16:30:00 +0000 UTC",
    "2026-03-04 22:15:00 +0545 +0545",
    "2026-03-04 13:30:00.0 -0300 -03",
    "[04/Mar/2026:17:30:00 +0100]",
    "04-MAR-2026 16:30",
    "16:30 04-MAR-2026",
    "16:30 2026-03-04",
]
NUMBERS = [202603041630, 20260304163000, 20260304163000000, *(1772641800 * 1000**power for power in range(4))]


@pytest.mark.parametrize("value", [*HALF_PAST_FOUR, *NUMBERS, *map(str, NUMBERS), 1772641800e9, "1772641800000000.5"])
def test_a_time_in_any_spelling(value):
    assert format_time(TimeReader()(value)) == "2026-03-04T16:30:00Z"


@pytest.mark.parametrize("value", [20260304, 20260304.0, "20260304.0", "2026-03-04Z", "04-03-2026", "04-Mar-26"])
def test_a_day_in_any_spelling(value):
    assert format_time(TimeReader("dmy")(value)) == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize("text", ["2026-03-04+02:00", "2026-03-04 UTC+2", "4 March 2026 GMT+0200"])
def test_the_offset_of_a_day_is_not_its_hour(text):
    assert format_time(TimeReader()(text)) == "2026-03-03T22:00:00Z"


@given(
    st.datetimes(datetime(1995, 1, 2), datetime(2099, 12, 30)),
    st.integers(-12 * 4, 14 * 4),
    st.sampled_from(["%F %T.%f UTC%z", "%a %b %d %Y %T.%f GMT%z (Local)", "%F %T.%f %z ABC", "%FT%T.%f%z[A/B]"]),
)
def test_any_time_with_any_offset(local, quarters, form):
    time = local.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    micro = (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    assert set(map(TimeReader(), [time.strftime(form), micro, str(micro * 1000)])) == {micro // 1000}


@pytest.mark.parametrize(
    "value",
    [
        20260230,
        "20261304",
        639082386000000000,  # .NET's ticks
        "2026-03-04 17:30 CET-1",
        "2026-03-04 17:30 UTC+25",
        "2026-03-04 17:30 UTC+5.5",
        "2026-03-04T17:30[Europe/Atlantis]",
        "2026-03-04T17:30[Europe]",
    ],
)
def test_a_time_in_doubt_is_not_guessed(value):
    with pytest.raises(ValueError, match="not a date"):
        TimeReader()(value)


def test_a_clock_that_counts_from_zero_is_not_taken_for_dates():
    seconds = [*range(0, 19_000_000, 86_399), 20260304, 20261304]
    assert list(map(TimeReader(), seconds)) == [1000 * second for second in seconds]
    assert TimeReader("seconds")(20260304) == 20260304000


def test_a_day_as_a_number_in_json_and_as_text_in_csv(tmp_path):
    (tmp_path / "e.jsonl").write_text(json.dumps({"key": 1, "time": 20260304, "event": "a"}))
    (tmp_path / "e.csv").write_text("key,time,event\n1,20260304,a\n")
    for path in tmp_path.iterdir():
        assert format_time(chunks(path, format="events")[0].batch.times.item()) == "2026-03-04T00:00:00Z"


@pytest.mark.parametrize(("where", "rows"), [([], 4), (["rate>=15%"], 2), (["rate=0.011"], 1)])
def test_a_percentage_has_one_value_in_a_workbook_and_in_csv(tmp_path, where, rows):
    book = openpyxl.Workbook()
    for value in ("rate", 0.15, 0.011, -0.073, 12.5):
        book.active.append([value])
        book.active.cell(book.active.max_row, 1).number_format = "0.0%"
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text('rate\n15%\n1.1 %\n(7.3%)\n"1,250%"\n')
    found = [chunks(path, format="table", where=where)[0].batch.numbers["rate"].tolist() for path in tmp_path.iterdir()]
    assert found[0] == found[1]
    assert len(found[0]) == rows


def test_a_percentage_with_a_decimal_comma():
    assert NumberReader("comma")("1,1\xa0%") == 0.011


@pytest.mark.parametrize("format", ["documents", "triples"])
def test_dates_of_facts_that_lost_their_format_are_not_taken_for_seconds(tmp_path, format):
    (path := tmp_path / "f.csv").write_text("document,subject,predicate,object,time\nd,a,p,b,46085\n")
    with pytest.raises(RulestreamError, match="`dates=excel`"):
        chunks(path, format=format, time="time")


def test_nan_in_json_is_an_empty_cell(tmp_path):
    (path := tmp_path / "t.jsonl").write_text(json.dumps({"plan": "basic", "price": float("nan")}))
    assert chunks(path, format="table")[0].batch.as_lists() == [["plan=basic"]]
