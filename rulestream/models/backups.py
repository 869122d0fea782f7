"""Taking a backup, and putting one in a model's place. A damaged file is refused by both."""

import sqlite3
from itertools import count
from pathlib import Path

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.inspection import verify
from rulestream.models.results import Text, plural
from rulestream.models.writer import locked
from rulestream.storage import announced
from rulestream.storage.store import Store, replacing_model


def back_up(model: Path, copy: Path) -> Text:
    if copy.exists():
        raise RulestreamError(f"{copy} exists already, and a backup overwrites nothing")
    with Store(model) as store, replacing_model(copy) as draft:
        records = _copy(store, draft)
    return Text(f"Copied {model}, with {plural(records, 'record')} learned, to {copy}.")


def restore(backup: Path, model: Path) -> Text:
    """Put the backup in the model's place. The old model is set aside, in case the two were mixed up."""
    if model.exists() and backup.exists() and model.samefile(backup):
        raise UsageError("name the backup first, and then the model that it replaces")
    if model.is_dir():
        raise UsageError(f"{model} is a folder; name the model's file")
    path = model.resolve()
    names = (path.with_stem(f"{path.stem}-replaced-{number}") for number in count(1))
    aside = next(name for name in names if not name.exists()) if path.exists() else None
    try:
        with Store(backup) as source, locked(path), replacing_model(path) as draft:
            records = _copy(source, draft)
            with Store(draft, write=True) as store:
                announced.mark_outdated(store)
            if aside:
                path.rename(aside)
                if (log := Path(f"{path}-wal")).exists():
                    log.replace(f"{aside}-wal")
    except sqlite3.Error as error:
        raise RulestreamError(f"{backup} cannot be restored: {error}; {model} is as it was") from None
    done = f"Restored {model} from {backup}, with {plural(records, 'record')} learned. Reading resumes from there."
    return Text(done, [f"What was there is now {aside.name}; delete it once you are sure."] if aside else [])


def _copy(store: Store, draft: Path) -> int:
    """Copy the model and verify the copy. Returns how many records it has learned."""
    store.copy_to(draft)
    store.release()
    with Store(draft) as copy:
        verify(copy)
        return copy.records
