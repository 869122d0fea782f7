"""What a sequences model answers. Most of it comes from the published results, without the sequences."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rulestream.models.arguments import parse_options
from rulestream.models.association import basket_rows
from rulestream.models.association.tables import ItemsetFilter, ItemsetTable
from rulestream.models.base import KindReader
from rulestream.models.results import ListTable, Table, plural
from rulestream.models.sequence import report, state
from rulestream.models.sequence.tables import rule_table
from rulestream.models.settings import Settings
from rulestream.report.parts import Figures

if TYPE_CHECKING:
    from rulestream.models.inputs import Input
    from rulestream.models.sequence.learner import SequenceLearner

LEARNED_SHARE = 2 / 3


class SequenceReader(KindReader):
    def rules(self, summary: bool = False, **options: Any) -> Table:
        table = rule_table(state.patterns(self.store), options)
        return table.summary() if summary else table

    def itemsets(self, **options: Any) -> ItemsetTable:
        return ItemsetTable(state.patterns(self.store), parse_options(ItemsetFilter, options, "itemsets"))

    def recommender(self) -> Callable[[Sequence[str], int | None], ListTable]:
        return self.cached("predictor", lambda: state.predictor(self.store)).recommend

    def changes(self, since: Any, earlier: Self | None, **options: Any) -> ListTable:
        before, now = (earlier.learner(), self.learner()) if earlier else self.learner().split(since)
        return now.changes(before, **options)

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        learner = self.learner()
        if inputs:
            format = Settings.stored(self.store).replace(window=None).new_format()
            format.restore_dialect(self.store.dialect)
            later = learner.gathered(c.batch for records in inputs for c in records.chunks(lambda _: deepcopy(format)))
            return learner.evaluate(later, top or 10).noting(*(note for records in inputs for note in records.notes))
        contents = learner.contents
        first, last = np.split(contents.by_start(), [int(LEARNED_SHARE * len(contents))])
        note = f"Learned the first {plural(len(first), 'sequence')} again, to score the last {len(last):,}."
        return learner.copy_with(contents.take(first)).evaluate(contents.take(last), top or 10).noting(note)

    def figures(self, **options: Any) -> Figures:
        return report.figures(state.patterns(self.store), self.store.get("alert rules"), options)

    def verify(self) -> None:
        state.patterns(self.store)
        state.predictor(self.store)
        if not self.store.get("combined"):
            basket_rows.verify(self.store)

    def learner(self) -> "SequenceLearner":
        """With the stored window."""
        from rulestream.models.sequence.writer import restore  # loads numba

        return restore(self.store)
