from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from rulestream.cli.configuration import NO_SETTINGS, ConfigFile, Discard, GivenSettings, Scheduler, attachments
from rulestream.cli.learned import Seen, say_learned
from rulestream.cli.options import UTF8, Dialect, Files, ModelPath
from rulestream.cli.output import plural, progress
from rulestream.errors import UsageError
from rulestream.models import open_ends
from rulestream.models.cluster import Cluster, cluster
from rulestream.models.settings import Settings
from rulestream.models.writer import Writer
from rulestream.stream.chunks import Chunk
from rulestream.stream.files.cursor import FilePosition
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import FORMATS, detect
from rulestream.stream.formats.documents import DocumentFormat


def learn(
    model: ModelPath,
    /,
    *files: Files,
    settings: GivenSettings = NO_SETTINGS,
    dialect: Dialect = UTF8,
    reviewed: Annotated[bool, Parameter(help="The documents are complete, checked versions of earlier ones.")] = False,
    again: Annotated[bool, Parameter(help="Learn the files from their first line, even if learned before.")] = False,
    scheduler: Scheduler = None,
    discard: Discard = False,
    config: ConfigFile = None,
) -> int:
    with Writer(model) as writer, cluster(scheduler) if scheduler else nullcontext() as workers:
        if not files and writer.store.is_new:
            raise UsageError("name a file to learn from, or - for standard input")
        reader = Reader(writer.settings.updated(settings, discard), dialect, reviewed, again)

        # Every file is checked before anything changes. Only pipes stay open meanwhile, as they cannot be read twice.
        identities, held = dict[str, str](), dict[str, FileSource]()
        for path in dict.fromkeys(files):
            file = reader.open(path)
            if not settings.format:
                found = replace(settings, format=detect(file, settings, reader.settings.format))
                reader = replace(reader, settings=writer.settings.updated(found, discard))
            identities[path] = file.identity or ""
            source = reader.source(file, writer.dialect, writer.positions.get(identities[path]))
            if workers and not file.identity:
                raise UsageError(f"the workers of --scheduler cannot read {file.name}; save it as a file")
            if len(files) == 1 or not file.identity:
                held[path] = source

        writer.start(reader.settings, attachments(settings, dialect.encoding))
        before, seen = writer.totals.copy(), Seen()
        if workers:
            _ingest_through(workers, writer, reader, identities, seen)
        for path, identity in () if workers else identities.items():
            position = writer.positions.get(identity)
            _ingest(writer, reader, held.get(path) or reader.source(reader.open(path), writer.dialect, position), seen)
        with progress("Updating the rules"):
            status = writer.publish()
        say_learned(writer, writer.totals - before, status, seen)
        return 3 if seen.rejected else 0


@dataclass(frozen=True)
class Reader:
    """How files are read, in this process or in a worker's."""

    settings: Settings
    dialect: Dialect
    reviewed: bool
    again: bool

    def open(self, path: str) -> File:
        return File(path, self.dialect.encoding, self.dialect.delimiter)

    def source(self, file: File, dialect: Mapping[str, Any], position: FilePosition | None) -> FileSource:
        assert self.settings.format
        format = FORMATS[self.settings.format](self.settings)
        if isinstance(format, DocumentFormat):
            format.reviewed = self.reviewed
        elif self.reviewed:
            raise UsageError("--reviewed applies to documents")
        format.restore_dialect(dialect)
        # Lines that were learned as extracted are new as reviews, and may have been edited in the review.
        redo_from = position.get("reviewed", 0) if position and self.reviewed else None
        return FileSource(file, format, None if self.again or redo_from == 0 else position, redo_from)

    def chunks(self, source: FileSource) -> Iterator[Chunk]:
        """A position also tells how many of the file's lines have been learned as reviews."""
        reviewed = (source.position or {}).get("reviewed")
        for chunk in source:
            for position in chunk.positions.values() if self.reviewed or reviewed else ():
                position["reviewed"] = position["lines"] if self.reviewed else reviewed
            yield chunk

    def whole(
        self, path: str, dialect: Mapping[str, Any], position: FilePosition | None
    ) -> tuple[list[Chunk], str, set[str]]:
        source = self.source(self.open(path), dialect, position)
        return list(self.chunks(source)), _account(source), source.format.notes


def _ingest(writer: Writer, reader: Reader, source: FileSource, seen: Seen) -> None:
    name = source.file.name
    with progress(f"Learning {name}") as update:
        source.on_progress = lambda: update(f"Learning {name}: {plural(source.lines_read, 'line')} so far")
        _commit(writer, reader.chunks(source), seen)
    seen.account(_account(source), source.format.notes)


def _ingest_through(workers: Cluster, writer: Writer, reader: Reader, identities: dict[str, str], seen: Seen) -> None:
    """A file can show how later ones are to be read. What was read ahead without knowing that is read again."""
    left = deque({identity: str(Path(path).absolute()) for path, identity in identities.items()}.items())
    while left:
        dialect, paths = writer.dialect, [path for _, path in left]
        positions = [writer.positions.get(identity) for identity, _ in left]
        for chunks, account, notes in workers.stream(reader.whole, paths, repeat(dialect, len(paths)), positions):
            _commit(writer, chunks, seen)
            seen.account(account, notes)
            left.popleft()
            if writer.dialect != dialect:
                break


def _commit(writer: Writer, chunks: Iterable[Chunk], seen: Seen) -> None:
    for chunk in chunks:
        seen.add(open_ends.commit(writer, chunk))


def _account(source: FileSource) -> str:
    name = source.file.name
    passed = f"Passing over {plural(source.lines_before, 'line')} of {name}, learned before."
    read = f"Read {plural(source.lines_read, 'line')} of {name} as {source.description}."
    again = f"The end of {name} was half written when it was learned, and is replaced."
    said = {passed: source.lines_before, again: source.replaces_tail, read: source.lines_read}
    return "\n".join(sentence for sentence, applies in said.items() if applies)
