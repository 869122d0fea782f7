from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show_parts
from rulestream.models.model import Model


def rejects(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    pages = Model(model).reject_pages()
    if listing.output == "table":
        pages = (page.mapped(lambda reject: reject | {"raw": reject["raw"][:80]}) for page in pages)
    show_parts(pages, listing)
