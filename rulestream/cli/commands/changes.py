from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Listing, ModelPath
from rulestream.cli.output import plural, say, say_shown, show
from rulestream.cli.rule_view import WORTH_READING, Choice
from rulestream.errors import UsageError
from rulestream.models import reading
from rulestream.models.association.changes import COLUMNS
from rulestream.models.association.learner import AssociationLearner
from rulestream.models.association.writer import restore


def changes(
    model: ModelPath,
    /,
    *,
    since: Annotated[
        str | None,
        Parameter(help="Where 'now' starts: a time, a span such as 7d, or a number of records. Default: halfway."),
    ] = None,
    against: Annotated[Path | None, Parameter(help="Compare with another model, such as an earlier copy.")] = None,
    choice: Choice = WORTH_READING,
    listing: Listing = TABLE,
) -> None:
    if since and against:
        raise UsageError("give --since or --against, not both")
    now = _learner(model)
    earlier, now = (now.like(_learner(against).baskets.contents()), now) if against else now.split(since)
    found = now.changes(earlier, **choice.options())
    say_shown(show(found, COLUMNS, listing), len(found), "change")
    compared = f"{plural(len(earlier.baskets), 'earlier record')} and {len(now.baskets):,} since"
    say(
        f"Compared {compared}."
        if found
        else f"No rule differs by more than chance (--significance) between {compared}."
    )


def _learner(model: Path) -> AssociationLearner:
    with reading.read(model, "transactions") as store:
        return restore(store)
