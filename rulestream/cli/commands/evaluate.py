from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, UTF8, Count, Dialect, Files, Listing, ModelPath
from rulestream.cli.output import plural, say, show
from rulestream.cli.records import read_all
from rulestream.errors import RulestreamError
from rulestream.models.classification import reader as class_reading
from rulestream.models.classification.targets import split_target, target_column
from rulestream.models.results import Row
from rulestream.models.settings import Settings
from rulestream.storage.store import Store

HELD_OUT = 0.2


def evaluate(
    model: ModelPath,
    /,
    *files: Files,
    top: Annotated[Count | None, Parameter(help="Score this many recommendations a basket. Default: 10.")] = None,
    dialect: Dialect = UTF8,
    listing: Listing = TABLE,
) -> None:
    with Store(model) as store:
        settings = Settings.stored(store)
        if settings.kind == "facts":
            from rulestream.cli import facts

            return facts.evaluate(store, list(files), listing, dialect)
        if settings.target and top is None:
            rows = _classes(store, settings, settings.target, files, dialect)
        else:
            rows = _recommendations(store, files, dialect, top or 10)
    show(rows, list(rows[0]), listing)
    return None


def _classes(store: Store, settings: Settings, target: str, files: tuple[str, ...], dialect: Dialect) -> list[Row]:
    classifier, state = class_reading.classifier(store), store.get("classes")
    store.release()
    if not files:
        say("These figures are from the window's own held-out records; name a file to score on others.")
        return [{"class": target, **state["held_out"]}]
    examples = class_reading.examples_under(settings, read_all(files, store, dialect), classifier)
    if settings.format == "table" and target_column(target) not in examples.labels:
        raise RulestreamError(f"no record has a value for {target_column(target)}, so there is nothing to score")
    return classifier.evaluate(*split_target(examples, target, classifier.cards))


def _recommendations(store: Store, files: tuple[str, ...], dialect: Dialect, top: int) -> list[Row]:
    from rulestream.models.association.writer import restore  # loads numba

    learner = restore(store)
    store.release()
    if files:
        return learner.evaluate(read_all(files, store, dialect), top)
    learner, later = learner.split(max(1, round(HELD_OUT * len(learner.baskets))))
    say(f"Learned the first {plural(len(learner.baskets), 'record')} again, to score the last {len(later.baskets):,}.")
    return learner.evaluate(later.baskets.contents(), top)
