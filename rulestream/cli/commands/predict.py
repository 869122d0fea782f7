from collections.abc import Iterator

from rulestream.cli.options import TABLE, UTF8, Dialect, Files, Listing, ModelPath
from rulestream.cli.output import Record, show
from rulestream.cli.records import read_records
from rulestream.errors import UsageError
from rulestream.models import reading
from rulestream.models.classification import reader as class_reading
from rulestream.models.settings import Settings


def predict(model: ModelPath, /, *files: Files, dialect: Dialect = UTF8, listing: Listing = TABLE) -> None:
    if not files:
        raise UsageError("name a file of records to classify, or - for standard input")
    with reading.read(model, "transactions") as store:
        classifier, settings = class_reading.classifier(store), Settings.stored(store)
        store.release()

        def predictions() -> Iterator[Record]:
            for batch, rows in read_records(files, store, dialect, to_classify=True):
                yield from class_reading.predictions(classifier, settings, batch, rows.tolist())

        keyed, verdict = settings.format in ("long", "events"), "class" if len(classifier.cards) > 1 else "positive"
        show(predictions(), ["row", *["key"] * keyed, "probability", verdict, "because"], listing)
