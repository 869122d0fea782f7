"""Which of a topic's partitions a daemon reads."""

import re
from typing import NamedTuple, Self

from rulestream.errors import UsageError


class Shard(NamedTuple):
    """Shard 2/3 reads the second of every three partitions."""

    number: int = 1
    shards: int = 1

    @classmethod
    def parse(cls, text: str | None) -> Self:
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", "1/1" if text is None else text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise UsageError(f"--shard takes a number from 1 and the number of shards, as in 2/3; not {text!r}")
        return cls(int(found[1]), int(found[2]))

    def partitions(self, count: int) -> range:
        """The shard's own among so many. Adding partitions moves none from one shard to another."""
        return range(self.number - 1, count, self.shards)

    def __str__(self) -> str:
        return f"{self.number}/{self.shards}"
