"""What a model with a target tells a reader."""

from collections.abc import Iterable, Iterator

from rulestream.errors import RulestreamError
from rulestream.models.classification.classifier import Classifier
from rulestream.models.classification.targets import examples_of, filled_columns, target_column, with_columns
from rulestream.models.results import Row
from rulestream.models.settings import Settings
from rulestream.rules.classification.examples import Examples
from rulestream.storage.store import Store
from rulestream.stream.batches import Baskets


def classifier(store: Store) -> Classifier:
    state = store.get("classes")
    if not Settings.stored(store).target:
        raise RulestreamError(
            f"{store.path} has no target; name one with: rulestream learn MODEL --target COLUMN=VALUE"
        )
    if "cards" not in state:
        raise RulestreamError(f"{store.path} has no class rules: {state.get('problem', 'they have yet to be fitted')}")
    return Classifier.from_json(state["cards"])


def predictions(classifier: Classifier, settings: Settings, records: Baskets, rows: Iterable[int]) -> Iterator[Row]:
    """Each record's answer, under its row number and any key."""
    answers = classifier.predictions(examples_under(settings, records, classifier))
    for place, (row, answer) in enumerate(zip(rows, answers, strict=True)):
        yield {"row": row, **({"key": records.keys[place].split("\x1f")} if records.keys else {}), **answer}


def examples_under(
    settings: Settings, records: Baskets, classifier: Classifier | None = None, codes: Iterable[str] = ()
) -> Examples:
    """The records as this classifier sees them, or else one that is to be learned. Numbers in `codes` are text."""
    target, is_table = target_column(settings.target or ""), settings.format == "table"
    if is_table:
        records = with_columns(records, {target, *(classifier.columns if classifier else filled_columns(records))})
    return examples_of(records, is_table, bool(settings.ignore_case), {*codes, target})
