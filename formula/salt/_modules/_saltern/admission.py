"""Whether a run may start: Salt can deliver a call twice, late, or after a reboot."""

import contextlib
import fcntl
import time
from typing import Iterator, Optional

from . import runs
from .errors import RefusedError
from .host import Host
from .request import Request

# These go on after the process that held the lock has ended.
_WITHOUT_LOCK = {
    "reboot": "is about to reboot this host, or just has",
    "hook": "is running a hook on this host",
}


def check_time(request: Request) -> None:
    """Refuse a run whose start-by time has passed."""
    if request.start_by is not None and time.time() > request.start_by:
        late = int(time.time() - request.start_by)
        raise RefusedError("late", f"The run was due to start {late} s ago by this host's clock.")


def check_boot(host: Host, request: Request, minion_id: str) -> None:
    """Refuse a run that was meant for another boot, or another minion."""
    if request.boot_ids is None:
        return
    expected = request.boot_ids.get(minion_id)
    if not expected:
        raise RefusedError("boot_mismatch", "The run names no boot id for this minion.")
    if expected != host.boot_id():
        raise RefusedError("boot_mismatch", "The host has rebooted since the run was planned.")


@contextlib.contextmanager
def admitted(
    host: Host, request: Request, minion_id: str, run: Optional[runs.Run]
) -> Iterator[None]:
    """Refuse the request or give it the host to itself. A dry run has no `run`."""
    if run is None and request.run_id and runs.is_used(host, request.run_id):
        raise runs.repeat_refusal(host, request.run_id)
    check_time(request)
    check_boot(host, request, minion_id)
    host.make_state_dir()
    with open(host.state_path("lock"), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy("it is at work on this host") from None
        for other in runs.recent(host):
            mine = run is not None and other["run_id"] == run.run_id
            if other["state"] == "running" and other["kind"] in _WITHOUT_LOCK and not mine:
                raise _busy(f"{other['run_id']} {_WITHOUT_LOCK[other['kind']]}")
        yield


def _busy(detail: str) -> RefusedError:
    who = "another Saltern run"
    return RefusedError("busy", f"The host is busy with {who}: {detail}.", busy_with=who)
