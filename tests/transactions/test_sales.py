"""The values of rules and the counts of segments, against pandas."""

import json
import pickle
import random
from itertools import pairwise

import pandas
import pytest

import rulestream
from rulestream import AssociationLearner
from rulestream.errors import RulestreamError, UsageError
from rulestream.service.http import replies
from rulestream.stream.values.money import MILLIONTHS, AmountReader
from rulestream.stream.values.numbers import NumberReader

PRICES = {"tea": 2.5, "jam": 1234.56, "rum": 19.99, "bag": 0, "cola": 0.89, "ham": 4.125}
COLUMNS = {"key": "order", "item": "sku", "price": "price", "quantity": "qty", "by": "store"}
EVERY = {"all": True, "max_then": 2}


def till(orders, seed=0):
    """Lines with repeats, voids, credit notes and unknown prices. Only the north takes jam with its tea."""
    rng, lines = random.Random(seed), []
    for order in range(orders):
        store, skus = rng.choice(["north", "south", "south", ""]), rng.choices(list(PRICES), k=rng.randint(1, 3))
        skus += ["jam"] * (store == "north" and "tea" in skus) + ["cola"] * ("rum" in skus)
        sold = [(sku, rng.randint(1, 3), None if sku == "ham" and order % 3 else PRICES[sku]) for sku in skus]
        if order % 7 == 0 and len(set(skus)) > 1 and sold[0][2]:
            sold.append((skus[0], -1, sold[0][2]))
        if order % 20 == 0:
            sold = [("tea", -2, 2.5)]
        time = f"2026-01-01T{order // 60:02}:{order % 60:02}:00Z"
        lines += [(f"o{order}", sku, qty, price, store, time) for sku, qty, price in sold]
    return pandas.DataFrame(lines, columns=["order", "sku", "qty", "price", "store", "time"])


TILL = till(600)


def spent(lines):
    """A row for each basket and a column for each item: whether it is there, and what was spent on it."""
    lines = lines.assign(total=lines.qty * lines.price).groupby(["order", "sku"], sort=False)
    net = lines.total.sum(min_count=1)[lines.qty.sum() > 0]
    return net.index.to_frame().assign(held=True).held.unstack(fill_value=False), net.unstack()


def assert_values(table, lines):
    held, amounts = spent(lines)
    assert len(table) > 10
    for rule in table:
        left, right = held[rule["if"]].all(axis=1), held[rule["then"]].all(axis=1)
        extra = (left & right).sum() - left.sum() * right.sum() / len(held)
        assert rule["count"] == (left & right).sum()
        assert rule["value"] == pytest.approx(extra * amounts[rule["then"]].mean().sum(), abs=1e-6)


def assert_segment(table, lines, store):
    assert_values(table, lines[lines.store == store])
    rest, _ = spent(lines[lines.store != store])
    for rule in table:
        left, right = rest[rule["if"]].all(axis=1), rest[rule["then"]].all(axis=1)
        assert rule["rest_count"] == (left & right).sum()
        assert rule["rest_confidence"] == pytest.approx(right[left].mean())
        assert rule["rest_lift"] == pytest.approx(right[left].mean() / right.mean())


def answers(model):
    return [list(map(repr, table)) for table in (model.rules(**EVERY), model.rules(segment="north"), model.segments())]


@pytest.fixture(scope="module")
def learner():
    return AssociationLearner().update(TILL, **COLUMNS)


def test_values_and_segments_are_those_of_pandas(learner):
    assert_values(learner.rules(**EVERY), TILL)
    assert_segment(learner.rules(segment="North", all=True, max_size=2), TILL, "north")
    values = learner.rules(sort="value", all=True)["value"].tolist()
    assert all(higher >= lower for higher, lower in pairwise(values))
    held, amounts = spent(TILL)
    stores = TILL.groupby("order").store.first()[held.index]
    assert {row["segment"]: (row["baskets"], row["revenue"]) for row in learner.segments()} == {
        store: (len(part), pytest.approx(part.sum().sum())) for store, part in amounts.groupby(stores)
    }


def test_a_negative_rule_has_the_value_of_the_sales_that_are_lost(learner):
    rules = {(*r["if"], *r["then"], r["negated"]): r["value"] for r in learner.rules(all=True, negative=True)}
    assert rules["rum", "tea", True] == pytest.approx(rules["rum", "tea", False])
    assert rules["rum", "tea", True] < 0


