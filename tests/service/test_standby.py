"""`run --standby` waits for the model's writer to end."""

from tests.daemon import BASKETS


def test_a_standby_waits_alive_but_not_ready_and_takes_over(broker, start):
    topic = broker.create_topic()
    broker.produce(topic, [b'["tea", "jam"]'] * 10)
    first = start(topic, *BASKETS, "--standby").wait_for(10).wait_until_ready()
    second, spare = (start(topic, *BASKETS, "--standby") for _ in range(2))
    for standby in (second, spare):
        standby.wait(lambda standby=standby: standby.log("standing by"))
    assert [second.get(path).status for path in ("/healthz", "/readyz", "/api/rules")] == [200, 503, 200]
    assert [daemon.metrics()["rulestream_standby",] for daemon in (first, second)] == [0, 1]
    spare.stop()

    first.kill()
    broker.produce(topic, [b'["tea", "jam"]'] * 10)
    second.wait_for(20).wait_until_ready()
    assert (second.metrics()["rulestream_standby",], second.metrics()["rulestream_records_total",]) == (0, 20)
    second.stop()


def test_a_standby_with_the_writers_address_takes_that_over_too(broker, start):
    topic = broker.create_topic()
    first = start(topic).wait_until_ready()
    second = start(topic, *BASKETS, "--standby", listen=first.listen)
    second.wait(lambda: second.log("standing by"))
    first.stop()
    second.wait_until_ready().stop()


def test_a_standby_that_could_not_take_over_is_refused_at_once(cli, broker, start):
    start(topic := broker.create_topic()).wait_until_ready()
    run = "run", "m.db", "--standby", "--listen", "127.0.0.1:0", "--topic", topic
    assert "need a facts model" in cli.refuses(*run, "--kafka", broker.address, "--format", "triples")
    assert "HOST:PORT" in cli.refuses(*run, "--kafka", "not an address", status=2)
