"""The `triples` format: facts of one shared graph, from JSON or from rows."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from pydantic import ValidationError

from rulestream.errors import UsageError
from rulestream.stream.base import Decoder
from rulestream.stream.changes import ChangeEvent
from rulestream.stream.facts import CONFIRMED, REFUTED, Fact, RowChange, Statement, with_confidence
from rulestream.stream.files.file import File
from rulestream.stream.formats.extractors import holds_facts, is_apoc_node, standard_document, standard_fact
from rulestream.stream.formats.fact_checks import refuse_answer, truth_of
from rulestream.stream.formats.fact_format import FactFormat
from rulestream.stream.formats.fact_layouts import DIRECTION
from rulestream.stream.formats.fact_messages import DOCUMENT, FACT_FIELDS, TRIPLE, as_fact, claim
from rulestream.stream.formats.fact_rows import find_column
from rulestream.stream.formats.headings import PARTS
from rulestream.stream.formats.validation import decode_each
from rulestream.stream.records import Decoded, Message
from rulestream.stream.rows import Header, TextRow
from rulestream.stream.settings import InputSettings
from rulestream.stream.values.names import clean
from rulestream.stream.values.times import NO_TIME


class TripleFormat(FactFormat[list[Statement]]):
    has_keys = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if settings.key or settings.item or any(map(str.strip, settings.where or ())):
            raise UsageError("`key`, `item` and `where` do not apply to triples")

    def inspect_file(self, file: File) -> None:
        super().inspect_file(file)
        if others := self.unread_columns(file, ["retracted", DIRECTION, *(["document"] if file.syntax else [])]):
            self.notes.add(f"Passed over these columns of {file.name}: {', '.join(others):.200}.")

    def columns(self) -> list[str] | None:
        return [*self.layout.own_names(*PARTS), *self.time_columns()] if self.layout.own else None

    def from_messages(self, messages: Sequence[Message], decoder: Decoder) -> Decoded[list[Statement]]:
        def decode(message: Message) -> Any:
            if (data := message.value) is None:
                return self._retractions(message.key or b"", decoder)
            if isinstance(data, RowChange):
                return data
            if is_plain:
                try:
                    fields = decoder.decode(data, TRIPLE)
                except ValidationError:
                    pass
                else:
                    return self._statement(fields, message.timestamp)
            facts = self._facts_in(decoder.parse(data))
            return self._directed([self._statement(fields, message.timestamp) for fields in facts]) or None

        is_plain = not (any(self.names) or self.settings.undirected)
        return _flattened(decode_each(messages, decode), len(messages))

    def _retractions(self, key: bytes, decoder: Decoder) -> list[Statement] | None:
        """A null value retracts the fact that its key names."""
        try:
            facts = self._facts_in(decoder.parse(key))
        except ValueError:
            return None
        return self._directed([(as_fact(fields), NO_TIME, True) for fields in facts]) or None

    def changed(self, event: ChangeEvent, message: Message, decoder: Decoder) -> list[Message] | None:
        if not self.is_learned:
            return super().changed(event, message, decoder)
        if not (event.operation == "insert" or message.key or event.has_old_values):
            return None
        before = self.from_messages([Message(row | {"retracted": True}) for row in event.before], decoder).batch
        rows = [Message(row, None, event.time) for row in event.after if not self._has_blank(row)]
        if (after := self.from_messages(rows, decoder)).problems:
            raise ValueError(next(iter(after.problems.values())))
        return _row_change(message, decoder, before, after.batch)

    def tombstone(self, message: Message, decoder: Decoder) -> list[Message]:
        return _row_change(message, decoder, self.from_messages([message], decoder).batch, []) if message.key else []

    def _has_blank(self, row: dict[str, Any]) -> bool:
        """A row with a null, such as an employee with no manager, states no fact."""
        fields = standard_fact(row, self.names)
        return any(fields[part] in (None, "") for part in PARTS if part in fields)

    def _facts_in(self, value: Any) -> list[Any]:
        """The fields of one fact under other names, or of each fact in an extractor's document."""
        if is_apoc_node(value):
            return []
        if not (isinstance(value, dict) and holds_facts(value, self.names)):
            return [TRIPLE.validate_python(standard_fact(value, self.names))]
        time = {self.time_field: value[self.time_field]} if self.time_field in value else {}
        facts = DOCUMENT.validate_python(standard_document(value, self.names))["facts"]
        if value.get("directed") is False and self.is_learned and not self.settings.undirected:  # as NetworkX says it
            facts += [fields | dict(zip(FACT_FIELDS, _mirrored(as_fact(fields)), strict=True)) for fields in facts]
        return [time | fields for fields in facts]

    def _directed(self, statements: Sequence[Statement | None], is_undirected: bool = False) -> list[Statement]:
        """The statements and, if they have no direction, each again the other way."""
        stated = list(filter(None, statements))
        if self.is_learned and (is_undirected or self.settings.undirected):
            stated += [(_mirrored(fact), time, retracts) for fact, time, retracts in stated if fact[0] != fact[2]]
        return stated

    def from_value(self, value: object) -> list[Statement]:
        try:
            facts = [TRIPLE.validate_python(value if isinstance(value, dict) else standard_fact(value, self.names))]
        except ValidationError:
            facts = self._facts_in(value)
        return list(filter(None, map(self._statement, facts)))

    def _statement(self, fields: dict[str, Any], timestamp: int | None = None) -> Statement | None:
        if "verdict" in fields and self.reads_verdicts:
            return _judged(as_fact(fields), truth_of(fields["verdict"], "verdict"))
        if fields.get("retracted"):
            return _named(as_fact(fields)), NO_TIME, True
        if self.is_learned:
            refuse_answer(fields)
        time = self.event_time(fields.get(self.time_field) if self.time_field else None, timestamp)
        return _named(claim(fields, self.notes, (self.time_field or "time", "retracted"))), time, False

    def from_rows(self, rows: Sequence[TextRow], header: Header) -> Decoded[list[Statement]]:
        is_headed, header, columns = bool(self.layout.own), self.layout.header, self.fact_columns()
        least = header["object"] + 1
        timed = find_column(header, self.time_field) if self.time_field else None
        retracted = find_column(header, "retracted")
        if timed is not None:
            self.read_time.detect_order(row[timed] for row in rows if timed < len(row))

        def decode(row: TextRow) -> Statement | None:
            if not is_headed and (len(row) < least or any(map(str.strip, row[len(header.names) :]))):
                raise ValueError(f"its cells number {len(row)}; without a header there are three, and any confidence")
            row = header.fit(row)
            fact = _named(columns.fact(row))
            if columns.has_verdicts and self.reads_verdicts:
                return _judged(fact, columns.verdict(row))
            if retracted is not None and truth_of(row[retracted], "retracted"):
                return fact, NO_TIME, True
            return fact, self.event_time(None if timed is None else row[timed]), False

        def decode_edge(row: TextRow) -> list[Statement] | None:
            is_undirected = direction is not None and header.fit(row)[direction].strip().lower() == "undirected"
            return self._directed([decode(row)], is_undirected) or None

        if (direction := header.find(DIRECTION)) is None and not self.settings.undirected:
            return decode_each(rows, decode)
        return _flattened(decode_each(rows, decode_edge), len(rows))

    def ends_with_name(self, header: Header) -> bool:
        return len(header.names) - 1 in map(header.find, self.layout.own_names(*PARTS))


