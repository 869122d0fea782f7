from rulestream.cli.options import UTF8, FileOptions, FilePaths, ModelPath
from rulestream.cli.proofs import DEFAULT_INFERENCE, FACT_TABLE, FactListing, InferenceOptions, show_facts
from rulestream.errors import UsageError
from rulestream.models.model import Model


def infer(
    model: ModelPath,
    /,
    *files: FilePaths,
    inference: InferenceOptions = DEFAULT_INFERENCE,
    text: FileOptions = UTF8,
    listing: FactListing = FACT_TABLE,
) -> int:
    if not files:
        raise UsageError("name a file of documents, or - for standard input; `rulestream query` asks the model's own")
    records = text.files(*files)
    show_facts([Model(model).infer(records, limit=listing.most, **inference.options())], inference.explain, listing)
    return 3 if records.notes else 0
