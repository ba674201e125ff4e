"""patch.refresh, and the refresh with which every patch run starts."""

import time

from . import store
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


def refresh_lists(manager: Manager) -> None:
    """Refresh the lists, or raise an error that gives the cause and their age."""
    updated = manager.lists_updated()
    try:
        manager.refresh()
    except RefusedError:
        raise
    except HostError as error:
        age = "whose age is unknown"
        if updated is not None:
            age = time.strftime("which date from %Y-%m-%d %H:%M UTC", time.gmtime(updated))
        raise RefreshError(f"Could not refresh the package lists, {age}.\n{error}") from error
