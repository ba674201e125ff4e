"""A stand-in for systemctl and journalctl, with its units and their processes in a root."""

import shlex
import unittest
from typing import Any, List
from unittest import mock

import systemctl_stand_in
from support import PYTHON
from systemctl_stand_in import load, save

# What systemd 252 says of an ordinary daemon.
DAEMON = {
    "LoadState": "loaded",
    "ActiveState": "active",
    "SubState": "running",
    "Type": "simple",
    "Transient": "no",
    "KillMode": "control-group",
    "CanStart": "yes",
    "CanStop": "yes",
    "NRestarts": "0",
    "ActiveEnterTimestampMonotonic": "1",
    "WantedBy": "multi-user.target",
}
FAILED = {"ActiveState": "failed", "SubState": "failed"}


class Systemd:
    """Beside systemd's own, a unit may have `after`: the properties that a restart gives it."""

    def __init__(self, test: unittest.TestCase, root: Any) -> None:
        self.root, self._pid = root, 0
        root.write("/run/systemd/system/.keep")
        program = " ".join([*PYTHON, systemctl_stand_in.__file__, root.root])
        root.program("systemctl", f'exec {program} "$@"')
        root.program("journalctl", 'echo "last words of $4"')
        self.add("init.scope", "/usr/lib/systemd/systemd")
        for name, seconds in (("GRACE", 0.5), ("SETTLE", 2), ("_POLL", 0.05)):
            patch = mock.patch(f"_saltern.units.{name}_SECONDS", seconds)
            patch.start()
            test.addCleanup(patch.stop)

    def add(self, name: str, *files: str, **properties: Any) -> None:
        """Start a unit, whose main process runs some files."""
        pid = self.spawn(name, *files)
        save(self.root.root, name, {**DAEMON, "Id": name, "MainPID": str(pid), **properties})

    def spawn(self, name: str, *files: str) -> int:
        self._pid += 1
        group = "/init.scope" if name == "init.scope" else f"/system.slice/{name}"
        self.root.write(f"/proc/{self._pid}/cgroup", f"0::{group}\n")
        maps = "".join(f"7f00-7f01 r-xp 00026000 fe:01 1234    {file}\n" for file in files)
        self.root.write(f"/proc/{self._pid}/maps", maps)
        return self._pid

    def change(self, name: str, **properties: Any) -> None:
        save(self.root.root, name, {**load(self.root.root, name), **properties})

    def command(self, name: str, **properties: str) -> str:
        """Return a shell command that changes a unit, for a package's script."""
        words = " ".join(shlex.quote(f"{key}={value}") for key, value in properties.items())
        return f"{self.root.path('/bin/systemctl')} change {name} {words}"

    def restarted(self) -> List[str]:
        return list(self.root.read("/restarted").split())
