"""Results out to their sinks, at least once. A repeat has the same key, so it does no harm."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, cast

import orjson

from rulestream.errors import UsageError
from rulestream.models.base import KindWriter, RaisesAlerts, SendsFacts
from rulestream.models.settings import Settings
from rulestream.service.health import Health, Part
from rulestream.service.periodic import repeating
from rulestream.storage.outbox import Outbox, OutboxMessage, Output
from rulestream.storage.store import Store
from rulestream.stream.base import Sink
from rulestream.stream.chunks import Chunk
from rulestream.stream.records import printable

MOST_WAITING_BYTES = 256_000_000
"""With more than this in the outbox, the daemon stops reading."""
ROUND_BYTES = 2_000_000
MOST_KEY_BYTES, MOST_VALUE_BYTES = 10_000, 900_000
"""With its headers, a message of this size is within the megabyte that Kafka takes by default."""
IDLE_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class OutputTopics:
    facts_topic: str | None = None
    """Write each arriving document's inferred facts here, keyed by its id."""
    changes_topic: str | None = None
    """Write the rules that emerge, shift or fade here, keyed by the rule."""
    rejects_topic: str | None = None
    """Write rejected messages here, keyed by their topic, partition and offset."""
    alerts_topic: str | None = None
    """Write an alert here when a key's events make the --watch event likely, keyed by that key."""

    def checked(self, inputs: list[str], settings: Settings) -> dict[Output, str]:
        if self.alerts_topic and not _has_alerts(settings):
            raise UsageError("--alerts-topic needs --format sequences, and the event to --watch")
        if self.facts_topic and not issubclass(settings.kind.reader_class, SendsFacts):
            raise UsageError("--facts-topic applies to --format documents")
        topics: dict[Output, str | None] = {
            "facts": self.facts_topic,
            "changes": self.changes_topic,
            "rejects": self.rejects_topic,
            "alerts": self.alerts_topic,
        }
        for output, topic in topics.items():
            if topic in inputs:
                raise UsageError(f"--{output}-topic is also a --topic, so the daemon would read what it writes")
        return {output: topic for output, topic in topics.items() if topic}


class Outputs:
    """The ingest thread fills the outbox, other threads send it, and the ingest thread removes what they have sent."""

    def __init__(self, store: Store, sinks: Mapping[Output, Sink]) -> None:
        self._outbox, self._model, self._sinks = Outbox(store), store.path, sinks
        self._reader_class: Any = Settings.stored(store).kind.reader_class
        if sinks:
            with store.transaction():
                self._outbox.create()
        self.sent = Counter(dict.fromkeys(sinks, 0))
        self._sizes = {output: self._outbox.size(output) for output in sinks}
        self._delivered = dict.fromkeys(sinks, 0)
        self.removed = dict.fromkeys(sinks, 0)
        """For each output, the number of the last message whose removal has been committed."""

    @property
    def waiting_bytes(self) -> int:
        return sum(self._sizes.values())

    def delivered(self) -> dict[Output, int]:
        """The number of the last message that its sink has taken, for each output that has some to remove."""
        return {output: last for output, last in self._delivered.items() if last > self.removed[output]}

    def remove(self, delivered: dict[Output, int]) -> None:
        for output, last in delivered.items():
            self._outbox.remove(output, last)
            self._sizes[output] = self._outbox.size(output)

    def enqueue(self, chunk: Chunk, model: KindWriter, records: int) -> None:
        """Queue a chunk's messages, inside the transaction that commits it, after which the model has `records`."""
        if "rejects" in self._sinks:
            self.put("rejects", list(map(_within_limits, _dead_letters(chunk))))
        if "alerts" in self._sinks and isinstance(model, RaisesAlerts):
            self.put("alerts", model.alerts())
        if "facts" in self._sinks:
            # A young model's rules change fast, so a document waits for rules that have seen half the stream so far.
            self.put("facts", self._reader_class.to_outbox(chunk.batch), needs=-(-records // 2))

    def put(self, output: Output, messages: list[OutboxMessage], needs: int = 0) -> None:
        self._outbox.put(output, messages, needs)
        self._sizes[output] += sum(message.size for message in messages)

    @contextmanager
    def sending(self, health: Health) -> Iterator[None]:
        """Each output has a thread, so that one whose sink fails holds up no other."""
        with ExitStack() as threads:
            for output in self._sinks:
                threads.enter_context(repeating(partial(self._send, output), cast(Part, f"{output}-topic"), health))
            yield

    def _send(self, output: Output) -> float:
        """Send one round of messages, and return the seconds to wait."""
        with Store(self._model) as store:
            waiting = Outbox(store).ready(output, self._delivered[output], ROUND_BYTES)
            messages = list(waiting.values())
            if output == "facts" and messages:
                messages = self._reader_class(store).answer(messages, MOST_VALUE_BYTES)
        if waiting:
            self._sinks[output].send(map(_within_limits, messages))
            self.sent[output] += len(messages)
            self._delivered[output] = max(waiting)
        return 0 if waiting else IDLE_SECONDS


def _has_alerts(settings: Settings) -> bool:
    writer = settings.kind.writer_class
    return issubclass(writer, RaisesAlerts) and writer.has_alerts(settings)


def _dead_letters(chunk: Chunk) -> list[OutboxMessage]:
    return [
        OutboxMessage(
            f"{reject.source.rpartition('://')[2]}/{reject.position}".encode(),
            message.value,
            {"reason": reject.reason[:1000], "cause": reject.cause}
            | ({"key": printable(message.key)} if message.key is not None else {}),
        )
        for reject, message in zip(chunk.rejects, chunk.rejected_messages, strict=True)
    ]


def _within_limits(message: OutboxMessage) -> OutboxMessage:
    """A message that Kafka refuses for its size would hold up all those behind it."""
    key, value, headers = message
    if value and len(value) > MOST_VALUE_BYTES:
        headers = {**headers, "truncated": str(len(value))}
        summary = orjson.dumps({"truncated": len(value), "start": printable(value)})  # JSON stays JSON
        value = value[:MOST_VALUE_BYTES] if headers.get("cause") == "not_json" else summary
    return OutboxMessage(key if len(key) <= MOST_KEY_BYTES else sha256(key).hexdigest().encode(), value, headers)
