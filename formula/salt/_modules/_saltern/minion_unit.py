"""Keep the minion running through a restart and through its own upgrade.

Salt's RPM stops the unit before an upgrade, and before 3006.27 and 3008.2 did not start it again.
"""

import contextlib
import os
import re
import signal
import threading
import time
from typing import Iterator, List

from . import systemd
from .errors import HostError
from .host import Host

UNITS = ("salt-minion.service", "venv-salt-minion.service")
_RUNNING = ("active", "activating", "reloading")
_POLL_SECONDS = 2
# Salt spends five seconds on sending its last returns.
_CLOSING_SECONDS = 10


@contextlib.contextmanager
def kept_running(host: Host, problems: List[str]) -> Iterator[None]:
    """Start a minion that the enclosed transaction stopped; add to `problems` if that fails."""
    running = [unit for unit in UNITS if systemd.runs_host(host) and _is_running(host, unit)]
    try:
        yield
    finally:
        for unit in running:
            if not _is_running(host, unit):
                try:
                    host.output(["systemctl", "start", unit])
                except HostError as error:
                    problems.append(f"The update stopped {unit}, which does not start: {error}")


@contextlib.contextmanager
def free_to_stop(host: Host, job: int) -> Iterator[None]:
    """Let systemd stop the minion whose job waits for the enclosed run.

    Salt's unit has KillMode=process, and a stopping minion waits for its jobs. systemd gives up
    on it after 90 seconds; the next minion then finds it still there, and exits for good.
    """
    unit, finished = _unit_of(host, job), threading.Event()
    parent = re.search(r"(?m)^PPid:\s*(\d+)", host.read(f"/proc/{job}/status"))

    def watch() -> None:
        while _state(host, unit) != "deactivating":
            if finished.wait(_POLL_SECONDS):
                return
        _end(host, unit, job, signal.SIGTERM)
        # A job that arrives while the minion closes never ends. Other jobs outlive this kill.
        time.sleep(_CLOSING_SECONDS)
        if parent:
            _end(host, unit, int(parent.group(1)), signal.SIGKILL)

    if unit:
        threading.Thread(target=watch).start()
    try:
        yield
    finally:
        finished.set()


def _end(host: Host, unit: str, pid: int, how: int) -> None:
    if _unit_of(host, pid) == unit:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)


def _unit_of(host: Host, pid: int) -> str:
    """Return the minion's unit if the process is in it, as salt-call from a shell is not."""
    groups = {line.rpartition("/")[2] for line in host.read(f"/proc/{pid}/cgroup").splitlines()}
    return next((unit for unit in UNITS if unit in groups), "")


def _is_running(host: Host, unit: str) -> bool:
    return _state(host, unit) in _RUNNING


def _state(host: Host, unit: str) -> str:
    try:
        return host.run(["systemctl", "is-active", unit]).stdout.strip()
    except HostError:
        return ""
