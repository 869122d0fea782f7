"""The `triples` format: facts of one shared graph, from JSON, from delimited rows or from N-Triples."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder, Format
from rulestream.stream.facts import CONFIRMED, REFUTED, Fact, Statement, with_confidence
from rulestream.stream.files.file import File
from rulestream.stream.formats import ntriples
from rulestream.stream.formats.columns import OBJECT
from rulestream.stream.formats.fact_checks import refuse_answer, truth_of
from rulestream.stream.formats.fact_messages import TRIPLE, as_fact, check_lengths, claim
from rulestream.stream.formats.fact_rows import FactColumns, find_column, other_columns, refuse_answers, verdict_header
from rulestream.stream.formats.headings import PARTS, FactNames, Heading, find_heading, standard_fields
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME

_IMPLIED_HEADER = Header(["subject", "predicate", "object", "confidence"])


def unread_columns(heading: Heading, settings: InputSettings) -> list[str]:
    return other_columns(heading.standard, [settings.time or "time", "retracted"])


class TripleFormat(Format[list[Statement]]):
    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if settings.key or settings.item or any(map(str.strip, settings.where or ())):
            raise UsageError("`key`, `item` and `where` do not apply to triples")
        self._time_field = settings.time or ("time" if self.needs_times else "")
        self._names, self._columns = FactNames.of(settings), list[str]()
        self._heading: Heading | None = None
        self._is_ntriples = False

    def inspect_file(self, file: File) -> None:
        """A header is optional, and N-Triples has no cells, so each file must be seen before it is read."""
        rows = [] if file.is_json else file.sample_rows()
        self._is_ntriples = ntriples.is_in(file.sample)
        self.is_repeatable = verdict_header(file) is not None
        self._heading = heading = None if self._is_ntriples else find_heading(rows, self._names)
        if self._is_ntriples:
            file.delimiter, self._columns = "\t", []
        elif heading:
            self._columns = heading.columns + ([] if heading.has_predicate or self._names.constant else ["predicate"])
            if others := unread_columns(heading, self.settings):
                if self.is_learned:
                    refuse_answers(file, heading, others)
                self.notes.add(f"Passed over these columns of {file.name}: {', '.join(others):.200}.")
        else:  # a header that lacks one column must be refused for that, and not learned as a fact
            lacks_one = list(map(Header(rows[0] if rows else []).find, PARTS)).count(None) == 1
            self._columns = list(self._names.columns.values()) or (list(PARTS) if lacks_one else [])

    def columns(self) -> list[str] | None:
        times = filter(None, [] if self.is_repeatable else [self.settings.time])
        return [*self._columns, *times] if self._columns else None

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[list[Statement]]:
        def fields_of(data: bytes) -> Any:
            if not is_renamed:
                with suppress(ValidationError):
                    return decoder.decode(data, TRIPLE)
            return TRIPLE.validate_python(standard_fields(decoder.decode(data, OBJECT), self._names))

        def decode(message: Message) -> Statement | None:
            if message.value is not None:
                return self._statement(fields_of(message.value), message.timestamp)
            try:  # a null value retracts the fact that its key names
                return as_fact(fields_of(message.key or b"")), NO_TIME, True
            except ValueError:
                return None

        is_renamed = any(self._names)
        return decode_each(messages, decode)

    def from_value(self, value: object) -> Statement | None:
        return self._statement(TRIPLE.validate_python(self.as_message(value)))

    def as_message(self, value: Any) -> Any:
        """A tuple has a subject, a predicate, an object and any confidence."""
        is_tuple = isinstance(value, list | tuple) and len(value) in (3, 4)
        return dict(zip(_IMPLIED_HEADER.names, value, strict=False)) if is_tuple else value

    def _statement(self, fields: dict[str, Any], timestamp: int | None = None) -> Statement | None:
        if "verdict" in fields and self.reads_verdicts:
            return _judged(as_fact(fields), truth_of(fields["verdict"], "verdict"))
        if fields.get("retracted"):
            return _named(as_fact(fields)), NO_TIME, True
        if self.is_learned:
            refuse_answer(fields)
        time = self.event_time(fields.get(self._time_field) if self._time_field else None, timestamp)
        return _named(claim(fields, self.notes, (self._time_field or "time", "retracted"))), time, False

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[list[Statement]]:
        if self._is_ntriples:
            decoded = decode_each(map("\t".join, rows), self._from_line)
            starts = decoded.per_record(range(len(rows)))
            return Decoded(decoded.batch, decoded.problems, starts=starts)  # comments are no records
        is_headed, header = bool(self._heading), self._heading.standard if self._heading else _IMPLIED_HEADER
        columns = FactColumns(header, self.notes, self._names.constant)
        timed = find_column(header, self._time_field) if self._time_field else None
        retracted = find_column(header, "retracted")
        if timed is not None:
            self.read_time.detect_order(row[timed] for row in rows if timed < len(row))

        def decode(row: TextRow) -> Statement | None:
            if not is_headed and (len(row) < 3 or any(map(str.strip, row[4:]))):
                raise ValueError(f"its cells number {len(row)}; without a header there are three, and any confidence")
            row = header.fit(row)
            fact = _named(columns.fact(row))
            if columns.has_verdicts and self.reads_verdicts:
                return _judged(fact, columns.verdict(row))
            if retracted is not None and truth_of(row[retracted], "retracted"):
                return fact, NO_TIME, True
            return fact, self.event_time(None if timed is None else row[timed]), False

        return decode_each(rows, decode)

    def ends_with_name(self, header: Header) -> bool:
        return len(header.names) - 1 in map(header.find, self._columns)

    def _from_line(self, line: str) -> Statement | None:
        if not (names := ntriples.read(line)):
            return None
        check_lengths(*names)
        subject, predicate, object = names
        return _named((subject, predicate, object, None, None, None)), self.event_time(None), False


def _judged(fact: Fact, truth: bool | None) -> Statement | None:
    """A verdict has no time of its own."""
    return None if truth is None else (with_confidence(_named(fact), CONFIRMED if truth else REFUTED), NO_TIME, False)


def _named(fact: Fact) -> Fact:
    if not (clean(fact[0]) and clean(fact[1]) and clean(fact[2])):
        raise ValueError("one of its names is blank")
    return fact
