"""Taking a backup, and putting one in a model's place. A damaged file is refused by both."""

from itertools import count
from pathlib import Path

from rulestream.errors import RulestreamError, UsageError
from rulestream.models.verifying import verify
from rulestream.models.writer import locked
from rulestream.storage import announced
from rulestream.storage.store import Store, replacing


def back_up(store: Store, copy: Path) -> None:
    if copy.exists():
        raise RulestreamError(f"{copy} exists already, and a backup overwrites nothing")
    with replacing(copy) as draft:
        _copy(store, draft)
        _move_logs(copy, None)


def restore(backup: Store, model: Path) -> Path | None:
    """Whatever was there is set aside, in case the two were mixed up. Returns where."""
    if model.exists() and model.samefile(backup.path):
        raise UsageError("name the backup first, and then the model that it replaces")
    if model.is_dir():
        raise UsageError(f"{model} is a folder; name the model's file")
    model = model.resolve()
    aside = _unused(model) if model.exists() else None
    with locked(model), replacing(model) as draft:
        _copy(backup, draft)
        with Store(draft, write=True) as store:
            announced.mark_outdated(store)
        if aside:
            model.rename(aside)
        _move_logs(model, aside)
    return aside


def _copy(store: Store, draft: Path) -> None:
    store.copy_to(draft)
    store.release()
    with Store(draft) as copy:
        verify(copy)


def _move_logs(path: Path, to: Path | None) -> None:
    """SQLite would apply a log that is left beside a new file."""
    if to and (log := Path(f"{path}-wal")).exists():
        log.replace(f"{to}-wal")
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _unused(model: Path) -> Path:
    names = (model.with_stem(f"{model.stem}-replaced-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
