from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Parameter

from rulestream.cli.configuration import NO_SETTINGS, ConfigFile, Discard, GivenSettings, attachments
from rulestream.cli.learned import Seen, say_learned
from rulestream.cli.options import UTF8, Dialect, Files, ModelPath
from rulestream.cli.output import plural, progress, say
from rulestream.errors import UsageError
from rulestream.model.settings import Settings
from rulestream.model.writer import Writer
from rulestream.stream.documents import DocumentFormat
from rulestream.stream.file_source import FileSource
from rulestream.stream.files import File
from rulestream.stream.formats import FORMATS, detect
from rulestream.stream.records import Format


def learn(
    model: ModelPath,
    /,
    *files: Files,
    settings: GivenSettings = NO_SETTINGS,
    dialect: Dialect = UTF8,
    reviewed: Annotated[bool, Parameter(help="The documents are complete, checked versions of earlier ones.")] = False,
    again: Annotated[bool, Parameter(help="Learn the files from their first line, even if learned before.")] = False,
    discard: Discard = False,
    config: ConfigFile = None,
) -> int:
    with Writer(model) as writer:
        if not files and writer.store.is_new:
            raise UsageError("name a file to learn from, or - for standard input")
        merged = writer.settings.updated(settings, discard)
        paths = list(dict.fromkeys(files))

        def open_source(file: File) -> FileSource:
            nonlocal merged
            if not settings.format:
                found = detect(file, settings, merged.format)
                merged = writer.settings.updated(replace(settings, format=found), discard)
            format = _format(merged, reviewed)
            format.recall(writer.habits)
            is_new = again or format.replaces
            return FileSource(file, format, None if is_new else writer.positions.get(file.identity or ""))

        # Every file is checked before anything changes. Only pipes stay open meanwhile, as they cannot be read twice.
        checked = (open_source(File(path, dialect.encoding, dialect.delimiter)) for path in paths)
        held = [source if len(paths) == 1 or not source.file.identity else None for source in checked]
        writer.start(merged, attachments(settings))
        before, seen = writer.totals.copy(), Seen()
        for path, source in zip(paths, held, strict=True):
            _ingest(writer, source or open_source(File(path, dialect.encoding, dialect.delimiter)), seen)
        with progress("Updating the rules"):
            status = writer.publish()
        say_learned(writer, writer.totals - before, status, seen)
        return 3 if writer.totals["rejected"] > before["rejected"] else 0


def _format(settings: Settings, reviewed: bool) -> Format[Any]:
    assert settings.format
    format = FORMATS[settings.format](settings)
    if isinstance(format, DocumentFormat):
        format.reviewed = reviewed
    elif reviewed:
        raise UsageError("--reviewed applies to documents")
    return format


def _ingest(writer: Writer, source: FileSource, seen: Seen) -> None:
    name = source.file.name
    if source.lines_before:
        say(f"Passing over {plural(source.lines_before, 'line')} of {name}, learned before.")
    with progress(f"Learning {name}") as update:
        source.on_progress = lambda: update(f"Learning {name}: {plural(source.lines_read, 'line')} so far")
        for chunk in source:
            writer.commit(chunk)
            seen.add(chunk)
    if source.lines_read:
        say(f"Read {plural(source.lines_read, 'line')} of {name} as {source.understood}.")
    seen.notes |= source.format.notes
