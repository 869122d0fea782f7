"""Whether the daemon is alive, and what keeps it from its work."""

import logging
from time import monotonic
from typing import Literal

Part = Literal[
    "startup",
    "kafka",
    "partitions",
    "registry",
    "lag",
    "rejects",
    "late",
    "disk",
    "memory",
    "erasure",
    "reader",
    "fitting",
    "stale",
    "rules",
    "backlog",
    "facts-topic",
    "changes-topic",
    "rejects-topic",
    "alerts-topic",
]

STUCK_SECONDS = 600

log = logging.getLogger("rulestream")


class Health:
    """A trouble is logged as it begins and as it ends, however long it lasts."""

    def __init__(self) -> None:
        self.troubles: dict[Part, str] = {"startup": "the model is being opened"}
        self._beat = monotonic()

    def beat(self) -> None:
        self._beat = monotonic()

    @property
    def alive(self) -> bool:
        """Restoring a large model takes as long as it takes, and a restart would only begin it again."""
        return monotonic() - self._beat < STUCK_SECONDS or not self.troubles.keys().isdisjoint({"startup", "disk"})

    def report(self, part: Part, trouble: str | None) -> None:
        before = self.troubles.get(part)
        if trouble and trouble != before:
            log.error("trouble", extra={"part": part, "reason": trouble})
        elif before and not trouble and part != "startup":
            log.info("recovered", extra={"part": part})
        if trouble:
            self.troubles[part] = trouble
        else:
            self.troubles.pop(part, None)
