"""Questions to systemd about its units."""

import re
import time
from typing import Dict, List, Sequence

from .errors import HostError, unreadable
from .host import Host

# The unit of systemd itself.
MANAGER = "init.scope"
_PROPERTIES = """Id Names LoadState ActiveState Job Type Transient SourcePath MainPID KillMode
NRestarts ActiveEnterTimestampMonotonic CanStart CanStop RefuseManualStart RefuseManualStop
StopWhenUnneeded BusName TriggeredBy WantedBy RequiredBy BoundBy ConsistsOf SubState
InactiveEnterTimestampMonotonic"""


class Unit(Dict[str, str]):
    """A unit's properties. One that this systemd does not know reads as empty."""

    def __missing__(self, name: str) -> str:
        return ""

    def related(self, *properties: str) -> List[str]:
        """Return the units that some properties list."""
        # A name that holds an escape is printed in quotes, with its backslashes doubled.
        words = [word for name in properties for word in self[name].split()]
        return [w[1:-1].replace("\\\\", "\\") if w.startswith('"') else w for w in words]

    def seconds_since(self, event: str) -> float:
        """Return the time since ActiveEnter or InactiveEnter, or if that never was, the boot."""
        return time.monotonic() - int(self[f"{event}TimestampMonotonic"] or 0) / 1e6

    @property
    def active(self) -> bool:
        """Whether the unit is up."""
        return self["ActiveState"] in ("active", "reloading", "refreshing")

    @property
    def is_errand(self) -> bool:
        """Whether it serves one timer's turn or one connection, and then ends."""
        triggers = self.related("TriggeredBy")
        connection = bool(triggers) and re.search(r"@\d+(-.*)?\.service$", self["Id"])
        return bool(connection) or any(name.endswith(".timer") for name in triggers)


def runs_host(host: Host) -> bool:
    """Report whether systemd is this host's init."""
    return host.exists("/run/systemd/system")


def is_booting(host: Host) -> bool:
    """Report whether the boot's jobs are still under way."""
    state = host.run(["systemctl", "is-system-running"]).stdout.strip()
    return state in ("initializing", "starting")


def active_services(host: Host) -> Dict[str, Unit]:
    """Return the services that are up."""
    argv = ["systemctl", "list-units", "--type=service", "--state=active", "--plain", "--full"]
    lines = host.output([*argv, "--no-legend"]).splitlines()
    return show(host, [line.split()[0] for line in lines if line.strip()])


def show(host: Host, names: Sequence[str]) -> Dict[str, Unit]:
    """Return the properties of some units, by the names given."""
    if not names:
        return {}
    wanted = "--property=" + ",".join(_PROPERTIES.split())
    blocks = host.output(["systemctl", "show", wanted, "--", *names]).strip().split("\n\n")
    if len(blocks) != len(names):
        raise unreadable("systemctl show", blocks[-1])
    return {n: Unit(re.findall(r"(?m)^(\w+)=(.*)", block)) for n, block in zip(names, blocks)}


def last_words(host: Host, name: str) -> str:
    """Return the end of a unit's journal for this boot, or why that cannot be had."""
    try:
        done = host.run(["journalctl", "--boot", "--no-pager", "--lines=30", f"--unit={name}"])
    except HostError as error:
        return str(error)
    return done.stdout.strip() or done.cause()
