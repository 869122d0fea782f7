import json
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from rulestream.models.settings import Settings
from rulestream.stream.kafka.connection import Connection
from rulestream.stream.kafka.source import KafkaSource, Subscription
from tests.broker import Broker, BrokerUnavailableError
from tests.broker.link import Link


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two brokers, each also behind a link. The first is the controller, so only the second may be stopped."""
    with ExitStack() as stack:
        try:
            first = Broker(tmp_path_factory.mktemp("first"), link=stack.enter_context(Link()))
        except BrokerUnavailableError as error:
            pytest.skip(str(error))
        stack.enter_context(first)
        second = Broker(tmp_path_factory.mktemp("second"), link=stack.enter_context(Link()), joins=first)
        stack.enter_context(second)
        wait(lambda: len(first.admin.describe_cluster()["brokers"]) == 2)
        yield first, second


def wait(condition, pause=0.05):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def baskets(name, numbers):
    return [b'["%b %d"]' % (name.encode(), number) for number in numbers]


class Reader:
    """Keeps of a source's chunks what a model would, from one start to the next."""

    def __init__(self, kafka, *topics):
        self.kafka, self.topics = kafka, list(topics)
        self.positions, self.learned, self.rejects, self.sizes = {}, [], [], []

    @contextmanager
    def running(self, **options):
        format, wanted = Settings(format="baskets").new_format(), Subscription(topic=self.topics, **options)
        with closing(KafkaSource(Connection(kafka=self.kafka), wanted, format, self.positions)) as self.source:
            yield self

    def until(self, condition):
        wait(lambda: self.poll() or condition(), pause=0)

    def poll(self):
        if chunk := self.source.poll():
            self.positions |= json.loads(json.dumps(chunk.positions))
            self.learned += (message.value for message in chunk.places)
            self.rejects += chunk.rejects
            self.sizes.append(sum(len(message.value) for message in (*chunk.places, *chunk.rejected_messages)))

    def catch_up(self, count=None, **options):
        """One run of the daemon, until it has learned `count` messages in all, or else until it is stopped."""
        with self.running(**options):
            self.until(lambda: len(self.learned) == count and set(self.source.lag().values()) == {0})
        return self

    @property
    def offsets(self):
        return [position.get("offset") for _, position in sorted(self.positions.items())]
