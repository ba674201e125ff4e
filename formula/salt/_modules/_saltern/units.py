"""Notice the services that a change stops."""

import contextlib
import fnmatch
import time
from typing import TYPE_CHECKING, Any, Dict, Iterator, List, Optional, Sequence

from . import systemd
from .errors import HostError
from .host import Host
from .model import listing
from .systemd import Unit

if TYPE_CHECKING:
    from .runs import Run

# How long a service must have been up. One that is going to crash mostly does so at once.
GRACE_SECONDS = 10.0
# How long services may take to settle: systemd's own limit for a start, and longer for a boot.
SETTLE_SECONDS = 90.0
BOOT_SECONDS = 300.0
_POLL_SECONDS = 1
# These come and go with people.
_SESSIONS = ("user@*", "user-runtime-dir@*", "*getty@*", "autovt@*")

# For each service that was active: whether it is meant to last, and the init script behind it.
# It is JSON, because a reboot's record holds one.
Watch = Dict[str, Dict[str, Any]]


def watch(host: Host, starting: Sequence[str] = ()) -> Watch:
    """Return the services to look for after a change: those that are up, or that it starts."""
    found = systemd.active_services(host) if systemd.runs_host(host) else {}
    found.update(systemd.show(host, starting))
    return {
        name: {"lasting": _is_lasting(unit), "script": unit["SourcePath"]}
        for name, unit in found.items()
        if unit["Transient"] != "yes"
        and not unit.is_errand
        and not _is_between_crashes(unit)
        and not any(fnmatch.fnmatchcase(name, pattern) for pattern in _SESSIONS)
    }


@contextlib.contextmanager
def watched(host: Host, run: "Run", starting: Sequence[str] = ()) -> Iterator[List[str]]:
    """Yield a list that, on leaving, gets the services that the enclosed change stopped."""
    before = watch(host, starting)
    stopped: List[str] = []
    yield stopped
    if before:
        run.note_phase("checking")
        try:
            stopped += await_verdict(host, before)
        except HostError as error:
            # The change has been made, so its outcome must still be told; but not as a success.
            run.log(f"systemd did not say which services are running: {error}")
            stopped.append(systemd.MANAGER)
        explain(host, run, stopped)


def await_verdict(host: Host, before: Watch) -> List[str]:
    """Wait until the services have settled, and return those that have stopped."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while True:
        overdue = time.monotonic() >= deadline
        try:
            stopped = verdict(host, before, overdue)
            if stopped is not None:
                return stopped
        except HostError:  # as while systemd executes its new version
            if overdue:
                raise
        time.sleep(_POLL_SECONDS)


def verdict(host: Host, before: Watch, overdue: bool) -> Optional[List[str]]:
    """Return the services that have stopped, or None if it is too early to say."""
    now = systemd.show(host, sorted(before))
    present = {name: unit for name, unit in now.items() if not _is_removed(unit, before[name])}
    if not overdue and any(_is_changing(unit) or _is_young(unit) for unit in present.values()):
        return None
    return [name for name, unit in present.items() if _is_down(host, unit, before[name]["lasting"])]


def explain(host: Host, run: "Run", stopped: List[str]) -> None:
    """Add the last words of stopped services to a run's log."""
    for name in stopped[:20]:
        run.log(f"\nThe journal of {name}:\n{systemd.last_words(host, name)}")


def describe(stopped: Sequence[str]) -> str:
    """Return the sentence for services that have stopped."""
    return f"Running before, but not afterwards: {listing(stopped)}."


def _is_lasting(unit: Unit) -> bool:
    """Report whether a service has no business ending by itself."""
    on_the_bus = unit["BusName"] and not unit.related("WantedBy", "RequiredBy")
    on_demand = on_the_bus or unit["TriggeredBy"] or unit["StopWhenUnneeded"] == "yes"
    return unit["SubState"] != "exited" and unit["Type"] != "oneshot" and not on_demand


def _is_removed(unit: Unit, before: Dict[str, Any]) -> bool:
    # dpkg masks a removed package's unit, or leaves its init script for systemd to make one of.
    gone = unit["LoadState"] in ("not-found", "masked")
    return gone or bool(unit["SourcePath"] and not before["script"])


def _is_changing(unit: Unit) -> bool:
    return unit["ActiveState"] in ("activating", "deactivating") or unit["Job"] not in ("", "0")


def _is_young(unit: Unit) -> bool:
    return unit.active and unit.seconds_since("ActiveEnter") < GRACE_SECONDS


def _is_between_crashes(unit: Unit) -> bool:
    return _is_young(unit) and unit["NRestarts"] not in ("", "0")


def _is_down(host: Host, unit: Unit, lasting: bool) -> bool:
    if unit.active:
        return _is_between_crashes(unit)
    if lasting or unit["ActiveState"] == "failed" or unit["SubState"].startswith("auto-restart"):
        return True
    # It may be idle, as long as something is there to start it.
    triggers = systemd.show(host, unit.related("TriggeredBy")).values()
    return bool(triggers) and not any(trigger.active for trigger in triggers)
