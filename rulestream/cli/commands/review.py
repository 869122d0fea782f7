import shlex

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import say, say_shown, show
from rulestream.models import reading
from rulestream.models.documents.review import worth_reviewing
from rulestream.models.documents.store import StoredDocuments
from rulestream.models.facts import state as fact_reading
from rulestream.models.graph import state as graph_reading
from rulestream.models.graph.joins import worth_joining
from rulestream.storage.store import Store


def review(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    with reading.read(model, "facts") as store:
        reading.need_records(store, "picking documents")
        if fact_reading.is_graph(store):
            return _offer_synonyms(store, listing)
        picked = worth_reviewing(fact_reading.reasoner(store), StoredDocuments(store.sql), listing.most)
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
