"""What an association model answers. Most of it comes from the published counts, without the baskets."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from io import BytesIO
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rulestream.errors import RulestreamError
from rulestream.models.arguments import parse_options
from rulestream.models.association import basket_rows, report, state
from rulestream.models.association.bundle_table import bundle_table, rule_table
from rulestream.models.association.pmml import write_pmml
from rulestream.models.association.recommendations import Recommendations
from rulestream.models.association.settings import AssociationSettings
from rulestream.models.association.tables import ItemsetFilter, ItemsetTable, RuleQuery, RuleTable
from rulestream.models.base import KindReader
from rulestream.models.results import ListTable, Table, Text, plural
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures
from rulestream.rules.arrays import Ints
from rulestream.rules.association.bundles import Bundles
from rulestream.rules.association.filtering import RuleFilter
from rulestream.rules.association.limits import Limits
from rulestream.rules.association.recommending import WeightedRules
from rulestream.stream.base import Format
from rulestream.stream.batches import Baskets
from rulestream.stream.sessions import gap_of, gather
from rulestream.stream.values.hierarchy import Hierarchy

if TYPE_CHECKING:
    from rulestream.models.association.learner import AssociationLearner
    from rulestream.models.inputs import Input

HELD_OUT = 0.2
WHAT = "a transactions model"


class AssociationReader(KindReader):
    def rules(self, summary: bool = False, associations: bool = True, **options: Any) -> Table:
        table = self.rule_table(parse_options(RuleQuery, options, WHAT))
        return table.summary() if summary else table

    def rule_table(self, query: RuleQuery) -> RuleTable:
        if query.segment is not None:
            return self._segmented().rules(**vars(query))
        if query.negative or query.top is not None:  # these need counts that were not published
            return self.learner().rules(**vars(query))
        if Bundles.serve(query) and (bundles := self.cached("bundles", lambda: state.bundles(self.store))):
            return bundle_table(bundles, query)
        itemsets = state.itemsets(self.store)
        if itemsets.by_size is not None or not query.folds:
            return rule_table(itemsets, query)
        if self.store.get("combined"):  # of format 1
            return rule_table(itemsets, query).noting("Combine the shards again, to allow for basket size.")
        return self.learner().rules(**vars(query))

    def itemsets(self, **options: Any) -> ItemsetTable:
        itemsets, wanted = state.itemsets(self.store), parse_options(ItemsetFilter, options, "itemsets")
        max_length = Settings.stored(self.store).typed(AssociationSettings).max_length
        may_count_more = max_length == Limits.max_length and not self.store.get("combined")
        if may_count_more and wanted.looks_past(itemsets, max_length):
            return self.learner().itemsets(**options)
        return ItemsetTable(itemsets, wanted, max_length)

    def recommender(self) -> Recommendations:
        return self.cached("recommender", self._recommender)

    def _recommender(self) -> Recommendations:
        settings, table = Settings.stored(self.store), self.store.get("hierarchy")
        hierarchy = Hierarchy(table, bool(settings.get("ignore_case"))) if table else None
        itemsets, fit = partial(state.itemsets, self.store), state.Fit.stored(self.store)
        rules = fit.rules if fit else WeightedRules.of_itemsets(itemsets())
        return Recommendations(rules, hierarchy, itemsets, settings["format"] == "table")

    def changes(self, since: Any, earlier: Self | None, **options: Any) -> ListTable:
        now = self.learner()
        before, now = (now.copy_with(earlier.learner().baskets.contents()), now) if earlier else now.split(since)
        return now.changes(before, **options)

    def segments(self, segment: str | None, **options: Any) -> ListTable:
        return self._segmented().segments(segment, **options)

    def _segmented(self) -> "AssociationLearner":
        from rulestream.models.association.writer import restore_segments  # loads numba

        return restore_segments(self.store)

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        learner = self.learner()
        if inputs:
            later = self.all_baskets(inputs, self.format())
            return learner.evaluate(later, top or 10).noting(*(note for records in inputs for note in records.notes))
        learner, last = learner.split(max(1, round(HELD_OUT * len(learner.baskets))))
        first = plural(len(learner.baskets), "record")
        note = f"Learned the first {first} again, to score the last {len(last.baskets):,}."
        return learner.evaluate(last.baskets.contents(), top or 10).noting(note)

    def export(self, to: str, associations: bool = True, **options: Any) -> Text:
        if to in ("sql", "python"):
            raise RulestreamError(f"only class rules export to {to}; give {self.store.path} a `target`")
        if to != "pmml":
            raise RulestreamError(f"{self.store.path} is {WHAT}, which exports to pmml; {to} needs a facts model")
        query, pmml = parse_options(RuleQuery, options, WHAT), BytesIO()
        table = self.rule_table(query)
        write_pmml(table, query.min_confidence, pmml)
        return Text(pmml.getvalue().decode(), table.notes)

    def figures(self, associations: bool = True, segment: str | None = None, **options: Any) -> Figures:
        wanted = vars(parse_options(RuleFilter, options, WHAT))
        query, others = RuleQuery(**wanted, segment=segment), {}
        others["changes"] = lambda: self.changes(None, None, **wanted).for_page()
        if Settings.stored(self.store).get("by"):
            others["segments"] = lambda: self.segments(None).for_page()
        if segment is not None:
            others["differences"] = lambda: self.segments(segment, **wanted).for_page()
        return report.figures(self.rule_table(query), query, others)

    def verify(self) -> None:
        state.itemsets(self.store)
        state.Fit.stored(self.store)
        state.bundles(self.store)
        if not self.store.get("combined"):
            basket_rows.verify(self.store)

    def learner(self) -> "AssociationLearner":
        """A learner that holds the stored window."""
        from rulestream.models.association.writer import restore  # loads numba

        return restore(self.store)

    def format(self, **changes: Any) -> Format[Any]:
        """A format that reads records as the model would, for when they are not to be learned."""
        format = Settings.stored(self.store).replace(window=None, **changes).new_format()
        format.restore_dialect(self.store.dialect)
        return format

    def baskets(self, inputs: Sequence["Input"], format: Format[Any]) -> Iterator[tuple[Baskets, Ints]]:
        """Batches of whole baskets, and each one's row number, in which rejected rows count too."""
        events, rows = [], 0
        for chunk in chain.from_iterable(records.chunks(lambda _: deepcopy(format)) for records in inputs):
            if chunk.batch.keys is None:
                numbers = rows + np.arange(len(chunk.batch) + len(chunk.gaps))
                yield chunk.batch, np.delete(numbers, list(chunk.gaps))
                rows += len(numbers)
            elif len(chunk.batch):
                events.append(chunk.batch)
        if events:
            baskets = gather(Baskets.join(events), gap_of(format.settings.pause))
            yield baskets, np.arange(len(baskets))

    def all_baskets(self, inputs: Sequence["Input"], format: Format[Any]) -> Baskets:
        return Baskets.join([batch for batch, _ in self.baskets(inputs, format)] or [Baskets.of([])])