@pytest.mark.parametrize(("window", "first"), [(200, None), ("3h", 420)])
def test_a_window_holds_over_restarts_and_late_rows(window, first, tmp_path):
    model, is_late = rulestream.open(tmp_path / "m.db"), TILL.order.eq("o598") & TILL.duplicated("order")
    in_order = TILL[~is_late]
    for part in (in_order[:700], in_order[700:701], in_order[701:], TILL[is_late]):
        model.learn(part, window=window, time="time", **COLUMNS)
    orders = spent(TILL)[0].index
    kept = [f"o{n}" for n in range(first or 0, 600) if f"o{n}" in orders][0 if first else -window :]
    assert is_late.any()
    assert_values(model.rules(all=True, max_size=2), lines := TILL[TILL.order.isin(kept)])
    assert_segment(model.rules(all=True, max_size=2, segment="south"), lines, "south")


def test_a_long_stream_keeps_its_values_and_frees_its_memory():
    learner, lines = AssociationLearner(window=570), TILL.drop(columns="time")
    for turn in range(12):
        learner.update(lines.assign(order=lines.order + f"-{turn}"), **COLUMNS)
    assert learner.baskets.takings._used < 12_000
    assert_values(learner.rules(all=True, max_size=2), TILL)


def test_every_way_in_gives_the_same_model(learner, tmp_path):
    def learned(name, *records, **settings):
        (model := rulestream.open(tmp_path / f"{name}.db")).learn(*records, **settings)
        return model

    euros = TILL.assign(price=TILL.price.map(lambda p: "" if p != p else f"{p:_.3f} €".translate({46: 44, 95: 46})))
    euros.to_csv(tmp_path / "euros.csv", sep=";", index=False)
    orders = [
        {"shop": {"name": part.store.iloc[0]}, "lines": json.loads(part.to_json(orient="records"))}
        for _, part in TILL.groupby("order", sort=False)
    ]
    paths = {"item": "lines[].sku", "price": "lines[].price", "quantity": "lines[].qty", "by": "shop.name"}
    learner.save(tmp_path / "saved.db")
    is_odd = TILL.order.str[-1].isin(list("13579"))
    shards = [learned("odd", TILL[is_odd], **COLUMNS).path, learned("even", TILL[~is_odd], **COLUMNS).path]
    (combined := rulestream.open(tmp_path / "all.db")).combine(shards)
    in_parts = AssociationLearner().update(TILL[:333], **COLUMNS).update(TILL[333:])
    for model in (
        learned("file", tmp_path / "euros.csv", **COLUMNS),
        learned("nested", orders, **paths),
        learned("events", TILL, time="time", format="events", **COLUMNS),
        AssociationLearner().update(orders, **paths),
        AssociationLearner().update(TILL.sort_values("qty"), **COLUMNS),
        AssociationLearner().update(euros, **COLUMNS),
        pickle.loads(pickle.dumps(in_parts)),
        rulestream.open(tmp_path / "saved.db"),
        combined,
    ):
        assert answers(model) == answers(learner)
    by_http = json.loads(replies.rules(combined, 5, segment="north", sort="value").body)
    assert by_http == learner.rules(segment="north", sort="value")[:5] != []


def test_a_half_written_line_is_taken_back_with_its_money(tmp_path):
    text = (
        "order,sku,qty,price,store\n1,tea,1,2,north\n1,jam,1,3,north\n2,rum,1,4,\n2,tea,10,25.5,south\n2,tea,-2,25.5,\n"
    )
    for cut in (text.index("5.5,s"), text.index("uth"), len(text) - 4):
        model, file = rulestream.open(tmp_path / f"{cut}.db"), tmp_path / f"{cut}.csv"
        for part in (text[:cut], text):
            file.write_text(part)
            model.learn(file, **COLUMNS)
        assert {row["segment"]: row["revenue"] for row in model.segments()} == {"north": 5, "south": 208}


def test_a_group_brings_in_what_its_items_do():
    learner = AssociationLearner(hierarchy=[["item", "aisle"], ["rum", "drinks"], ["cola", "drinks"]])
    [rule] = learner.update(TILL, **COLUMNS).rules(all=True, if_="tea", then="drinks (aisle)", max_size=2)
    spend = spent(TILL)[1][["rum", "cola"]].sum(axis=1, min_count=1).mean()
    assert rule["value"] == pytest.approx(rule["leverage"] * learner.records * spend)
    assert learner.split(len(learner.baskets))[1].rules(all=True) == learner.rules(all=True)


