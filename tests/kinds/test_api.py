"""What `rulestream.open` takes from a caller, and what it tells them."""

import numpy as np
import pandas
import pytest

import rulestream
from rulestream.cli.commands.classes import predict
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.samples.baskets import baskets
from rulestream.samples.customers import customers


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    model = rulestream.open(tmp_path_factory.mktemp("shop") / "m.db")
    model.learn(baskets())
    return model


def test_a_lone_value_stands_for_a_list_of_one(shop, tmp_path):
    found = [list(shop.rules(groups={"a": members}, templates="a -> any")) for members in ("pasta", ["pasta"])]
    assert found[0] == found[1] != []
    assert rulestream.open(tmp_path / "whole.db").combine(str(shop.path)).records == 2000


def test_a_limit_of_zero_is_no_limit(shop):
    assert shop.recommend("pasta", limit=0) == shop.recommend("pasta", limit=None) != []


def test_the_top_rules_still_point_out_an_unknown_item(shop):
    assert "did you mean 'pasta'" in shop.rules(top=2, then=["salsa", "psata"]).notes[0]


def test_arrays_sets_and_paths_are_plain_data(tmp_path):
    (hierarchy := tmp_path / "h.csv").write_text("item,aisle\ntea,drinks\n")
    pairs = np.array([["tea", "rum"]] * 5)
    model = rulestream.open(tmp_path / "a.db")
    model.learn(pairs, hierarchy=hierarchy)
    assert ["drinks (aisle)", "rum"] in model.itemsets()["items"]
    model = rulestream.open(tmp_path / "b.db")
    model.learn([{"order": 1, "item": "tea"}], key={"order"}, item="item")
    assert model.status()["settings"]["key"] == ["order"]


def test_records_in_memory_get_the_notes_that_a_file_would(tmp_path):
    assert "numbers in quotes" in " ".join(rulestream.open(tmp_path / "m.db").learn([{"price": "1.5"}]).notes)


def test_a_basket_may_span_the_files_that_are_scored(tmp_path):
    model = rulestream.open(tmp_path / "m.db")
    model.learn([{"order": order, "item": item} for order in range(9) for item in "ab"], key="order", item="item")
    assert model.evaluate([{"order": 20, "item": "a"}], [{"order": 20, "item": "b"}])[0]["baskets"] == 1


def test_predict_tells_of_a_bad_row_even_when_it_stops_at_its_limit(tmp_path, capsys):
    model, rows = rulestream.open(tmp_path / "m.db"), pandas.DataFrame(customers(300))
    model.learn(rows, target="churn=yes")
    assert model.rules(then=[]) == model.rules()
    header, *lines = rows.to_csv(index=False).splitlines()
    (file := tmp_path / "rows.csv").write_text("\n".join([header, "x", *lines, ""]))
    predict(model.path, str(file))
    said = capsys.readouterr().err
    assert "Stopped after 20 rows" in said
    assert said.count("Left out 1 record") == " ".join(model.predict(file).notes).count("Left out 1 record") == 1


@pytest.mark.parametrize("job", ["save", "combine", "backup"])
def test_a_new_file_is_not_mixed_with_the_log_of_a_deleted_model(job, shop, tmp_path):
    path = tmp_path / "m.db"
    with Writer(path) as writer:
        writer.start(Settings(format="table"))
        writer.publish()
        log = (tmp_path / "m.db-wal").read_bytes()
    path.unlink()
    (tmp_path / "m.db-wal").write_bytes(log)  # as a killed daemon leaves it
    if job == "save":
        rulestream.AssociationLearner().update(baskets()).save(path)
    elif job == "combine":
        rulestream.open(path).combine(shop.path)
    else:
        shop.backup(path)
    assert list(rulestream.open(path).rules()) == list(shop.rules())


def test_a_learner_is_saved_into_an_empty_file(tmp_path):
    (path := tmp_path / "m.db").touch()
    rulestream.AssociationLearner().update([["tea"]]).save(path)
    assert rulestream.open(path).status()["records"] == 1


def test_models_of_two_kinds_are_not_compared(shop, tmp_path):
    other = rulestream.open(tmp_path / "m.db")
    other.learn([["cart", "pay"]], format="sequences")
    for one, against in ((shop, other), (other, shop)):
        with pytest.raises(rulestream.RulestreamError, match="cannot be compared"):
            one.changes(against=against.path)


def test_remarks_in_a_file_are_not_taken_for_blank_verdicts(tmp_path):
    (file := tmp_path / "spmf.txt").write_text("@ITEM=1=cart\n1 -1 2 -1 -2\n")
    notes = rulestream.open(tmp_path / "m.db").learn(file, format="sequences").notes
    assert "Learned 1 record. " in " ".join(notes)
