"""Learning from files, or from records in memory. Everything is checked before anything changes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from rulestream.errors import UsageError
from rulestream.models import tails
from rulestream.models.executors import Cluster, executor_at
from rulestream.models.inputs import Files, Input, Shapes
from rulestream.models.results import plural
from rulestream.models.settings import Settings
from rulestream.models.summary import InputNotes, Summary, describe_window, has_rules
from rulestream.models.writer import Writer
from rulestream.stream.base import Format
from rulestream.stream.chunks import Chunk
from rulestream.stream.files.cursor import FilePosition
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import detect, implied

MOST_FILES_NAMED = 4


@dataclass(frozen=True)
class ReadingOptions:
    """How the input is read, in this process or in a worker's."""

    settings: Settings
    files: Files
    reviewed: bool
    again: bool

    def format(self, dialect: Mapping[str, Any]) -> Format[Any]:
        format = self.settings.new_format()
        if self.reviewed:
            format.take_as_reviewed()
        format.restore_dialect(dialect)
        return format

    def source(self, file: File, dialect: Mapping[str, Any], position: FilePosition | None) -> FileSource:
        # Lines that were learned as extracted are new as reviews, and may have been edited in the review.
        redo_from = position.get("reviewed", 0) if position and self.reviewed else None
        return FileSource(file, self.format(dialect), None if self.again or redo_from == 0 else position, redo_from)

    def chunks(self, source: FileSource) -> Iterator[Chunk]:
        """A position also tells how many of the file's lines have been learned as reviews."""
        reviewed = (source.position or {}).get("reviewed")
        for chunk in source:
            if self.reviewed or reviewed:
                for position in chunk.positions.values():
                    position["reviewed"] = position["lines"] if self.reviewed else reviewed
            yield chunk

    def read_whole(
        self, path: str, dialect: Mapping[str, Any], position: FilePosition | None
    ) -> tuple[list[Chunk], list[str], set[str]]:
        source = self.source(self.files.open(path), dialect, position)
        return list(self.chunks(source)), _lines_read(source), source.format.notes