def test_only_a_real_difference_is_marked():
    learner = AssociationLearner().update(till(1400, seed=1).drop(columns="time"), **COLUMNS)
    pairs = learner.rules(segment="north", all=True, max_size=2)
    marked = {(*rule["if"], *rule["then"]): rule["differs"] for rule in pairs if rule["differs"]}
    assert marked["tea", "jam"] == "higher"
    assert all("jam" in rule for rule in marked)
    south = learner.segments("south")
    assert set(south["differs"]) == {"lower"}
    assert all("jam" in row["if"] + row["then"] for row in south)
    by_chance = TILL.assign(store=TILL.order.str[-1].isin(list("137")))
    assert AssociationLearner().update(by_chance, **COLUMNS).segments("true") == []


def test_a_table_and_baskets_in_a_file_have_segments(tmp_path):
    rows = [{"Plan": ["gold", "basic"][n % 2], "calls": n % 9, "churn": n % 4 == 0} for n in range(80)]
    pandas.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "lists.csv").write_text("plan,items\n" + 'gold,"tea,jam"\nbasic,"rum,tea"\n' * 40)
    models = [AssociationLearner().update(pandas.DataFrame(rows), by="plan")]
    for number, (records, format) in enumerate([(rows, "table"), ("rows.csv", "table"), ("lists.csv", "baskets")]):
        models.append(rulestream.open(tmp_path / f"{number}.db"))
        models[-1].learn(records if number == 0 else tmp_path / records, format=format, by="plan")
    for model in models:
        assert [(row["baskets"], row["mean_items"]) for row in model.segments()] == [(40, 2), (40, 2)]
        assert "gold" not in str(list(model.rules(segment="gold", all=True))) != "[]"


@pytest.mark.parametrize(
    ("price", "quantity", "total"),
    [
        *(("$1,234.50", "2", 2469), ("2,55 zł", "2.0", 5.1), ("EUR 3.10", "", 3.1), ("¥1200", 1, 1200)),
        *(("R$ 7,5", 2, 15), ("12,- kr", 1, 12), ("0002.50", "01", 2.5), ("(£2.00)", 1, -2), ("-$3", 1, -3)),
        *(("3", "2-", -6), (-3, -2, -6), (0, 1, 0), (0, -1, None), ("n/a", -1, None), (5, 0, None), (0.1, 3, 0.3)),
    ],
)
def test_prices_as_tills_write_them(price, quantity, total):
    amount = AmountReader("price", "qty", NumberReader())(price, quantity)
    assert (amount and amount / MILLIONTHS) == total


@pytest.mark.parametrize("price", ["free", "50p", "10%", "1e300", 10**400, float("inf"), True, [1]])
def test_a_price_that_is_none_is_refused(price):
    with pytest.raises(ValueError, match=r"should be a number|may have at most"):
        AmountReader("price", None, NumberReader())(price, None)


def test_a_slip_is_named(learner, tmp_path):
    plain = AssociationLearner().update([["a", "b"]])
    for slip, message in {
        lambda: plain.rules(sort="value"): "learned with `price`",
        lambda: plain.rules(segment="north"): "no segments; name their column with `by=COLUMN`",
        lambda: learner.segments(then="tea"): "need a `segment`",
        lambda: learner.rules(segment="nort"): "did you mean 'north'",
        lambda: AssociationLearner().update(TILL, **COLUMNS | {"price": "cost"}): "no column 'cost'",
        lambda: AssociationLearner().update(TILL, **COLUMNS | {"price": "store"}): "row 1 .* should be a number",
    }.items():
        with pytest.raises(RulestreamError, match=message):
            slip()
    with pytest.raises(UsageError, match="`price` does not apply to the table format"):
        rulestream.open(tmp_path / "m.db").learn(TILL, format="table", price="price")


def test_records_that_were_learned_without_prices_are_pointed_out(learner, tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn([{"order": "first", "sku": "tea"}], key="order", item="sku")
    notes, (held, amounts) = str(model.learn(TILL, **COLUMNS).notes), spent(TILL)
    items = held.sum().sum() + 1
    assert "before have no `price` or `quantity` or `by`" in notes
    assert f"{items - amounts.count().sum()} of the {items:,} items in baskets have no price" in notes
    [rule] = model.rules(all=True, if_="jam", then="tea", max_size=2)
    assert rule["value"] == pytest.approx(rule["leverage"] * (learner.records + 1) * amounts.tea.mean())


def test_segments_that_differ_only_by_case_are_pointed_out(tmp_path):
    model, orders = rulestream.open(tmp_path / "m.db"), [{"items": ["tea"], "shop": shop} for shop in ("Oslo", "OSLO")]
    assert "segments differ only by case" in str(model.learn(orders, by="shop").notes)
    model.learn(ignore_case=True)
    assert model.segments()["baskets"] == [2]
