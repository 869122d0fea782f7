from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import show
from rulestream.models.model import Model


def review(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    show(Model(model).review(listing.most), listing)
