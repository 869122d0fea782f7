from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import as_text, show, write_table
from rulestream.models.model import Model
from rulestream.models.results import ListTable


def status(model: ModelPath, /, *, listing: Listing = TABLE) -> None:
    fields = Model(model).status()
    if listing.output == "table":
        rows = ({"status": name, "": _lines(value)} for name, value in fields.items() if value not in (None, {}))
        write_table(rows, ["status", ""])
    else:
        show(ListTable([fields]), listing)


def _lines(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {', '.join(map(str, v)) if isinstance(v, list) else v}" for name, v in value.items())
    return as_text(value)
