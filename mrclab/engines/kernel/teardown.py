"""Removes a lab, from any state that a killed command may have left it in."""

import shutil

from mrclab.engines.kernel import processes
from mrclab.engines.kernel.folder import lab_names
from mrclab.engines.kernel.namespaces import Namespaces
from mrclab.engines.kernel.state import Store


def remove(name: str, only_id: str | None = None) -> bool:
    """False if there was nothing to remove. With `only_id`, a later lab of the same name is left alone."""
    store = Store(name)
    with store.locked() as exists:
        state = store.load() if exists else None
        if not exists or (only_id is not None and (state is None or state.id != only_id)):
            return False
        remove_locked(store)
    return True


def is_orphan(owner: list[int] | None) -> bool:
    return owner is not None and not processes.is_running(*owner)


def remove_orphans() -> list[str]:
    """Remove the private labs whose process was killed before it could."""
    states = {name: Store(name).read() for name in lab_names()}  # `load` would build each one's topology
    removed = [
        name for name, each in states.items() if each and is_orphan(each.get("owner")) and remove(name, each["id"])
    ]
    for store in [Store(name) for name, state in states.items() if state is None]:
        with store.locked() as exists:  # a folder with no state is either a moment old, and locked, or abandoned
            if exists and store.read() is None:
                remove_locked(store)
    return removed


def remove_locked(store: Store) -> None:
    with processes.undisturbed():
        empty(store)
        store.folder.rmdir()


def empty(store: Store) -> None:
    namespaces = Namespaces(store.name, store.folder)
    if (state := store.load()) is not None:
        state.ready, state.going_down = False, True
        store.save(state)
    workers = {(worker.pid, worker.started) for worker in state.workers} if state else set()
    processes.end_all(namespaces.identities(), workers)
    namespaces.release()
    for entry in store.folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
