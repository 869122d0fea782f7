"""Formats in which several rows of a delimited file make one record."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from rulestream.stream.base import Format
from rulestream.stream.records import Batch


class GroupedFormat(Format[Batch]):
    """The rows of one record may lie anywhere in the file, so the file is committed whole."""

    replaces: ClassVar[bool] = False
    """Whether a record replaces an earlier one of its name, so that one that gains a row must be read whole."""

    @abstractmethod
    def join(self, batches: Sequence[Batch]) -> Batch:
        """One batch from the consecutive parts of a file."""

    def starts(self, batches: Sequence[Batch]) -> Sequence[int] | None:
        """Where `join` makes one record of several, the index of each one's first part."""
        return None

    def completed(self, batch: Batch, earlier: Sequence[Batch], withdrawn: Sequence[Batch]) -> Batch:
        """If the format `replaces`: the batch's records with their earlier rows, then those that only lost rows."""
        return batch

    def oversized(self, batch: Batch) -> dict[int, str]:
        """The reason for each joined record that is too large, by its index."""
        return {}
