from typing import Annotated, Literal

from cyclopts import Parameter

from rulestream.cli.options import TABLE, Count, Listing, ModelPath
from rulestream.cli.output import Record, say, say_shown, show
from rulestream.cli.rule_view import WORTH_READING, Choice, say_hidden, say_if_below
from rulestream.errors import UsageError
from rulestream.models import queries
from rulestream.models.results import NEARLY_ALL, RuleTable
from rulestream.models.settings import Settings
from rulestream.rules.association.view import View
from rulestream.storage.store import Store


def rules(
    model: ModelPath,
    /,
    *,
    sort: Annotated[str | None, Parameter(help="The measure to order by. Default: leverage, or weight.")] = None,
    measures: Annotated[str, Parameter(help="More measures to show, with commas between.", show_default=False)] = "",
    negative: Annotated[bool, Parameter(help="Also rules whose right side is absent.")] = False,
    top: Annotated[int | None, Parameter(help="The best so many rules by --sort, whatever their support.")] = None,
    summary: Annotated[bool, Parameter(help="A row for each right side, instead of for each rule.")] = False,
    associations: Annotated[bool, Parameter(help="Association rules, even though the model has a target.")] = False,
    heads: Annotated[
        Literal["all", "rarer"] | None, Parameter(help="For facts: only heads rarer than their body.")
    ] = None,
    top_per_head: Annotated[
        Count | None, Parameter(help="For facts: the best supported so many for each head.")
    ] = None,
    choice: Choice = WORTH_READING,
    listing: Listing = TABLE,
) -> None:
    extra = [name for name in measures.split(",") if name.strip()]
    with Store(model) as store:
        if Settings.stored(store).kind == "facts":
            from rulestream.cli.facts import show_rules
            from rulestream.models.facts import reader as fact_queries

            _refuse(
                "a facts model",
                negative=negative,
                top=top,
                summary=summary,
                **dict.fromkeys(choice.given().keys() - fact_queries.FILTERS, 1),
            )
            filters = {"if_": choice.if_ or [], "then": choice.then or []}
            return show_rules(
                store,
                listing,
                all=choice.all,
                **filters,
                min_confidence=choice.min_confidence,
                min_count=choice.min_count,
                sort=sort,
                measures=extra,
                heads=heads,
                top_per_head=top_per_head,
            )
        _refuse("a transactions model", heads=heads, top_per_head=top_per_head)
        if Settings.stored(store).target and not associations:
            from rulestream.cli.class_rules import FILTERS, show_class_rules

            unfit = dict.fromkeys(choice.given().keys() - FILTERS, True)
            _refuse(
                "class rules; --associations shows the others", negative=negative, top=top, summary=summary, **unfit
            )
            return show_class_rules(store, choice, listing, sort, extra)
        table = queries.association_rules(store, sort, extra, top, negative=negative, **choice.options())

    itemsets = table.rules.itemsets
    (_show_summary if summary else _show_rules)(table, listing)
    for remark in View(**choice.options()).unknown_items(itemsets):
        say(remark)
    if top is None or not len(table):
        say_hidden(table.hidden, len(table), itemsets)
        say_if_below(itemsets, choice.min_support, choice.min_count)
    else:
        say(f"These are the best by {table.sort} of the rules with a count of {table.min_count:,} or more.")
    return None


def _show_rules(table: RuleTable, listing: Listing) -> None:
    records = table.head(listing.most)
    columns = [column for column in table.columns if column != "negated"]
    shown = show(map(_worded, records) if listing.output == "table" else records, table.columns, listing, columns)
    say_shown(shown, len(table), "rule")


def _show_summary(table: RuleTable, listing: Listing) -> None:
    rows = table.summary()
    columns = list(rows[0]) if rows else ["then", "share", "rules"]
    records = map(_worded, rows) if listing.output == "table" else rows
    say_shown(
        show(records, columns, listing, [column for column in columns if column != "negated"]), len(rows), "outcome"
    )
    for row in rows:
        if row["share"] >= NEARLY_ALL and not row.get("negated"):
            say(f"{', '.join(row['then'])} holds {row['share']:.0%} of the records, so nearly anything leads to it.")


def _worded(record: Record) -> Record:
    return {**record, "then": f"not {record['then'][0]}"} if record.get("negated") else record


def _refuse(what: str, **options: object) -> None:
    for name in (name for name, value in options.items() if value):
        raise UsageError(f"--{name.replace('_', '-')} does not apply to {what}")
