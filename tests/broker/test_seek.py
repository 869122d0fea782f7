"""`rulestream seek`."""

import pytest

from rulestream.storage.store import Store
from tests.transactions.oracle import listed


@pytest.fixture
def seek(cli):
    def seek(topic, offset, partition=0, **options):
        return cli("seek", "m.db", "--topic", topic, "--partition", partition, "--offset", offset, **options).err

    return seek


def test_going_back_counts_twice_and_going_forward_passes_over(cli, broker, start, seek):
    topic = broker.create_topic()
    broker.produce(topic, [b'["a"]', b'["b"]', b'["c"]'])
    daemon = start(topic).wait_for(3)
    assert "another process is writing" in seek(topic, 1, status=1)
    daemon.stop()
    assert "2 offsets, 1 to 2, will be read again: those that were learned will count twice" in seek(topic, 1)
    start(topic).wait_for(5).stop()
    broker.produce(topic, [b'["passed"]', b'["d"]'])
    assert "1 offset, 3 to 3, are passed over" in seek(topic, 4)
    assert "already" in seek(topic, 4)
    start(topic).wait_for(6).stop()
    assert listed(cli.json("itemsets", "m.db")) == {("a",): 1, ("b",): 2, ("c",): 2, ("d",): 1}

    seek(topic, 6)
    daemon = start(topic)
    assert daemon.process.wait(120) == 1
    assert "at offset 6, but it ends at 5" in daemon.log("failed")[0]["reason"]

    broker.create_again(topic)
    broker.produce(topic, [b'["passed"]', b'["e"]'])
    seek(topic, 1)
    assert "created again" in start(topic).wait_for(7).log("skipped lost messages")[0]["reason"]
    assert ("passed",) not in listed(cli.json("itemsets", "m.db"))


def test_it_accepts_a_reported_loss_and_counts_from_the_cut(cli, seek):
    cli("learn", "m.db", "-", stdin="a\n")
    position = {"offset": 150, "topic_id": "id", "epoch": 0, "loss": "50 offsets are gone", "cut_at": 100}
    with Store(cli.folder / "m.db", write=True) as store:
        store.set_positions({"kafka://t/0": position})
    said = seek("t", 120)
    assert "20 offsets, 100 to 119, are passed over" in said
    assert "50 offsets are gone" in said
    with Store(cli.folder / "m.db") as store:
        assert store.positions()["kafka://t/0"] == {"offset": 120, "topic_id": "id", "sought": True}
    assert "no position in kafka://t/1" in seek("t", 0, partition=1, status=1)


def test_it_moves_only_positions_that_exist(cli, seek):
    assert "there is no model" in seek("t", 0, status=1)
    assert not list(cli.folder.iterdir())
    cli("learn", "m.db", "-", stdin="a\n")
    assert "has read nothing from Kafka" in seek("t", 0, status=1)
    assert "--offset" in seek("t", -1, status=2)
