from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say, show
from rulestream.learners.fact_library import Shelf
from rulestream.learners.fact_review import worth_reviewing
from rulestream.model import fact_reading, reading


def review(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    with reading.read(model, "facts") as store:
        picked = worth_reviewing(fact_reading.reasoner(store), Shelf(store.sql), listing.most)
    if show(picked, ["document", "gain", "facts", "inferred"], listing):
        say("Add the facts that each leaves out, keep its id, and learn it again with --reviewed.")
    else:
        say("No unreviewed document has an inferred fact that is in doubt.")
