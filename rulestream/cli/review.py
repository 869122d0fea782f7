import shlex

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say, say_shown, show
from rulestream.learners.fact_library import Shelf
from rulestream.learners.fact_review import worth_reviewing
from rulestream.learners.graph_joins import worth_joining
from rulestream.model import fact_reading, graph_reading, reading
from rulestream.model.store import Store


def review(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    with reading.read(model, "facts") as store:
        reading.need_records(store, "picking documents")
        if fact_reading.is_graph(store):
            return _offer_synonyms(store, listing)
        picked = worth_reviewing(fact_reading.reasoner(store), Shelf(store.sql), listing.most)
    if show(picked, ["document", "gain", "facts", "inferred"], listing):
        say("Add the facts that each leaves out, keep its id, and learn it again with --reviewed.")
    else:
        say("No unreviewed document has an inferred fact that is in doubt.")
    return None


def _offer_synonyms(store: Store, listing: Listing) -> None:
    pairs = worth_joining(graph_reading.graph(store))
    store.release()
    say_shown(show(pairs, ["join", "shared_pairs", "facts", "other_facts"], listing), len(pairs), "pair")
    if pairs:
        say(f"Give those that you agree with to `learn`, as in --join {shlex.quote(pairs[0]['join'])}")
    else:
        say("WordNet has no synonyms among these predicates.")
