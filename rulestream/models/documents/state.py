"""What a model of documents publishes beside its rules, and reading it back."""

from dataclasses import replace
from typing import Literal

from rulestream.inference.context import Context
from rulestream.inference.features import Effects
from rulestream.inference.program import ErrorModel, Program
from rulestream.models.facts import state
from rulestream.storage.store import Store


def save_context(store: Store, program: Program, imported: Context) -> None:
    """`imported` is the context of the imported rules as it came, without the declared constraints."""
    store.set("context", program.context.stored())
    store.set("imported_context", imported.stored())
    store.set("errors", program.errors and [program.errors.effects.stored(), program.errors.log_odds])


def context(store: Store, name: Literal["context", "imported_context"]) -> Context:
    """A model that was fitted in format 1 has none, and so answers from its weights alone."""
    stored = store.get(name)
    return Context.restore(stored) if stored else Context()


def program(store: Store) -> Program:
    learned, errors = context(store, "context"), store.get("errors")
    errors = errors and ErrorModel(Effects.restore(*errors[0]), errors[1])
    program = replace(state.program(store), context=learned, errors=errors)
    return program.with_background(context(store, "imported_context"), learned.constraints.declared)
