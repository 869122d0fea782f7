from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import plural, say, show
from rulestream.models import reading
from rulestream.storage.store import Store


def rejects(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    with Store(model) as store:
        total = store.get("totals").get("rejected", 0)
        store.release()
        records = reading.rejects(store)
        if listing.output == "table":
            records = (record | {"raw": record["raw"][:80]} for record in records)
        shown = show(records, ["source", "position", "reason", "raw"], listing)
    if shown < total or not total:
        say(f"Showing {shown:,} of {plural(total, 'reject')}." if total else "No record was rejected.")
