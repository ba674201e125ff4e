"""patch.reboot."""

import contextlib
from typing import Any, Optional

from . import admission, core_updates, units
from . import request as requests
from .errors import HostError
from .manager import Manager
from .outcome import Outcome, attempt
from .request import Request
from .runs import Run


def reboot(manager: Manager, pillar: Any, minion_id: str, test: bool) -> Outcome:
    """Schedule a reboot one minute from now, which leaves the minion time to answer."""
    request = requests.parse(pillar)
    manager.host.hurried = True  # a real reboot always has a run id, so its caller can try again
    if test:
        return _schedule(manager, request, minion_id, None)
    request.require_ticket("a reboot")
    run = Run.claim(manager.host, str(request.run_id), "reboot")
    outcome = attempt(lambda: _schedule(manager, request, minion_id, run))
    return outcome if outcome.result else outcome.recorded(run)


def _schedule(manager: Manager, request: Request, minion_id: str, run: Optional[Run]) -> Outcome:
    host = manager.host
    with admission.admitted(host, request, minion_id, run), manager.locked():
        admission.check_time(request)
        if not host.which("shutdown"):
            return Outcome(False, "This host has no shutdown command.")
        if run is None:
            return Outcome(None, "The host would reboot.")
        with contextlib.suppress(HostError):  # a damaged package database is no bar to a reboot
            installed = manager.installed()
            core_updates.take_note(host, installed, installed)
        message = "The host reboots in one minute."
        # First, because some shutdown commands never return.
        run.await_reboot(message, units.watch(host))
        host.output(["shutdown", "-r", "+1", f"Saltern is rebooting this host (run {run.run_id})."])
    return Outcome(True, message)