class Learning:
    """One run of `learn`."""

    def __init__(self, writer: Writer, given: Settings, discard: bool, on_progress: Callable[[str], None]) -> None:
        self._writer, self._given, self._discard, self._on_progress = writer, given, discard, on_progress
        self._notes, self._input_notes = list[list[str]](), InputNotes()

    def run(self, inputs: Sequence[Input], reviewed: bool, again: bool, scheduler: str | None) -> Summary:
        writer, named = self._writer, [some for some in inputs if isinstance(some, Files)]
        files = replace(named[0], paths=[path for some in named for path in some.paths]) if named else Files([])
        in_memory = [some for some in inputs if not isinstance(some, Files)]
        if not (files.paths or in_memory) and writer.store.is_new:
            raise UsageError("name a file to learn from, or - for standard input")
        self._options = ReadingOptions(writer.settings.updated(self._given, self._discard), files, reviewed, again)
        before = writer.totals.copy()
        if before["records"] and self._options.settings.get("where") != writer.settings.get("where"):
            self._input_notes.notes.add(
                "The new `where` applies only to records that are learned from now on. Those in the model stay as they "
                "are; to choose among them too, learn their files into a new model."
            )
        with executor_at(scheduler) as executor:
            identities, open_sources = self._check_files(files, isinstance(executor, Cluster))
            chunks = [chunk for records in in_memory for chunk in records.chunks(self._format_among)]
            settings = self._options.settings
            writer.start(settings, self._given.attachments(settings.kind, files.encoding))
            if isinstance(executor, Cluster):
                self._learn_through(executor, identities)
            else:
                self._learn_here(identities, open_sources)
            self._commit(chunks)
        self._on_progress("Updating the rules")
        status, new = writer.publish(), writer.totals - before
        why = "by `where`" if "where" in settings else "with nothing to learn from"
        skipped = f", and left out {plural(new['skipped'], 'row')} {why}" if new["skipped"] else ""
        learned = f"Learned {plural(new['records'], 'record')}{skipped}. {describe_window(status, settings.kind)}"
        notes = [
            *_briefly(self._notes),
            learned,
            *self._input_notes.remarks(),
            *writer.model.notes_on(self._given),
            *writer.model.notes(),
            *self._input_notes.on_rejects(),
        ]
        return Summary(status, notes, new["records"], self._input_notes.rejected, has_rules(status, settings.kind))

    def _check_files(
        self, files: Files, for_workers: bool, in_folder: bool = False
    ) -> tuple[dict[str, str], dict[str, FileSource]]:
        """Each file's identity, and the sources that stay open: those of pipes, which cannot be read twice."""
        identities, open_sources = dict[str, str](), {}
        for path in dict.fromkeys(files.paths):
            file = files.open(path)
            if "format" not in self._given and not in_folder:
                self._use_format(detect(file, self._given.input, self._options.settings.get("format")))
            if file.parts and not (self._options.settings["format"] == "documents" and not file.is_json):
                # Each part has a position of its own, unless a document's rows may lie in several.
                identities |= self._check_files(replace(files, paths=file.parts), for_workers, in_folder=True)[0]
                continue
            identities[path] = identity = file.identity or ""
            source = self._options.source(file, self._writer.dialect, self._writer.positions.get(identity))
            if unused := source.format.unused.keys() & self._given.keys():
                raise UsageError(source.format.unused[min(unused)])
            if for_workers and not identity:
                raise UsageError(f"the workers of `scheduler` cannot read {file.name}; save it as a file")
            if len(files.paths) == 1 or not identity:
                open_sources[path] = source
        return identities, open_sources

    def _format_among(self, find_shapes: Shapes) -> Format[Any]:
        if "format" not in self._options.settings:
            if not (shapes := find_shapes()):
                raise UsageError("say what these records are with `format`")
            self._use_format(implied(self._given.input, shapes) or shapes[0])
        format = self._options.format(self._writer.dialect)
        format.notes = self._input_notes.notes
        return format

    def _use_format(self, name: str) -> None:
        settings = self._writer.settings.updated(self._given.replace(format=name), self._discard)
        self._options = replace(self._options, settings=settings)

    def _learn_here(self, identities: dict[str, str], open_sources: dict[str, FileSource]) -> None:
        options, writer = self._options, self._writer
        for path, identity in identities.items():
            position = writer.positions.get(identity)
            self._learn_file(
                open_sources.get(path) or options.source(options.files.open(path), writer.dialect, position)
            )

    def _learn_file(self, source: FileSource) -> None:
        name = source.file.name
        source.on_progress = lambda: self._on_progress(f"Learning {name}: {plural(source.lines_read, 'line')} so far")
        self._commit(self._options.chunks(source))
        self._notes.append(_lines_read(source))
        self._input_notes.notes |= source.format.notes

    def _learn_through(self, workers: Cluster, identities: dict[str, str]) -> None:
        """A file can show how later ones are to be read. What was read ahead without knowing that is read again."""
        writer, read = self._writer, self._options.read_whole
        left = deque({identity: str(Path(path).absolute()) for path, identity in identities.items()}.items())
        while left:
            dialect, paths = writer.dialect, [path for _, path in left]
            positions = [writer.positions.get(identity) for identity, _ in left]
            for chunks, lines_read, notes in workers.imap(read, paths, repeat(dialect, len(paths)), positions):
                self._commit(chunks)
                self._notes.append(lines_read)
                self._input_notes.notes |= notes
                left.popleft()
                if writer.dialect != dialect:
                    break

    def _commit(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            committed = tails.commit(self._writer, chunk)
            self._input_notes.add(committed.rejects, self._writer.model.names(committed.batch))
            self._writer.model.tally(committed.batch)


def _briefly(notes: list[list[str]]) -> list[str]:
    """The notes on each file or, of many files, on the first few that had new lines."""
    if len(notes) <= MOST_FILES_NAMED:
        return list(chain(*notes))
    new = [some for some in notes if some and some[-1].startswith("Read")]
    named, more, old = new[: MOST_FILES_NAMED - 2], len(new[MOST_FILES_NAMED - 2 :]), len(notes) - len(new)
    said = {f"Read {plural(more, 'more file')}.": more, f"Passing over {plural(old, 'file')} with no new lines.": old}
    return [*chain(*named), *(sentence for sentence, count in said.items() if count)]


def _lines_read(source: FileSource) -> list[str]:
    name = source.file.name
    passed = f"Passing over {plural(source.lines_before, 'line')} of {name}, learned before."
    read = f"Read {plural(source.lines_read, 'line')} of {name} as {source.description}."
    again = f"The end of {name} was half written when it was learned, and is replaced."
    said = {passed: source.lines_before, again: source.replaces_tail, read: source.lines_read}
    return [sentence for sentence, applies in said.items() if applies]
