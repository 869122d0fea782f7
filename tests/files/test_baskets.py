"""Baskets and tables in the layouts that other tools write."""

import io
import random
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import arff

import rulestream
from rulestream import AssociationLearner, RulestreamError
from rulestream.stream.files.file import File
from tests.files.reading import read, read_as_advised

ITEMS = ["tea", "jam", "dark rum"]
BASKETS = [["tea", "jam"], ["tea", "jam", "dark rum"], ["tea"], ["jam", "dark rum"]] * 5
MARKS = [[int(item in basket) for item in ITEMS] for basket in BASKETS]
PADDED = [[*basket, None, None][:3] for basket in BASKETS]
COUNTS = Counter(item for basket in BASKETS for item in basket)


def lines(write, header=""):
    return header + "".join(f"{write(basket, number)}\n" for number, basket in enumerate(BASKETS, 1))


def marked(present, absent):
    return lambda basket, _: ",".join(present if item in basket else absent for item in ITEMS)


def padded(basket):
    return ",".join([*basket, "", ""][:3])


LAYOUTS = {
    "onehot.csv": lines(marked("1", "0"), "tea,jam,dark rum\n"),
    "titled.csv": lines(marked("1", ""), "Sales\n\ntea,jam,dark rum\n"),
    "indexed.csv": lines(lambda basket, n: f"{n},{marked('True', 'False')(basket, n)}", ",tea,jam,dark rum\n"),
    "ids.csv": lines(lambda basket, n: f"{marked('1.0', '0.0')(basket, n)},A{n * 7}", "tea,jam,dark rum,Invoice No\n"),
    "python.csv": lines(lambda basket, n: f'{n},"{basket}"', "order,products\n"),
    "numpy.csv": lines(lambda basket, n: f"{n},{np.array(basket)}", "n,bought\n"),
    "arules.csv": lines(lambda basket, n: f'"{{{",".join(basket)}}}",{n}', "items,transactionID\n"),
    "bars.csv": lines(lambda basket, n: f"{n},{'|'.join(basket)}", "id,things\n"),
    "semicolons.csv": lines(lambda basket, n: f"T{n},{';'.join(basket)}"),
    "quoted.csv": lines(lambda basket, _: f'"{",".join(basket)}"'),
    "quoted_header.csv": lines(lambda basket, _: f'"{", ".join(basket)}"', "Products\n"),
    "printed.txt": lines(lambda basket, _: basket),
    "size.csv": lines(lambda basket, _: f"{len(basket)},{padded(basket)}", "Item(s),Item 1,Item 2,Item 3\n"),
    "frame.csv": lines(lambda basket, n: f"{n},{padded(basket)}", ",0,1,2\n"),
    "tid.csv": lines(lambda basket, n: f"{n * 10},{','.join(basket)}", "TID,Items\n"),
    "own_names.csv": lines(lambda basket, n: f"{n},{padded(basket)}", "receipt,first,second,third\n"),
    "fenced.csv": lines(lambda basket, _: f'"{",".join(basket)}",', "```csv\n") + "```\n",
    "bare_ids.csv": lines(lambda basket, n: f"T{n}00,{','.join(basket)}"),
    "bare_sizes.csv": lines(lambda basket, n: f"{n},{len(basket)},{','.join(basket)}"),
    "title.csv": lines(lambda basket, _: ",".join(basket), "Corner shop\nWeek 12\n\n"),
    "header.csv": lines(lambda basket, _: ",".join(basket), "Items\n"),
    "spmf.txt": lines(
        lambda basket, _: " ".join(str(ITEMS.index(item)) for item in basket),
        "@CONVERTED_FROM_TEXT\n@ITEM=0=tea\n@ITEM=1=jam\n@ITEM=2=dark rum\n",
    ),
    "sparse.arff": lines(
        lambda basket, _: "{" + ", ".join(f"{ITEMS.index(item)} 1" for item in basket) + "}",
        "@relation shop\n" + "".join(f"@attribute '{item}' {{0, 1}}\n" for item in ITEMS) + "@data\n",
    ),
}


