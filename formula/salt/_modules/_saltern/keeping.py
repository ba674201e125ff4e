"""Keep the packages that a run replaces, and find them again for going back."""

import contextlib
import os
import shutil
from typing import Dict, List, Set

from . import disk, store
from .errors import HostError
from .manager import Manager, Transaction
from .model import Changes
from .store import Packages, Store


def keep(manager: Manager, transaction: Transaction, run_id: str) -> List[str]:
    """Put what a transaction will take away in a store, and return the keys that are not there."""
    wanted = _outgoing(manager, transaction.changes)
    if not wanted:
        return []
    own = Store(manager.host, run_id, store.KEPT)
    try:
        # The old packages are about as large as the new ones.
        _check_room(manager, transaction, own, transaction.space.get(manager.cache_dir(), 0))
        folder = own.scratch()
        found = _copied(_at_hand(manager, wanted), folder)
        for way in (manager.fetch_installed, manager.rebuild):
            missing = {key: version for key, version in wanted.items() if key not in found}
            with contextlib.suppress(HostError):
                found.update(way(missing, folder) if missing else {})
        own.keep({}, found, until=0)
        own.clear_scratch()
        _check_room(manager, transaction, own, 0)
    except (HostError, OSError):
        found = {}
    if not found:
        with contextlib.suppress(OSError):
            own.discard()
    return sorted(set(wanted) - set(found))


def supply(manager: Manager, versions: Dict[str, str]) -> Set[str]:
    """Offer the manager the files of versions that its lists lack; return the keys without one."""
    listed = manager.offered(versions) if versions else set()
    unlisted = {key: version for key, version in versions.items() if key not in listed}
    found = _at_hand(manager, unlisted)
    manager.use_files(found)
    return set(unlisted) - set(found)


def _outgoing(manager: Manager, changes: Changes) -> Dict[str, str]:
    return {
        key: change.old
        for key, change in changes.items()
        if change.old and not (change.new and manager.is_side_by_side(key))
    }


def _at_hand(manager: Manager, versions: Dict[str, str]) -> Packages:
    found: Packages = {}
    for root in (store.KEPT, store.ROOT):
        for each in store.stores(manager.host, root):
            found.update(each.find({k: v for k, v in versions.items() if k not in found}))
    rest = {key: version for key, version in versions.items() if key not in found}
    return {**found, **(manager.cached(rest) if rest else {})}


def _copied(packages: Packages, folder: str) -> Packages:
    return {
        key: p._replace(path=shutil.copyfile(p.path, f"{folder}/{os.path.basename(p.path)}"))
        for key, p in packages.items()
    }


def _check_room(manager: Manager, transaction: Transaction, own: Store, size: int) -> None:
    """The files lie here for weeks, so they must leave room for the host and for the run."""
    space = {**manager.still_needed(transaction).space, own.folder: size + disk.reserve(own.folder)}
    disk.check_space(manager.host, transaction._replace(space=space))
