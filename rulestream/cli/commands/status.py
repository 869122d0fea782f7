from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import as_text, show
from rulestream.models import reading
from rulestream.storage.store import Store


def status(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    with Store(model) as store:
        fields = reading.status(store)
    if listing.output != "table":
        show([fields], list(fields), listing)
        return
    rows = [{"status": name, "": _lines(value)} for name, value in fields.items() if value not in (None, {})]
    show(rows, ["status", ""], Listing(limit=0))


def _lines(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {', '.join(map(str, v)) if isinstance(v, list) else v}" for name, v in value.items())
    return as_text(value)
