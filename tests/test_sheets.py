"""Workbooks and Parquet files give the result of the same rows in CSV."""

import csv
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from rulestream import AssociationLearner, RulestreamError
from rulestream.models.settings import Settings
from rulestream.stream.files import sheets
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import detect
from tests.transactions.oracle import listed

TITLE = [[], ["Orders for March 2026"], []]
ORDERS = [
    ["order", "product", "price", "day", "paid"],
    [536365, "007", 1.234, date(2026, 3, 4), True],
    [536365, "7", 2.0, date(2026, 3, 4), False],
    [536366, "007", None, date(2026, 4, 3), None],
    [536366, 'a "b",\nc', 1234.5, date(2026, 4, 3), True],
]
FACTS = [
    ["document", "subject", "predicate", "object", "confidence"],
    [1, "007", "in", "x", 0.5],
    [1, "x", "in", "y", None],
]


def workbook(path, **named):
    book = openpyxl.Workbook()
    for name, rows in named.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


def save(path, rows):
    if path.suffix == ".xlsx":
        return workbook(path, data=rows)
    if path.suffix == ".parquet":
        parquet.write_table(pa.table(dict(zip(rows[0], map(list, zip(*rows[1:], strict=True)), strict=True))), path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([str(c).lower() if isinstance(c, bool) else c for c in row] for row in rows)
    return str(path)


def chunks(path, position=None, **options):
    file = File(str(path))
    settings = Settings(**{"format": options.get("format") or detect(file, Settings(**options).input, None)} | options)
    return list(FileSource(file, settings.new_format(), position))


def itemsets(path, **options):
    learner = AssociationLearner(min_count=1, max_length=2, cuts={"price": [1.5, 1000]})
    for chunk in chunks(path, **options):
        assert not chunk.rejects
        learner.add(chunk.batch)
    return {tuple(sorted(items)): count for items, count in listed(learner.itemsets()).items()}


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"format": "table"},
        {"key": ["ORDER"], "item": "product", "where": ["price<2"]},
        {"format": "events", "key": ["paid"], "item": "order", "time": "day", "where": ["paid=TRUE"]},
    ],
)
def test_typed_cells_give_the_result_of_the_text(tmp_path, monkeypatch, suffix, options):
    monkeypatch.setattr(sheets, "BLOCK_CELLS", 25)
    expected = itemsets(save(tmp_path / "o.csv", ORDERS), **options)
    assert expected
    assert itemsets(save(tmp_path / f"o{suffix}", TITLE * (suffix == ".xlsx") + ORDERS), **options) == expected


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_typed_number_ignores_the_decimal_mark_of_text(tmp_path, suffix):
    path = save(tmp_path / f"o{suffix}", [["price", "rate"], [1.234, "1,5"], [2.5, "2,75"]])
    assert itemsets(path, format="table")[("price<1.5",)] == 1
    assert itemsets(path, format="table", decimal="comma") == itemsets(path, format="table")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_facts_a_row_each(tmp_path, suffix):
    [[expected], [found]] = (chunks(save(tmp_path / f"f{s}", FACTS)) for s in (".csv", suffix))
    assert found.batch == expected.batch
    assert [document.id for document in found.batch] == ["1"]


@pytest.mark.parametrize("name", ["t.xlsx", "bare.xlsx", "t.parquet"])
def test_triples_with_or_without_a_header(tmp_path, name):
    rows = [row[1:] for row in FACTS]
    [expected] = chunks(save(tmp_path / "t.csv", rows))
    [found] = chunks(save(tmp_path / name, rows[name == "bare.xlsx" :]), format="triples")
    assert found.batch == expected.batch
    assert len(found.batch) == 2


def test_a_sheet_of_baskets_has_no_header(tmp_path):
    path = workbook(tmp_path / "b.xlsx", b=[[None, "007", 7.0], [], [None, 7]])
    assert itemsets(path, format="baskets") == {("007",): 1, ("7",): 2, ("007", "7"): 1}


def test_an_open_document_sheet(tmp_path):
    cells = '<table:table-cell office:value-type="float" office:value="7"/>'
    cells += '<table:table-cell office:value-type="string"><text:p>007</text:p></table:table-cell>'
    with zipfile.ZipFile(tmp_path / "b.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f'<table:table table:name="b"><table:table-row>{cells}</table:table-row></table:table>'
        )
    assert itemsets(tmp_path / "b.ods", format="baskets") == {("007",): 1, ("7",): 1, ("007", "7"): 1}


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "b.xlsx", hidden=[["h"]], March=[["a"]], April=[["b"]])
    with pytest.raises(RulestreamError, match=r"several sheets; name one of March, April, as in '.*b.xlsx#March'"):
        File(path)
    with pytest.raises(RulestreamError, match="no sheet 'May'"):
        File(f"{path}#May")
    assert itemsets(f"{path}#april", format="baskets") == {("b",): 1}
    assert File(f"{path}#april").identity == File(f"{path}#April").identity != File(f"{path}#March").identity


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(path := save(tmp_path / "o.xlsx", TITLE + ORDERS))
    expected = itemsets(path, format="table")
    for cells in ("A2:E2", "A5:A6", "D7:D8", "G1:G9"):
        book["data"].merge_cells(cells)
    book.save(path)
    assert itemsets(path, format="table") == expected