@pytest.mark.parametrize("format", [None, "baskets"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_plain_files_baskets(tmp_path, name, format):
    found = read(tmp_path / name, LAYOUTS[name], format=format)
    assert (found.format, found.records, found.rejects) == ("baskets", BASKETS, {})


@pytest.mark.parametrize(
    "content",
    [
        lines(lambda basket, _: ",".join(basket), "What the corner shop sold\n"),
        lines(lambda basket, n: f'{n},{n % 3},"{basket}"', "n,till,things\n"),
        lines(lambda basket, _: padded(basket), "first,second,third\n"),
    ],
    ids=["title", "lists among other columns", "an unknown header"],
)
def test_a_doubtful_file_is_refused_with_the_options_that_read_it(tmp_path, content):
    assert read_as_advised(tmp_path / "b.csv", content).records == BASKETS


@pytest.mark.parametrize("column", ["Product", "pizza_name"])
def test_the_lines_of_orders_are_not_taken_for_a_table(tmp_path, column):
    rows = "".join(f"{n},{item},2\n" for n, basket in enumerate(BASKETS) for item in basket)
    found = read_as_advised(tmp_path / "orders.csv", f"Order ID,{column},qty\n{rows}")
    assert (found.format, Counter(item for [item] in found.records)) == ("long", COUNTS)


@pytest.mark.parametrize("seed", range(30))
def test_plain_baskets_are_never_taken_for_another_layout(tmp_path, seed):
    rng = random.Random(seed)
    names = rng.choice([list("abcdefntxy"), list(map(str, range(12))), [f"item{n}" for n in range(12)], ITEMS * 2])
    baskets = [list(dict.fromkeys(rng.sample(names, rng.randint(1, 5)))) for _ in range(rng.choice([3, 8, 60]))]
    baskets = sorted(baskets * 3) if seed % 3 == 0 else baskets
    text = "".join(",".join(basket + [""] * (5 - len(basket)) * (seed % 2)) + "\n" for basket in baskets)
    assert read(tmp_path / "b.csv", text, format="baskets").records == baskets


def test_quantities_are_items_if_the_format_says_so(tmp_path):
    text = lines(marked("12", "0"), "tea,jam,dark rum\n")
    assert read(tmp_path / "q.csv", text).format == "table"
    assert read(tmp_path / "q.csv", format="baskets").records == BASKETS


def test_a_cell_that_is_no_mark_costs_only_its_row(tmp_path):
    found = read(tmp_path / "b.csv", LAYOUTS["onehot.csv"] + "1,maybe,0\n")
    assert (found.records, list(found.rejects)) == (BASKETS, [22])


def test_a_matrix_with_another_column_is_a_table_unless_the_format_says_otherwise(tmp_path):
    text = lines(
        lambda basket, n: f"{marked('1', '0')(basket, n)},{'north' if n % 2 else 'south'}", "tea,jam,dark rum,shop\n"
    )
    assert read(tmp_path / "b.csv", text).format == "table"
    assert read(tmp_path / "b.csv", format="baskets").records == BASKETS


@pytest.mark.parametrize(
    "text",
    [
        lines(lambda _, n: f"{n},{n * 7 % 11},{n * 3 % 11 + 11 * (n % 2)}", "id,x,y\n"),
        lines(lambda _, n: f"{n},{'abcd'[n % 4]},{'abcd'[(n + 1) % 4]}", "id,home,away\n"),
        lines(lambda _, n: f'"Name{n % 7}, First{n % 5}",{n % 3}', "name,grade\n"),
        lines(lambda _, n: f"{n % 5 + 1},{n % 3 + 1},{n % 4 + 1}", "item1,item2,item3\n"),
    ],
    ids=["numbers", "matches", "names with commas", "a survey"],
)
def test_a_table_is_not_taken_for_baskets(tmp_path, text):
    assert read(tmp_path / "t.csv", text).format == "table"


def test_spmf_utilities_are_no_items(tmp_path):
    assert read(tmp_path / "u.txt", "1 2:9:4 5\n3:2:2\n").records == [["1", "2"], ["3"]]


@pytest.mark.parametrize("option", [{"key": "order"}, {"item": "products"}])
def test_a_key_or_an_item_is_used_or_refused(tmp_path, option):
    assert read(tmp_path / "a.csv", LAYOUTS["python.csv"], format="baskets", **option).records == BASKETS
    (plain := tmp_path / "b.csv").write_text(lines(lambda basket, _: ",".join(basket)))
    with pytest.raises(RulestreamError, match="has no column"):
        rulestream.open(tmp_path / "m.db").learn(plain, format="baskets", **option)


ARFF = """% A comment, with @data in it
@RELATION play
@attribute 'the sky' {sun, 'light rain'}
@attribute\tgrade {1,2,3}
@attribute heat real
@data
'light rain',1,21.5
% another
sun,?,7
"""


def test_arff_is_read_as_scipy_reads_it(tmp_path):
    rows, about = arff.loadarff(io.StringIO(ARFF))
    names = about.names()[:2]
    expected = [[f"{name}={row[name].decode()}" for name in names if row[name] != b"?"] for row in rows]
    found = read(tmp_path / "play.arff", f"{ARFF}fog,1,2\nsun,1,hot\nsun,1\n")
    assert (found.format, found.records, list(found.rejects)) == ("table", expected, [10, 11, 12])


def test_a_wide_sparse_arff_is_read_a_few_rows_at_a_time(tmp_path):
    header = "@relation r\n" + "".join(f"@attribute i{n} {{0,1}}\n" for n in range(2000)) + "@data\n"
    (path := tmp_path / "wide.arff").write_text(header + "".join(f"{{{n} 1, 1999 1}}\n" for n in range(300)))
    assert len(list(File(str(path)).blocks())) == 2
    assert read(path).records == [[f"i{n}", "i1999"] for n in range(300)]


def test_a_long_cell_is_read(tmp_path):
    assert read(tmp_path / "b.csv", f'a,"{"x" * 200_000}"\nb\n', format="baskets").records == [
        ["a", "x" * 200_000],
        ["b"],
    ]


def test_a_folder_of_parquet_is_one_table_and_each_part_counts_once(tmp_path):
    def add(shop, name):
        (folder := tmp_path / "sales" / f"shop={shop}").mkdir(parents=True, exist_ok=True)
        clock = pa.array([3_600_000_000_001] * 3, pa.time64("ns"))
        parquet.write_table(pa.table({"plan": ["a"] * 3, "at": clock}), folder / name)
        (folder / "_SUCCESS").touch()

    model = rulestream.open(tmp_path / "m.db")
    add("north", "part-1.parquet")
    add("south%20east", "part-1.parquet")
    assert model.learn(tmp_path / "sales", format="table", min_count=1).records == 6
    add("north", "part-0.parquet")
    assert model.learn(tmp_path / "sales").records == 3
    counts = {row["items"][0]: row["count"] for row in model.itemsets() if len(row["items"]) == 1}
    assert counts == {"plan=a": 9, "at=01:00:00": 9, "shop=north": 6, "shop=south east": 3}


FRAMES = {
    "zeros and ones": pd.DataFrame(MARKS, columns=ITEMS),
    "with NaN": pd.DataFrame(MARKS, columns=ITEMS).replace(0, np.nan),
    "polars": pl.DataFrame(MARKS, schema=ITEMS, orient="row"),
    "with ids": pd.DataFrame(MARKS, columns=ITEMS).reset_index(),
    "padded": pd.DataFrame(PADDED),
    "padded under names": pd.DataFrame(PADDED, columns=["Item 1", "Item 2", "Item 3"]),
    "lists as text": pd.DataFrame({"order": range(len(BASKETS)), "products": list(map(str, BASKETS))}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_is_read_as_its_file_would_be(tmp_path, name):
    (model := rulestream.open(tmp_path / "m.db")).learn(FRAMES[name], min_count=1)
    for learned in (model, AssociationLearner(min_count=1).update(FRAMES[name])):
        assert {row["items"][0]: row["count"] for row in learned.itemsets() if len(row["items"]) == 1} == COUNTS


def test_nan_in_a_matrix_is_absent():
    learner = AssociationLearner(min_count=1).update(np.where(MARKS, 1.0, np.nan), names=ITEMS)
    assert {row["items"][0]: row["count"] for row in learner.itemsets() if len(row["items"]) == 1} == COUNTS


def test_a_table_stays_one_when_a_later_frame_has_only_zeros_and_ones():
    learner = AssociationLearner(min_count=1).update(pd.DataFrame({"a": [5, 6], "b": [7, 8]}))
    assert learner.update(pd.DataFrame({"a": [0, 1], "b": [1, 1]})).records == 4
