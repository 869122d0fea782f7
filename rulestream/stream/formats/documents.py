"""The `documents` format: documents, verdicts and retractions, from JSON or from a row for each fact."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic import ValidationError

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder, GroupedFormat
from rulestream.stream.changes import ChangeEvent
from rulestream.stream.facts import Change, Document, Retraction, Verdict
from rulestream.stream.files.file import File
from rulestream.stream.formats.extractors import content_id, standard_document, standard_fact
from rulestream.stream.formats.fact_checks import note_unread, refuse_answer, truth_of
from rulestream.stream.formats.fact_format import FactFormat
from rulestream.stream.formats.fact_messages import (
    DOCUMENT,
    MAX_FACTS,
    VERDICT,
    article_facts,
    check_lengths,
    claims,
)
from rulestream.stream.formats.fact_rows import find_column
from rulestream.stream.formats.headings import PARTS
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message, MissingField
from rulestream.stream.rows import Header, TextRow, unprotected
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean, compound_name

_ID_FIELDS = ("id", "document", "title")
_CONTENT_ID = "\0id"
"""No record has a field of this name."""


class DocumentFormat(FactFormat[list[Change]], GroupedFormat[list[Change]]):
    replaces = has_keys = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if settings.item or any(map(str.strip, settings.where or ())):
            raise UsageError("`item` and `where` do not apply to documents")
        self.reviewed = False
        """Whether every document counts as reviewed."""
        self._keys = settings.key or ["document"]

    @property
    def takes_lists(self) -> bool:
        return True

    def take_as_reviewed(self) -> None:
        self.reviewed = True

    def inspect_file(self, file: File) -> None:
        """Verdicts name their documents as `review` does, whatever the key."""
        super().inspect_file(file)
        own = self.layout.own_names("document")
        self._keys = (own if self.is_repeatable else []) or self.settings.key or own or ["document"]
        note_unread(self.unread_columns(file, ["document"] if self._keys == own else self._keys), self.notes)

    def columns(self) -> list[str]:
        """A data frame, which is no file, has its columns checked with each record."""
        parts = self.layout.own_names(*PARTS) or PARTS
        return [*self._keys, *parts, *self.time_columns()] if self.file else []

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[list[Change]]:
        def decode(message: Message) -> Change | None:
            key = clean(decoder.key_text(message.key)) if message.key else ""
            if message.value is None:
                return Retraction(key) if key else None
            return self._change(fields_of(message.value), key, message.timestamp)

        def fields_of(data: bytes) -> Any:
            try:
                if not any(self.names) and "facts" in (fields := decoder.decode(data, DOCUMENT)):
                    return fields
            except ValidationError:
                pass
            return self._standard(decoder.parse(data))

        return decode_each(messages, decode)

    def changed(self, event: ChangeEvent, message: Message, decoder: Decoder) -> list[Message] | None:
        def id_of(row: dict[str, Any]) -> str:
            """The key is the row's. Where a column holds the id, the key could be that of another document."""
            has_column = self.settings.key or not row.keys().isdisjoint(_ID_FIELDS)
            return self._id(row, "" if has_column else clean(decoder.key_text(message.key or b"")))

        gone = set[str]()
        if event.operation == "delete":
            gone = set(map(id_of, event.before or [{}]))
        else:
            with suppress(ValueError):  # the old values may be withheld
                gone = set(map(id_of, event.before)) - set(map(id_of, event.after))
        retractions = [Message(None, id.encode()) for id in gone]
        return retractions + [Message(row, message.key, event.time) for row in event.after]

    def as_messages(self, records: Sequence[Any]) -> Iterable[Any]:
        """Records that are each a fact with its document, as in a delimited file, are joined."""
        keys, first = self.settings.key or ["document"], records[0] if records else None
        if not isinstance(first, Mapping) or not first.keys() >= set(keys) or first.keys() & {"facts", "verdict"}:
            return records
        is_fact = standard_fact(first, self.names).keys() >= set(PARTS)
        if not (is_fact and all(isinstance(record, Mapping) for record in records)):
            return records
        documents: dict[Any, dict[str, Any]] = {}
        for record in records:
            own = {name: record.get(name) for name in (*keys, self.time_field) if name}
            document = documents.setdefault(tuple(str(own[key]) for key in keys), {"facts": []})
            document["facts"].append({name: value for name, value in record.items() if name not in own})
            document |= own
        return documents.values()

    def from_value(self, value: object) -> Change | None:
        """The change for a value such as a JSON message parses to."""
        try:
            fields = DOCUMENT.validate_python(value)
        except ValidationError:
            fields = None
        return self._change(fields if fields and "facts" in fields else self._standard(value))

    def _standard(self, value: Any) -> Any:
        """The fields of a document that may be an extractor's, which needs no id of its own."""
        if isinstance(value, dict) and (standard := standard_document(value, self.names)) is not value:
            value = standard if "facts" in value else standard | {_CONTENT_ID: content_id(value)}
        return DOCUMENT.validate_python(value)

    def _change(self, fields: dict[str, Any], key: str = "", timestamp: int | None = None) -> Change | None:
        if "facts" in fields:
            if self.is_learned and fields["facts"]:
                refuse_answer(fields["facts"][0])
            facts = claims(fields["facts"], self.notes)
        elif "vertexSet" in fields:
            facts = article_facts(fields)
        elif "verdict" in fields:
            names = VERDICT.validate_python(fields)
            if (truth := truth_of(fields["verdict"], "verdict") if self.reads_verdicts else True) is None:
                return None
            return Verdict(self._id(fields, key), names["subject"], names["predicate"], names["object"], truth)
        elif fields.get("retracted") is True:
            return Retraction(self._id(fields, key))
        else:
            raise ValueError(MissingField("facts is missing"))
        time = self.event_time(fields.get(self.time_field) if self.time_field else None, timestamp)
        return Document(self._id(fields, key), facts, self.reviewed or bool(fields.get("reviewed")), time)

    def _id(self, fields: dict[str, Any], key: str) -> str:
        if not (names := self.settings.key) or "verdict" in fields:
            names = [name for name in _ID_FIELDS if name in fields][:1]
        parts = [fields.get(name) for name in names]
        if not all(type(part) in (str, int, type(None)) for part in parts):
            raise ValueError(f"its {' and '.join(names)} should be text or a whole number")
        id = compound_name("" if part is None else str(part) for part in parts) or key
        id = id or ("" if self.settings.key else fields.get(_CONTENT_ID, ""))
        if not id and self.needs_ids:
            raise ValueError(MissingField(f"its {' or '.join(names) or 'id'} is missing or empty"))
        check_lengths(id)
        return id

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[list[Change]]:
        keys = [header[name] for name in self._keys]
        header = self.layout.header
        columns, timed = (
            self.fact_columns(),
            find_column(header, self.time_field) if self.time_field else None,
        )
        if timed is not None:
            self.read_time.detect_order(row[timed] for row in rows if timed < len(row))

        def decode(row: TextRow) -> Change | None:
            row = header.fit(row)
            if not (id := compound_name(row[place] for place in keys)):
                raise ValueError("its document is empty")
            check_lengths(id)
            if columns.has_verdicts:
                truth = columns.verdict(row) if self.reads_verdicts else True
                return None if truth is None else Verdict(unprotected(id), *columns.fact(row)[:3], truth)
            fact, time = columns.fact(row), self.event_time(None if timed is None else row[timed].strip())
            return Document(id, [fact], self.reviewed, time)

        decoded = decode_each(rows, decode)
        places = decoded.per_record(range(len(rows)))
        starts = [places[index] for index in self.starts([decoded.batch])]
        return Decoded(self.join([decoded.batch]), decoded.problems, decoded.skipped, starts)

    def ends_with_name(self, header: Header) -> bool:
        return len(header.names) - 1 in map(header.find, self._keys)

    def starts(self, batches: Sequence[Sequence[Change]]) -> list[int]:
        first: dict[object, int] = {}
        for index, part in enumerate(chain.from_iterable(batches)):
            first.setdefault(part.id if isinstance(part, Document) else index, index)
        return list(first.values())

    def join(self, batches: Sequence[Sequence[Change]]) -> list[Change]:
        """The rows of one file are all facts, or all verdicts."""
        whole: dict[str, Document] = {}
        for part in chain.from_iterable(batches):
            if not isinstance(part, Document):
                return list(chain.from_iterable(batches))
            if (known := whole.setdefault(part.id, part)) is not part:
                known.facts.extend(part.facts)
                whole[part.id] = known._replace(time=max(known.time, part.time))
        return list(whole.values())

    def completed(
        self, batch: list[Change], earlier: Sequence[list[Change]], withdrawn: Sequence[list[Change]]
    ) -> list[Change]:
        ids = dict.fromkeys(part.id for part in chain(batch, *withdrawn))
        whole = self.join([[part for part in chain.from_iterable(earlier) if part.id in ids], batch])
        return list(({id: Retraction(id) for id in ids} | {document.id: document for document in whole}).values())

    def oversized(self, batch: list[Change]) -> dict[int, str]:
        return {
            index: f"it has {len(document.facts):,} facts, and a document may have {MAX_FACTS:,}"
            for index, document in enumerate(batch)
            if isinstance(document, Document) and len(document.facts) > MAX_FACTS
        }
