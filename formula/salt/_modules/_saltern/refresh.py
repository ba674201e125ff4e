"""patch.refresh, and the refresh with which every patch run starts."""

import time
from typing import Sequence

from . import repositories, store
from .errors import HostError, RefreshError, RefusedError
from .manager import Manager
from .outcome import Outcome


def refresh(manager: Manager, test: bool) -> Outcome:
    """Refresh the package lists."""
    if test:
        return Outcome(None, "The package lists would be refreshed.")
    store.sweep(manager.host)
    refresh_lists(manager)
    return Outcome(True, "The package lists are up to date.")


def refresh_lists(manager: Manager, without: Sequence[str] = ()) -> None:
    """Refresh the lists and leave some out, or raise an error with the cause and their age."""
    updated = manager.lists_updated()
    try:
        _fetch(manager)
        if without:
            repositories.leave_out(manager, without)
        failed = [why for name, why in sorted(manager.unanswered.items()) if name not in without]
        if failed:
            raise HostError("\n".join(failed))
    except RefusedError:
        raise
    except HostError as error:
        age = "whose age is unknown"
        if updated is not None:
            age = time.strftime("which date from %Y-%m-%d %H:%M UTC", time.gmtime(updated))
        message = f"Could not refresh the package lists, {age}.\n{error}"
        raise RefreshError(message, repositories.failures(manager)) from error


def refresh_what_answers(manager: Manager) -> None:
    """Refresh the lists, and leave out every repository that does not answer."""
    try:
        _fetch(manager)
    except RefusedError:
        raise
    except HostError:  # the lists at hand, or the host's own files, may do
        return
    if manager.unanswered:
        manager.leave_out(set(manager.unanswered))


def _fetch(manager: Manager) -> None:
    failed = manager.fetch_lists()
    manager.unanswered = {name: repositories.masked(why) for name, why in failed.items()}
    repositories.note_failures(manager)
    # What is known of the vendor's fixes is current even if a third party's lists are not.
    vendors = repositories.vendors(manager) if failed else set()
    if not failed or (vendors and vendors.isdisjoint(failed)):
        manager.note_refresh()
