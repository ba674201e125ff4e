"""Notice the services that a change stops."""

import contextlib
import time
from typing import Dict, Iterator, List, Sequence

from .errors import HostError
from .host import Host
from .runs import Run

Unit = Dict[str, str]

# A service that is going to crash mostly does so at once.
GRACE_SECONDS = 5
# systemd's own default for how long a start may take.
START_SECONDS = 90
_PROPERTIES = "Id,LoadState,ActiveState,SubState,Type,Transient,TriggeredBy,Result"


def has_systemd(host: Host) -> bool:
    """Report whether systemd runs this host."""
    return host.exists("/run/systemd/system")


def show(host: Host, names: Sequence[str]) -> Dict[str, Unit]:
    """Return what systemd says of some units."""
    if not names:
        return {}
    text = host.output(["systemctl", "show", f"--property={_PROPERTIES}", "--", *names])
    blocks = [block.splitlines() for block in text.split("\n\n")]
    found = [dict(line.split("=", 1) for line in block if "=" in line) for block in blocks]
    return dict(zip(names, found))


def running(host: Host) -> List[str]:
    """Return the services that run, and are meant to go on running."""
    if not has_systemd(host):
        return []
    argv = ["systemctl", "list-units", "--type=service", "--state=running", "--plain", "--full"]
    lines = host.output([*argv, "--no-legend"]).splitlines()
    found = show(host, [line.split()[0] for line in lines if line.strip()])
    return [
        n for n, u in found.items() if u.get("Type") != "oneshot" and u.get("Transient") != "yes"
    ]


@contextlib.contextmanager
def watched(host: Host, run: Run) -> Iterator[List[str]]:
    """Yield a list that, on leaving, gets the services that the enclosed change stopped."""
    before = running(host)
    stopped: List[str] = []
    yield stopped
    if before:
        run.note_phase("checking")
        time.sleep(GRACE_SECONDS)
        with contextlib.suppress(HostError):
            stopped += [name for name, unit in show(host, before).items() if _is_down(unit)]


def _is_down(unit: Unit) -> bool:
    if unit.get("LoadState") != "loaded" or unit.get("ActiveState") == "active":
        return False
    return unit.get("Result") != "success" or not (
        unit.get("TriggeredBy") or unit["Type"] == "dbus"
    )
