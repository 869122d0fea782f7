from rulestream.cli.options import TABLE, UTF8, FileOptions, FilePaths, Listing, ModelPath
from rulestream.cli.output import show_parts
from rulestream.errors import UsageError
from rulestream.models.model import Model


def predict(model: ModelPath, /, *files: FilePaths, text: FileOptions = UTF8, listing: Listing = TABLE) -> None:
    if not files:
        raise UsageError("name a file of records to classify, or - for standard input")
    show_parts(Model(model).predict_batches(text.files(*files)), listing)
