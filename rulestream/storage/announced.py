"""What a model has told its changes topic. Where the model no longer knows, the topic is read back."""

from typing import NamedTuple

from rulestream.storage.checksums import pack_json
from rulestream.storage.store import Store


class Announced(NamedTuple):
    strengths: dict[str, float]
    """What was last sent of each rule that has not faded, by the rule's key."""
    topic: str | None
    """The topic that has heard just that from this model, if any is known to have."""
    sender: str
    """The name under which the model's messages are sent. A model keeps its first."""

    @classmethod
    def stored(cls, store: Store, topic: str, sender: str) -> "Announced":
        """`topic` and `sender` stand in for what format 1 does not store."""
        strengths = store.get("announced")
        heard_by = None if strengths is None else store.get("announced_to", topic)
        return cls(strengths or {}, heard_by, store.get("announced_as", sender))

    def save(self, store: Store) -> None:
        for name, value in zip(("announced", "announced_to", "announced_as"), self, strict=True):
            store.set(name, value)


def forget(store: Store) -> None:
    store.sql.execute("DELETE FROM state WHERE name = 'announced'")


def mark_outdated(store: Store) -> None:
    """The topic may have heard more than this model knows. The file keeps its format, so an upgrade can be undone."""
    nothing = pack_json(None, "announced_to") if store.version > 1 else "null"
    store.sql.execute("REPLACE INTO state VALUES ('announced_to', ?)", [nothing])
