"""Documents from files, for the commands that read them without learning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rulestream.cli.options import Dialect
from rulestream.cli.output import say_left_out
from rulestream.models.facts.reader import named
from rulestream.models.settings import Settings
from rulestream.stream.facts import Change, Document
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import candidates
from rulestream.stream.formats.documents import DocumentFormat
from rulestream.stream.formats.triples import TripleFormat


class DocumentFiles:
    """A document without an id gets its place, from 0. For a graph, files of triples serve too."""

    def __init__(self, paths: Sequence[str], settings: Settings, dialect: Dialect) -> None:
        self._paths, self._dialect, self.rejected = paths, dialect, 0
        self._settings = replace(settings, window=None, time=None)

    def __iter__(self) -> Iterator[Document]:
        return named(self._changes())

    def _changes(self) -> Iterator[Change]:
        for path in self._paths:
            file = File(path, self._dialect.encoding, self._dialect.delimiter)
            format = self._format(file)
            for chunk in FileSource(file, format):
                self.rejected += len(chunk.rejects)
                say_left_out(chunk.rejects)
                if isinstance(format, TripleFormat):
                    yield Document("", [fact for fact, _, retracted in chunk.batch if not retracted])
                else:
                    yield from chunk.batch

    def _format(self, file: File) -> DocumentFormat | TripleFormat:
        if self._settings.format == "triples" and candidates(file, self._settings) != ["documents"]:
            return TripleFormat(self._settings)
        documents = DocumentFormat(self._settings)
        documents.needs_ids = False
        return documents
