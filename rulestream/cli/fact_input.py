"""Documents from files, for the commands that read them without learning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulestream.cli.options import Dialect
from rulestream.cli.output import plural, say
from rulestream.model.fact_queries import named
from rulestream.model.settings import Settings
from rulestream.stream.documents import DocumentFormat
from rulestream.stream.facts import Change, Document
from rulestream.stream.file_source import FileSource
from rulestream.stream.files import File


class DocumentFiles:
    """A document without an id gets its place, from 0."""

    def __init__(self, paths: Sequence[str], settings: Settings, dialect: Dialect) -> None:
        self._paths, self._dialect, self.rejected = paths, dialect, 0
        self._format = DocumentFormat(replace(settings, window=None, time=None))
        self._format.needs_ids = False

    def __iter__(self) -> Iterator[Document]:
        return named(self._changes())

    def _changes(self) -> Iterator[Change]:
        for path in self._paths:
            for chunk in FileSource(File(path, self._dialect.encoding, self._dialect.delimiter), self._format):
                self.rejected += len(chunk.rejects)
                for source, line, reason, _ in chunk.rejects[:1]:
                    say(f"Left out {plural(len(chunk.rejects), 'record')} of {source}, as at line {line}: {reason}")
                yield from chunk.batch
