"""Nested records, read through paths, give what their flat exports give."""

import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulestream
from rulestream.errors import UsageError
from rulestream.models.settings import Settings
from rulestream.stream.decoders.json import JSON
from rulestream.stream.records import Message
from rulestream.stream.values.money import MILLIONTHS
from tests.test_stream_parts import contents

SKU, ID, PLACED = "order.lines[].sku", "order.id", "order.placed"


def orders(count=60):
    rng = random.Random(0)
    for number in range(count):
        lines = [{"sku": rng.choice("abcde"), "qty": rng.randrange(-1, 4)} for _ in range(rng.randrange(5))]
        yield {"order": {"id": number, "placed": 1_700_000_000 + number, "lines": lines}, "shop": {"name": "x"}}


def read(records, **settings):
    messages = [Message(json.dumps(record).encode()) for record in records]
    return Settings(**settings).new_format().read(messages, JSON)


@pytest.mark.parametrize("format", ["long", "events", "sequences"])
def test_each_element_of_a_list_is_a_row_as_in_pandas(format):
    flat = pd.json_normalize([record["order"] for record in orders()], "lines", ["id", "placed"]).to_dict("records")
    found = read(orders(), format=format, key=[ID], item=SKU, time=PLACED, where=["order.lines[].qty>0"])
    expected = read(flat, format=format, key=["id"], item="sku", time="placed", where=["qty>0"])
    assert len(found.batch) > 50
    assert contents(found.batch) == contents(expected.batch)
    assert list(map(str, found.per_record(range(60)))) == found.batch.keys


@pytest.mark.parametrize("format", ["baskets", "sequences"])
def test_without_a_key_the_list_is_one_record(format):
    found = read(orders(), format=format, item=SKU, time=PLACED).batch
    assert found.as_lists() == [[line["sku"] for line in record["order"]["lines"]] for record in orders()]
    assert found.times[1] == 1_700_000_001_000


@pytest.mark.parametrize("format", ["baskets", "sequences"])
def test_where_drops_whole_records_by_one_value_and_items_by_a_list(format):
    tests = ["order.lines[].qty>0", f"{SKU}!=a", f"{ID}<40"]
    kept = (
        [line["sku"] for line in record["order"]["lines"] if line["qty"] > 0 and line["sku"] != "a"]
        for record in orders(40)
    )
    found = read(orders(), format=format, item=SKU, where=tests)
    assert list(filter(None, found.batch.as_lists())) == list(filter(None, kept))
    flat = [{"items": ["a", "b"], "n": [0, 1]}, {"items": ["c"], "n": 0}, {"items": ["d"], "n": []}, {"items": ["e"]}]
    found = read(flat, format=format, where=["n>0"])
    assert (found.batch.as_lists(), found.skipped, list(found.problems)) == ([["b"]], [1], [2, 3])


@pytest.mark.parametrize("key", [None, [ID]])
def test_money_and_segments_take_paths_and_follow_where(key):
    order = {"id": 1, "lines": [{"sku": "a", "qty": 2, "price": 1.5}, {"sku": "b", "qty": 1, "price": 9}]}
    money = {"price": "order.lines[].price", "quantity": "order.lines[].qty", "where": [f"{SKU}=a"]}
    record, format = {"order": order, "shop": {"name": "x"}}, "long" if key else "baskets"
    found = read([record], format=format, key=key, item=SKU, by="shop.name", **money).batch
    assert (found.as_lists(), found.amounts.tolist(), found.segments) == ([["a"]], [3 * MILLIONTHS], ["x"])


def test_a_file_without_the_field_is_refused_with_the_paths_that_it_has(cli):
    with pytest.raises(rulestream.RulestreamError, match=r"its fields are order\.id, .*order\.lines\[\]\.sku"):
        rulestream.open(cli.folder / "m.db").learn(cli.folder / cli.write("o.jsonl", list(orders())), format="baskets")


