"""A model as one HTML page that opens offline. Python gathers the figures, and the scripts in `assets` draw them."""

from importlib import import_module

from rulestream.errors import UsageError
from rulestream.models.settings import Settings
from rulestream.report import associations
from rulestream.report.document import document
from rulestream.rules.association.view import View
from rulestream.storage.store import Store

__all__ = ["page"]


def page(store: Store, view: View | None = None) -> str:
    """The whole page. Given a `view`, it shows those association rules, even if the model has a target."""
    settings = Settings.stored(store)
    if settings.kind == "facts" and view:
        raise UsageError("the options that choose rules apply to association rules, not to a facts model")
    if settings.kind == "facts" or (settings.target and not view):
        kind = "facts" if settings.kind == "facts" else "classes"
        return document(store, kind, import_module(f"{__name__}.{kind}").content(store))
    return document(store, "associations", associations.content(store, view or View()))
