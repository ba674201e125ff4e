"""patch.download: fetch a plan's packages ahead of its run, or delete them. It installs nothing."""

from typing import Any, Dict

from . import admission, disk, remainder, repositories, store
from . import request as requests
from .errors import NoRoomError
from .manager import Manager, Transaction
from .model import packages
from .outcome import Outcome, omissions
from .refresh import refresh_lists
from .store import Store


def download(manager: Manager, pillar: Any, minion_id: str, test: bool) -> Outcome:
    """Make a store hold what remains of a plan. A repeat does no harm, so it leaves no record."""
    request = requests.parse_download(pillar)
    if test:
        return Outcome(
            None, f"The packages would be {'downloaded' if request.plan else 'deleted'}."
        )
    host, own = manager.host, Store(manager.host, request.downloads)
    host.hurried = True
    with admission.admitted(host, request, minion_id, None):
        store.sweep(host)
        if not request.plan:
            own.discard()
            return Outcome(True, "The packages are deleted.", downloaded=_summary({}))
        refresh_lists(manager, request.without)
        with manager.locked():
            transaction, left = remainder.follow(manager, request, manager.pending())
        changes, had = transaction.changes, manager.downloaded
        missing = any(change.new and key not in had for key, change in changes.items())
        try:
            if missing:
                _check_room(manager, own, transaction)
            scratch = own.scratch()
            fetched = manager.fetch(changes, scratch) if missing else {}
            kept = own.keep(had, fetched, request.keep_until)
        except NoRoomError as error:
            return Outcome(False, str(error), failed="room")
        finally:
            own.clear_scratch()
    comment = f"{packages(len(kept))} downloaded."
    outcome = Outcome(True, comment, omitted=omissions(left), downloaded=_summary(kept))
    return outcome._replace(failed_repositories=repositories.failures(manager))


def _check_room(manager: Manager, own: Store, transaction: Transaction) -> None:
    """The files may lie here for weeks, so they must leave room for the host and for the run."""
    space = dict(manager.still_needed(transaction).space)
    space[own.folder] = space.pop(manager.cache_dir(), 0) + disk.reserve(own.folder)
    disk.check_space(manager.host, transaction._replace(space=space))


def _summary(kept: store.Packages) -> Dict[str, int]:
    return {"packages": len(kept), "bytes": store.size(kept)}