@pytest.mark.parametrize(
    ("record", "path", "items"),
    [
        ({"a": [{"b": [{"c": 1}, {"c": 2}]}, {"b": [{"c": 3}]}]}, "a[].b[].c", ["1", "2", "3"]),
        ({"a": {"b": ["x", "y"]}}, "a.b", ["x", "y"]),
        ({"a": {"b": ["x", None]}}, "a.b[*]", ["x"]),
        ({"A": [{"B": "x"}, {}, None]}, "a[].b", ["x"]),
        ({"a": [["x"], ["y"]]}, "a[1]", ["y"]),
        ([{"b": "x"}], "[].b", ["x"]),
        ({"a.b": ["x"]}, "a.b", ["x"]),
        ({"a": {"b.c": ["x"]}}, "a.b.c", ["x"]),
        ({"a": '[{"b": "x"}]'}, "a[].b", ["x"]),
        ({"a": {"b": "x"}}, "a[].b", ["x"]),
        ({"a": None}, "a.b[].c", []),
    ],
)
def test_where_a_path_leads(record, path, items):
    assert read([record], format="baskets", item=path).batch.as_lists() == [items]


def test_a_slip_in_a_path_rejects_the_record_and_a_bad_line_costs_only_itself():
    [order] = [record for record in orders(3) if len(record["order"]["lines"]) > 1][:1]
    for slip in ("order.lines[].skuu", "order.line[].sku", "order.lines.sku"):
        assert read([order], format="baskets", item=slip).problems == {0: f"{slip} is missing"}
    lines = {"order": {"id": 1, "lines": [{"sku": "a"}, {"sku": None}, {"sku": "b"}]}}
    found = read(["text", {"order": {"id": 2, "lines": []}}, lines], format="long", key=[ID], item=SKU)
    assert (found.batch.as_lists(), list(found.problems), found.skipped) == ([["a"], ["b"]], [0, 2], [1])
    with pytest.raises(UsageError, match="different lists"):
        read([], format="long", key=["a[].id"], item="b[].sku")


def test_the_nested_fields_of_a_table_are_columns():
    row = {"id": {"n": 1}, "address": {"city": "Oslo", "geo": {"lat": 59.9}}}
    found = read([row, row | {"address": {"city": "Rome"}}], format="table", key=["id.n"], where=["address.city=oslo"])
    assert (found.batch.as_lists(), found.batch.numbers.columns) == ([["address.city=Oslo"]], ["address.geo.lat"])


def test_files_and_data_take_paths_and_need_no_format(cli):
    def itemsets(name, data, **options):
        model = rulestream.open(cli.folder / f"{name}.db")
        model.learn(data, min_count=2, **options)
        return list(model.itemsets())

    baskets = [[line["sku"] for line in record["order"]["lines"]] for record in orders()]
    expected = [(row["items"], row["count"]) for row in itemsets("flat", baskets)]
    file = cli.folder / cli.write("orders.jsonl", list(orders()))
    pd.DataFrame(orders()).map(json.dumps).to_csv(export := cli.folder / "orders.csv", index=False)
    for name, data in {"file": file, "list": list(orders()), "frame": pd.DataFrame(orders()), "csv": export}.items():
        for key in (None, [ID]):
            found = itemsets(f"{name}{bool(key)}", data, item=SKU, key=key)
            assert [(row["items"], row["count"]) for row in found] == expected


@pytest.mark.parametrize("key", [(), ID])
def test_the_learners_take_paths_in_records_and_in_any_frame(key):
    table = pa.Table.from_pylist(list(orders()))
    baskets = [[line["sku"] for line in record["order"]["lines"]] for record in orders()]
    for learner in (rulestream.AssociationLearner, rulestream.SequenceLearner):
        expected = [(row["items"], row["count"]) for row in learner(min_count=3).update(baskets).itemsets()]
        for data in (list(orders()), table, table.to_pandas(), pl.from_arrow(table)):
            found = learner(min_count=3).update(data, key=key, item=SKU).itemsets()
            assert [(row["items"], row["count"]) for row in found] == expected
