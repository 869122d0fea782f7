"""What a model of one graph answers."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rulestream.errors import UsageError
from rulestream.inference.program import Program
from rulestream.models.facts.joins import worth_joining
from rulestream.models.facts.reader import FactReader
from rulestream.models.graph import state, table_rows
from rulestream.models.graph.records import as_graph
from rulestream.models.graph.resolution import resolved
from rulestream.models.graph.settings import check_one_round
from rulestream.models.graph.state import GraphState
from rulestream.models.results import ListTable
from rulestream.ontology.constraints import Constraints
from rulestream.stream.facts import Document

if TYPE_CHECKING:
    from rulestream.models.graph.reasoner import GraphReasoner
    from rulestream.models.inputs import Input


class GraphReader(FactReader):
    record, columns = "triple", ("subject", "predicate", "object", "probability", "conditional_probability", "exact")

    def reasoner(self, depth: int | None = None) -> "GraphReasoner":
        check_one_round(depth)
        return self.cached("reasoner", self._new_reasoner)  # indexing a graph costs a thousand questions

    def entity_test(self) -> Callable[[str], bool]:
        reasoner = self.reasoner()
        return lambda name: reasoner.entity(name) >= 0

    def _new_reasoner(self) -> "GraphReasoner":
        from rulestream.models.graph.reasoner import GraphReasoner  # loads numba

        program, own = super().program(), GraphState.stored(self.store)
        learned = replace(program, rules=program.rules[: own.learned])
        imported = Program(program.rules[own.learned :], own.depth, cardinality=own.room)
        whole = state.with_beliefs(self.store, learned, imported)
        return GraphReasoner(state.snapshot(self.store), self.names, whole)

    def documents(self, records: "Input") -> Iterator[Document]:
        """Triples serve too."""
        for chunk in records.chunks(self._triples_or_documents):
            yield from (record for record in chunk.batch if isinstance(record, Document))
            statements = (record for record in chunk.batch if type(record) is tuple)
            yield Document("", [fact for fact, _, is_retracted in statements if not is_retracted])

    def program(self) -> Program:
        program = super().program()
        return replace(program, cardinality=program.cardinality | GraphState.stored(self.store).room)

    def constraints(self) -> Constraints:
        return state.constraints(self.store)

    def joins(self) -> Mapping[str, str]:
        return GraphState.stored(self.store).joins

    def review(self, limit: int | None) -> ListTable:
        pairs = worth_joining(as_graph(resolved(state.snapshot(self.store), self.names).snapshot, self.joins()))
        table = ListTable(pairs[:limit], ["join", "shared_pairs", "facts", "other_facts"], "pair")
        table.total = len(pairs)
        return table.noting(
            f"Learn again with those that you agree with, as in `join={shlex.quote(pairs[0]['join'])}`"
            if pairs
            else "WordNet has no synonyms among these predicates."
        )

    def evaluate(self, inputs: Sequence["Input"], top: int | None) -> ListTable:
        from rulestream.models.graph.scores import filtered_scores  # loads numba

        if not inputs:
            raise UsageError(
                "name a file of triples to score, then any of other true triples, which are not held against it"
            )
        reasoner = self.reasoner()
        test, *known = ([fact for part in self.documents(records) for fact in part.facts] for records in inputs)
        result = filtered_scores(reasoner, test, [fact for facts in known for fact in facts])
        return ListTable([result]).noting(*(note for records in inputs for note in records.notes))

    def verify(self) -> None:
        state.with_beliefs(self.store, program := self.program(), program)
        state.snapshot(self.store)
        table_rows.verify(self.store)
