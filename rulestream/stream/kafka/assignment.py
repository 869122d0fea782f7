"""The partitions that a daemon reads, its place in each, and whether their logs are still the ones that it read.

The model's offsets are the truth, so partitions are assigned and never rebalanced. Reading resumes one message early,
and that message must be the one that was read last.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from time import monotonic, time
from typing import Any

from kafka import TopicPartition
from kafka.errors import RetriableError

from rulestream.errors import RulestreamError
from rulestream.stream.kafka.client import EARLIEST, LATEST, Consumer, Fetched
from rulestream.stream.kafka.positions import Position, fingerprint, name_of

LOCATE_SECONDS = 5


class Assignment:
    def __init__(
        self, consumer: Consumer, stored: Mapping[str, Any], *, from_end: bool, skip_lost: bool, checks_topics: bool
    ) -> None:
        self._consumer, self._stored = consumer, dict(stored)
        self._skip_lost, self._checks_topics = skip_lost, checks_topics
        self._now = round(time() * 1000) if from_end else None
        """While starting under `--from latest`, the time."""
        self._locate_due = 0.0
        self.positions: dict[TopicPartition, Position] = {}
        self.leaders: dict[TopicPartition, int] = {}
        """Each partition's broker, or -1."""
        self.topic_ids: dict[str, str] = {}
        self.stop: str | None = None
        """Why reading cannot go on."""

    def offsets(self) -> dict[TopicPartition, int]:
        return {partition: at.offset for partition, at in self.positions.items() if at.offset is not None}

    def follow(self, topic: str, topic_id: str, leaders: Mapping[TopicPartition, int]) -> None:
        """Add any new partition, and make sure that the topic is still the one that the model has read."""
        if self.topic_ids.get(topic) != topic_id or not leaders.keys() <= self.positions.keys():
            self._add_partitions(topic, topic_id, list(leaders))
        self.topic_ids[topic] = topic_id
        self.leaders = {
            partition: leaders.get(partition, self.leaders.get(partition, -1)) for partition in self.positions
        }

    def locate(self) -> None:
        """Find where to start in each new partition. One whose leader is away waits for a later call."""
        waiting = {partition: at for partition, at in self.positions.items() if at.offset is None}
        now, self._now = self._now, None
        if not waiting or monotonic() < self._locate_due:
            return
        starts = self._ask({partition: EARLIEST if at.since is None else LATEST for partition, at in waiting.items()})
        # What has come since `--from latest` was asked for is due, even if the leader could not be asked then.
        late = {partition: at.since for partition, at in waiting.items() if at.since and at.since != now}
        starts |= self._ask({partition: since for partition, since in late.items() if partition in starts})
        self.positions |= {partition: waiting[partition].moved(offset) for partition, offset in starts.items()}
        self._assign(starts)
        if len(starts) < len(waiting):
            self._locate_due = monotonic() + LOCATE_SECONDS

    def advance(self, fetched: Fetched) -> Iterator[list[Any]]:
        """Move each position past what was read, and give the messages that are new."""
        for partition, due in self.offsets().items():
            position, messages = self.positions[partition], fetched.messages.get(partition, [])
            (offset, epoch), end = self._consumer.place(partition), self._consumer.highwater(partition)
            last = fingerprint(messages[-1]) if messages else position.last
            if messages and messages[0].offset < due:
                again = [message for message in messages if message.offset < due]
                messages = messages[len(again) :]
                if position.last and (other := [found for found in again if fingerprint(found) != position.last]):
                    loss = f"{name_of(partition)} was cut at or before offset {other[0].offset} and has grown again"
                    self._cut(partition, other[0].offset, f"{loss}, so messages that were read are gone")
                    continue
            short = end is None or end < due
            if offset < due:
                if short and end is not None:  # the leader will say whether it is only behind
                    self._consumer.go_to(partition, due, position.epoch)
            elif (offset, epoch, last) != (due, position.epoch, position.last) or position.sought:
                sought = position.sought and short
                self.positions[partition] = replace(position, offset=offset, epoch=epoch, last=last, sought=sought)
            yield messages

    def recover(self, out_of_range: Mapping[TopicPartition, int | None], same_topics: bool) -> None:
        """Find out what became of the logs that do not hold our place."""
        offsets, outside = self.offsets(), []
        for partition, cut_at in out_of_range.items():
            if partition not in offsets:
                continue
            due = offsets[partition]
            if not same_topics:
                self._resume(partition)
            elif cut_at is not None and cut_at < due:
                self._cut(partition, cut_at)
            elif self._consumer.place(partition)[0] < due:  # only the message to be read again has expired
                self._consumer.go_to(partition, due, self.positions[partition].epoch)
            else:
                outside.append(partition)
        if not outside:
            return
        # Before a stop, every cut is noted: a position without an epoch would not show it later.
        ends = self._ask(dict.fromkeys(outside if self._skip_lost else offsets, LATEST))
        firsts = self._ask(dict.fromkeys(outside, EARLIEST))
        for partition, due in self.offsets().items():
            if due > ends.get(partition, due):
                self._cut(partition, ends[partition])
            elif due < firsts.get(partition, due):
                loss = f"{firsts[partition] - due:,} offsets of {name_of(partition)} were deleted before they were read"
                self._lose(partition, firsts[partition], loss)
            elif partition in outside:
                if partition in ends and partition in firsts:  # its epoch is unknown, so the last message must tell
                    self.positions[partition] = replace(self.positions[partition], epoch=None)
                self._resume(partition)

    def resume_unreachable(self, everything: bool) -> None:
        """A broker that is away may come back with another log, so its partitions resume as they do at a start."""
        for partition, leader in self.leaders.items():
            if everything or leader < 0:
                self._resume(partition)

    def _add_partitions(self, topic: str, topic_id: str, ours: list[TopicPartition]) -> None:
        stored = {partition: self._stored.pop(name_of(partition), None) for partition in ours}
        read = {partition: Position(**fields) for partition, fields in stored.items() if fields}
        read |= {partition: position for partition, position in self.positions.items() if partition.topic == topic}
        if foreign := [position for position in read.values() if position.topic_id != topic_id]:
            loss = (
                f"the topic {topic!r} is not the one that this model read: it was deleted and created again, "
                "or this is another cluster"
            )
            if not (self._skip_lost or all(position.sought for position in foreign)):
                raise RulestreamError(f"{loss}; --skip-lost reads it from its start")
            _log_loss(loss)
        kept = {partition: at for partition, at in read.items() if at.topic_id == topic_id or at.sought}
        is_new = self._checks_topics and all(at.nothing_learned or not at.offset for at in kept.values())
        fresh = Position(topic_id=topic_id, since=None if read else self._now)
        held = self.offsets().keys() & kept.keys()
        self.positions = {partition: at for partition, at in self.positions.items() if partition.topic != topic}
        for partition in ours:
            self.positions[partition] = replace(kept.get(partition, fresh), topic_id=topic_id, nothing_learned=is_new)
        self._assign(partition for partition in ours if partition not in held)

    def _assign(self, new: Iterable[TopicPartition]) -> None:
        self._consumer.assign(list(self.offsets()))
        for partition in new:
            position = self.positions[partition]
            self._resume(partition)
            if position.loss and position.cut_at is not None:
                self._lose(partition, position.cut_at, position.loss)

    def _resume(self, partition: TopicPartition) -> None:
        position = self.positions[partition]
        if position.offset is not None:
            again = position.last[0] if position.last else max(0, position.offset - 1)
            self._consumer.go_to(partition, again, position.epoch)

    def _ask(self, times: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """The offsets at these times, from each leader that answers."""
        questions, offsets = defaultdict[int, dict[TopicPartition, int]](dict), dict[TopicPartition, int]()
        for partition, when in times.items():
            questions[self.leaders[partition]][partition] = when
        for leader in questions.keys() - {-1}:
            with suppress(RetriableError):
                offsets |= self._consumer.offsets_at(questions[leader])
        return offsets

    def _cut(self, partition: TopicPartition, offset: int, loss: str | None = None) -> None:
        position, name = self.positions[partition], name_of(partition)
        if position.sought:
            self._lose(
                partition, offset, f"`rulestream seek` put {name} at offset {position.offset}, but it ends at {offset}"
            )
        elif not position.loss:
            loss = loss or f"{self.offsets()[partition] - offset:,} offsets of {name} that were read are gone"
            self.positions[partition] = replace(position, loss=loss, cut_at=offset)
            self._lose(partition, offset, loss)

    def _lose(self, partition: TopicPartition, offset: int, loss: str) -> None:
        if self._skip_lost:
            _log_loss(loss)
            self.positions[partition] = self.positions[partition].moved(offset)
            self._resume(partition)
        elif not self.stop:
            self.stop = f"{loss}; --skip-lost goes on from offset {offset}, and `rulestream seek` from any other"


def _log_loss(loss: str) -> None:
    logging.getLogger("rulestream").warning("skipped lost messages", extra={"reason": loss})
