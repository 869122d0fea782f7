"""Reading a file as `learn` would, without a model."""

from dataclasses import dataclass

import pytest

from rulestream.errors import AmbiguousFileError
from rulestream.models.settings import Settings
from rulestream.stream.files.file import File
from rulestream.stream.files.source import FileSource
from rulestream.stream.formats.detection import detect


@dataclass
class Read:
    format: str
    records: list
    rejects: dict
    notes: str

    @property
    def triples(self):
        """Those of a graph, or of all the documents."""
        if self.format == "documents":
            return [fact[:3] for document in self.records for fact in document.facts]
        return [fact[:3] for fact, _, _ in self.records]


def read(path, content=None, skip=None, columns=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    file = File(str(path), skip=skip if skip is None else int(skip), columns=columns)
    options |= {"key": [options["key"]]} if "key" in options else {}
    name = options.get("format") or detect(file, Settings(**options).input, None)
    source = FileSource(file, Settings(**options | {"format": name}).new_format())
    chunks = list(source)
    batches = (chunk.batch if isinstance(chunk.batch, list) else chunk.batch.as_lists() for chunk in chunks)
    rejects = {reject.position: reject.reason for chunk in chunks for reject in chunk.rejects}
    return Read(name, [record for batch in batches for record in batch], rejects, " ".join(source.format.notes))


def read_as_advised(path, content, **options):
    """The file is refused, and then read with the options that the refusal gives."""
    with pytest.raises(AmbiguousFileError) as refusal:
        read(path, content, **options)
    return read(path, **options | refusal.value.options)
