from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, Dialect, Files, Listing, ModelPath
from rulestream.cli.output import plural, say, show
from rulestream.model.settings import Settings
from rulestream.model.store import Store
from rulestream.model.transactions import restore
from rulestream.stream.batches import Baskets
from rulestream.stream.file_source import FileSource
from rulestream.stream.files import File
from rulestream.stream.formats import FORMATS, detect

HELD_OUT = 0.2


def evaluate(
    model: ModelPath,
    /,
    *files: Files,
    top: Annotated[int, Parameter(help="For transactions: how many recommendations a basket gets.")] = 10,
    dialect: Dialect = UTF8,
    listing: Listing = TABLE,
) -> None:
    with Store(model) as store:
        settings = Settings.stored(store)
        learner = restore(store) if settings.kind == "transactions" else None
    if learner is None:
        from rulestream.cli import facts

        return facts.evaluate(model, list(files), listing, dialect)
    if files:
        later = _read(files, settings, dialect)
    else:
        learner, held_out = learner.split(max(1, round(HELD_OUT * len(learner.baskets))))
        later = held_out.baskets.contents()
        say(f"Learned the first {plural(len(learner.baskets), 'record')} again, to score on the last {len(later):,}.")
    rows = learner.evaluate(later, top)
    show(rows, list(rows[0]), listing)
    return None


def _read(paths: tuple[str, ...], settings: Settings, dialect: Dialect) -> Baskets:
    batches = []
    for file in (File(path, dialect.encoding, dialect.delimiter) for path in paths):
        format = FORMATS[detect(file, settings, settings.format)](replace(settings, window=None))
        for chunk in FileSource(file, format):
            batches.append(chunk.batch)
            for reject in chunk.rejects[:1]:
                say(f"Left out {len(chunk.rejects):,} of {file.name}, such as line {reject.position}: {reject.reason}")
    return Baskets.join(batches) if batches else Baskets.of([])