def _flattened(decoded: Decoded[list[Any]], count: int) -> Decoded[list[Statement]]:
    """The statements of so many messages or rows, some of which have made a list of them."""
    if list not in map(type, decoded.batch):
        return decoded
    lists = [made if type(made) is list else [made] for made in decoded.batch]
    starts = [place for place, some in zip(decoded.per_record(range(count)), lists, strict=True) for _ in some]
    return Decoded(list(chain.from_iterable(lists)), decoded.problems, decoded.skipped, starts)


def _mirrored(fact: Fact) -> Fact:
    return fact[2], fact[1], fact[0], fact[4], fact[3], fact[5]


def _row_change(message: Message, decoder: Decoder, before: list[Statement], after: list[Statement]) -> list[Message]:
    row = f"{message.topic}/{decoder.key_text(message.key)}" if message.key else None
    change: Any = RowChange(row, [fact for fact, _, _ in before], [stated for stated in after if not stated[2]])
    return [Message(change)]


def _judged(fact: Fact, truth: bool | None) -> Statement | None:
    """A verdict has no time of its own."""
    return None if truth is None else (with_confidence(_named(fact), CONFIRMED if truth else REFUTED), NO_TIME, False)


def _named(fact: Fact) -> Fact:
    if not (clean(fact[0]) and clean(fact[1]) and clean(fact[2])):
        raise ValueError("one of its names is blank")
    return fact
