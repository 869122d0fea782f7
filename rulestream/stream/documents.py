"""The `documents` format: documents, verdicts and retractions, from JSON or from a row for each fact."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from rulestream.errors import UsageError
from rulestream.stream.fact_messages import (
    DOCUMENT,
    FACT_FIELDS,
    MAX_FACTS,
    VERDICT,
    article_facts,
    as_fact,
    check_lengths,
)
from rulestream.stream.facts import Change, Document, Fact, Retraction, Verdict
from rulestream.stream.names import clean
from rulestream.stream.numbers import NumberReader
from rulestream.stream.records import Decoded, Format, Header, Message, Row, decode_each
from rulestream.stream.settings import InputSettings

_ID_FIELDS = ("id", "document", "title")


class DocumentFormat(Format[list[Change]]):
    grouped = True
    replaces = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if settings.item or any(map(str.strip, settings.where or ())):
            raise UsageError("--item and --where do not apply to documents")
        self.reviewed = False
        """Whether every document counts as reviewed."""
        self.needs_ids = True
        self._timed = self.needs_times or bool(settings.time)

    def columns(self) -> list[str]:
        return [*(self.settings.key or ["document"]), *FACT_FIELDS[:3], *filter(None, [self.settings.time])]

    def from_messages(self, messages: Sequence[Message]) -> Decoded[list[Change]]:
        return decode_each(messages, self._from_message)

    def from_value(self, value: object) -> Change:
        """From what a JSON message would parse to."""
        return self._change(DOCUMENT.validate_python(value))

    def _from_message(self, message: Message) -> Change | None:
        key = clean(message.key.decode(errors="backslashreplace")) if message.key else ""
        if message.value is None:
            return Retraction(key) if key else None
        return self._change(DOCUMENT.validate_json(message.value), key, message.timestamp)

    def _change(self, fields: dict[str, Any], key: str = "", timestamp: int | None = None) -> Change:
        if "facts" in fields:
            facts = list(map(as_fact, fields["facts"]))
        elif "vertexSet" in fields:
            facts = article_facts(fields)
        elif "verdict" in fields:
            verdict = VERDICT.validate_python(fields)
            return Verdict(self._id(fields, key), *(verdict[name] for name in (*FACT_FIELDS[:3], "verdict")))
        elif fields.get("retracted") is True:
            return Retraction(self._id(fields, key))
        else:
            raise ValueError("facts is missing")
        time = self.event_time(fields.get(self.settings.time or "time") if self._timed else None, timestamp)
        return Document(self._id(fields, key), facts, self.reviewed or bool(fields.get("reviewed")), time)

    def _id(self, fields: dict[str, Any], key: str) -> str:
        if not (names := self.settings.key) or "verdict" in fields:
            names = [name for name in _ID_FIELDS if name in fields][:1]
        parts = [fields.get(name) for name in names]
        if not all(type(part) in (str, int, type(None)) for part in parts):
            raise ValueError(f"its {' and '.join(names)} should be text or a whole number")
        id = _joined("" if part is None else str(part) for part in parts) or key
        if not id and self.needs_ids:
            raise ValueError(f"its {' or '.join(names) or 'id'} is missing or empty")
        check_lengths(id)
        return id

    def from_rows(self, rows: Sequence[Row], header: Header) -> Decoded[list[Change]]:
        keys = [header[name] for name in self.settings.key or ["document"]]
        places = [_find(header, name) for name in (*FACT_FIELDS, self.settings.time or "time")]
        if (place := places[-1]) is not None and self._timed:
            self.read_time.settle_order(row[place] for row in rows if place < len(row))

        def decode(row: Row) -> Document:
            row = header.fit(row)
            subject, predicate, object, *types, confidence, time = ("" if p is None else row[p].strip() for p in places)
            id = _joined(row[place] for place in keys)
            if "" in (required := [id, subject, predicate, object]):
                raise ValueError(f"its {('document', *FACT_FIELDS)[required.index('')]} is empty")
            check_lengths(*required, *types)
            fact: Fact = subject, predicate, object, types[0] or None, types[1] or None, _confidence(confidence)
            return Document(id, [fact], self.reviewed, self.event_time(time if self._timed else None))

        decoded = decode_each(rows, decode)
        return Decoded(self.join([decoded.batch]), decoded.problems)

    def join(self, batches: Sequence[Sequence[Change]]) -> list[Change]:
        whole: dict[str, Document] = {}
        for part in chain.from_iterable(batches):
            assert isinstance(part, Document)
            if (known := whole.setdefault(part.id, part)) is not part:
                known.facts.extend(part.facts)
                whole[part.id] = known._replace(time=max(known.time, part.time))
                if len(known.facts) > MAX_FACTS:
                    raise UsageError(f"the document {part.id!r} has more than {MAX_FACTS:,} facts, which is the limit")
        return list(whole.values())


def _confidence(cell: str) -> float | None:
    if not cell:
        return None
    # No confidence reaches a thousand, so a comma in one can only be a decimal mark.
    number = NumberReader()(cell.replace(",", "."))
    if number is None or not 0 <= (confidence := number / 100 if cell.endswith("%") else number) <= 1:
        raise ValueError(f"its confidence should be from 0 to 1, not {cell!r}")
    return confidence


def _find(header: Header, name: str) -> int | None:
    places = (header.find(name.replace("_", between)) for between in ("_", " ", "-", ""))
    return next((place for place in places if place is not None), None)


def _joined(parts: Iterable[str]) -> str:
    """A compound key as one id, or nothing if a part is empty."""
    names = [clean(part) for part in parts]
    if len(names) > 1:
        names = [name.replace("%", "%25").replace("/", "%2F") for name in names]
    return "/".join(names) if all(names) else ""
