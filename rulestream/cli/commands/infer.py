from rulestream.cli.fact_input import DocumentFiles
from rulestream.cli.fact_output import USUAL, Asking, say_why_none, show_answers
from rulestream.cli.options import TABLE, UTF8, Dialect, Files, Listing, ModelPath
from rulestream.errors import UsageError
from rulestream.models import reading
from rulestream.models.documents.reader import desk
from rulestream.models.settings import Settings


def infer(
    model: ModelPath, /, *files: Files, asking: Asking = USUAL, dialect: Dialect = UTF8, listing: Listing = TABLE
) -> int:
    if not files:
        raise UsageError("name a file of documents, or - for standard input; `query` answers from the model's own")
    with reading.read(model, "facts") as store:
        reasoner = desk(store, asking.depth)
        store.release()
        documents = DocumentFiles(files, Settings.stored(store), dialect)
        answers = reasoner.infer(documents, asking.question(listing))
        show_answers(answers, asking, listing, store)
        if not answers:
            say_why_none(answers, asking, store)
    return 3 if documents.rejected else 0
