"""Keep the minion running through its own upgrade.

Salt's RPM stops the unit before an upgrade, and before 3006.27 and 3008.2 did not start it again.
"""

import contextlib
from typing import Iterator, List

from .errors import HostError
from .host import Host

_UNITS = ("salt-minion.service", "venv-salt-minion.service")
_RUNNING = ("active", "activating", "reloading")


@contextlib.contextmanager
def kept_running(host: Host, problems: List[str]) -> Iterator[None]:
    """Start a minion that the enclosed transaction stopped; add to `problems` if that fails."""
    systemd = host.exists("/run/systemd/system")
    running = [unit for unit in _UNITS if systemd and _is_running(host, unit)]
    try:
        yield
    finally:
        for unit in running:
            if not _is_running(host, unit):
                try:
                    host.output(["systemctl", "start", unit])
                except HostError as error:
                    problems.append(f"The update stopped {unit}, which does not start: {error}")


def _is_running(host: Host, unit: str) -> bool:
    try:
        return host.run(["systemctl", "is-active", unit]).stdout.strip() in _RUNNING
    except HostError:
        return False