def test_a_reject_has_the_number_of_its_row(tmp_path):
    [chunk] = chunks(save(tmp_path / "o.xlsx", [*TITLE, *ORDERS, [536367]]), key=["order"], item="product")
    assert [(reject.position, reject.reason) for reject in chunk.rejects] == [(9, "its product is missing or empty")]


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_file_that_has_grown_gives_only_its_new_rows(tmp_path, suffix):
    path = tmp_path / f"o{suffix}"
    [position] = chunks(save(path, ORDERS[:3]), format="table")[-1].positions.values()
    assert sum(len(chunk.batch) for chunk in chunks(save(path, ORDERS), position, format="table")) == 2
    with pytest.raises(RulestreamError, match="has changed"):
        chunks(save(path, [ORDERS[0], *ORDERS[2:]]), position, format="table")


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"products": [["007", None, "7"], ["7"]]}, {}),
        ({"id": [1, 2], "items": [["007", "7"], ["7"]], "time": [datetime(2026, 3, 4)] * 2}, {}),
        ({"id": [1, 2], "products": [["007", "7"], ["7"]]}, {"format": "baskets", "item": "products"}),
        ({"first": ["007", None], "second": [7.0, 7.0]}, {"format": "baskets"}),
    ],
)
def test_baskets_in_parquet(tmp_path, columns, options):
    parquet.write_table(pa.table(columns), tmp_path / "b.parquet")
    assert itemsets(tmp_path / "b.parquet", **options) == {("007",): 1, ("7",): 2, ("007", "7"): 1}


def test_documents_in_parquet(tmp_path):
    facts = [dict(zip(FACTS[0][1:], row[1:], strict=True)) for row in FACTS[1:]]
    parquet.write_table(pa.Table.from_pylist([{"id": 1, "facts": facts}]), tmp_path / "d.parquet")
    assert chunks(tmp_path / "d.parquet")[0].batch == chunks(save(tmp_path / "d.csv", FACTS))[0].batch


def test_the_types_of_a_data_frame(tmp_path):
    columns = {
        "small": pd.array([0.1, None], "Float32"),
        "money": [Decimal("1.50"), Decimal("2.00")],
        "kind": pd.Categorical(["a", None]),
        "at": pd.to_datetime(["2026-03-04 12:00:00.000000001+02:00", None]),
        "id": [2**60, 1],
    }
    pd.DataFrame(columns, index=[5, 3]).to_parquet(tmp_path / "t.parquet")
    assert File(str(tmp_path / "t.parquet")).rows() == [
        list(columns),
        ["0.1", "1.5", "a", "2026-03-04T10:00:00", str(2**60)],
        ["", "2", "", "", "1"],
    ]


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_damaged_or_misnamed_file_is_named(tmp_path, suffix):
    save(path := tmp_path / f"o{suffix}", ORDERS)
    (tmp_path / "o.csv").write_bytes(path.read_bytes())
    with pytest.raises(RulestreamError, match=suffix):
        File(str(tmp_path / "o.csv"))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(RulestreamError, match="cannot read"):
        File(str(path))


def test_parquet_without_its_extra_names_the_remedy(tmp_path, monkeypatch):
    path = save(tmp_path / "o.parquet", ORDERS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(RulestreamError, match=r'pip install "\.\[parquet\]" in a clone'):
        File(path)


def test_the_commands_read_them(cli):
    rows = [["calls", "churn"], *([calls / 2, "yes" if calls > 30 else "no"] for calls in range(60))]
    workbook(cli.folder / "c.xlsx", customers=TITLE + rows, groups=[["item", "group"], ["churn=no", "kept"]])
    save(cli.folder / "c.parquet", rows)
    said = cli("learn", "m.db", "c.xlsx#customers", "--target", "churn=yes", "--hierarchy", "c.xlsx#groups").err
    assert "as table, sheet customers, header on line 4" in said
    assert "Learned 0 records" in cli("learn", "m.db", "c.xlsx#Customers").err
    assert {"items": ["kept (group)"], "count": 31, "support": 31 / 60} in cli.json("itemsets", "m.db")
    answers = cli.json("predict", "m.db", "c.parquet", "c.xlsx#customers")
    assert [answer["positive"] for answer in answers] == [churn == "yes" for _, churn in rows[1:]] * 2
