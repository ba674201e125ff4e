"""A stand-in for systemctl and journalctl, with its units and their processes in a root."""

import json
import os
import sys
import time
import unittest
from typing import Any, Dict, List
from unittest import mock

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
STOPPED = {"ActiveState": "inactive", "SubState": "dead"}


class Systemd:
    """Beside systemd's own, a unit may have `after`: the properties that a restart gives it."""

    def __init__(self, test: unittest.TestCase, root: Any) -> None:
        self.root, self._pid = root, 0
        root.write("/run/systemd/system/.keep")
        root.program("systemctl", f'exec {sys.executable} -B {__file__} {root.root} "$@"')
        root.program("journalctl", 'echo "last words of $4"')
        self.add("init.scope", "/usr/lib/systemd/systemd")
        for name, seconds in (("GRACE", 0.5), ("SETTLE", 2), ("_POLL", 0.05)):
            patch = mock.patch(f"_saltern.units.{name}_SECONDS", seconds)
            patch.start()
            test.addCleanup(patch.stop)

    def add(self, name: str, *files: str, **properties: Any) -> None:
        """Start a unit, whose main process runs some files."""
        pid = self.spawn(name, *files)
        _save(self.root.root, name, {**DAEMON, "Id": name, "MainPID": str(pid), **properties})

    def spawn(self, name: str, *files: str) -> int:
        self._pid += 1
        group = "/init.scope" if name == "init.scope" else f"/system.slice/{name}"
        self.root.write(f"/proc/{self._pid}/cgroup", f"0::{group}\n")
        maps = "".join(f"7f00-7f01 r-xp 00026000 fe:01 1234    {file}\n" for file in files)
        self.root.write(f"/proc/{self._pid}/maps", maps)
        return self._pid

    def change(self, name: str, **properties: Any) -> None:
        _save(self.root.root, name, {**_load(self.root.root, name), **properties})

    def command(self, name: str, **properties: str) -> str:
        """Return a shell command that changes a unit, for a package's script."""
        return f"{self.root.path('/bin/systemctl')} change {name} '{json.dumps(properties)}'"

    def restarted(self) -> List[str]:
        return list(self.root.read("/restarted").split())


def started_now() -> Dict[str, str]:
    return {"ActiveEnterTimestampMonotonic": str(int(time.monotonic() * 1e6))}


def _load(root: str, name: str) -> Dict[str, Any]:
    try:
        with open(f"{root}/units/{name}") as file:
            return dict(json.load(file))
    except FileNotFoundError:
        return {"Id": name, "LoadState": "not-found", **STOPPED}


def _save(root: str, name: str, unit: Dict[str, Any]) -> None:
    os.makedirs(f"{root}/units", exist_ok=True)
    with open(f"{root}/unit", "w") as file:
        json.dump(unit, file)
    os.replace(f"{root}/unit", f"{root}/units/{name}")


def _restart(root: str, name: str) -> None:
    unit = _load(root, name)
    after = unit.get("after", {})
    with open(f"{root}/restarted", "a") as file:
        file.write(name + "\n")
    if not after.get("still_stale"):
        with open(f"{root}/proc/{unit['MainPID']}/maps", "w") as file:
            file.write("7f00-7f01 r-xp 00026000 fe:01 1234    /usr/bin/new\n")
    _save(root, name, {**unit, "ActiveState": "active", **started_now(), **after})
    for other in unit.get("RequiredBy", "").split():
        _restart(root, other)
    if after.get("error"):
        sys.exit(after["error"])


def _main(root: str, verb: str, *words: str) -> None:
    if os.path.exists(f"{root}/systemd-is-away"):
        sys.exit("Failed to connect to bus")
    if verb == "list-units":
        for name in os.listdir(f"{root}/units"):
            if name.endswith(".service") and _load(root, name)["ActiveState"] == "active":
                print(name, "loaded active running A service")
    elif verb == "show":
        wanted = words[0].partition("=")[2].split(",")
        found = [_load(root, name) for name in words[2:]]
        print("\n\n".join("\n".join(f"{k}={u[k]}" for k in wanted if k in u) for u in found))
    elif verb == "is-active":
        print(_load(root, words[0])["ActiveState"])
    elif verb == "is-system-running":
        print("starting" if os.path.exists(f"{root}/booting") else "running")
    elif verb == "reset-failed":
        pass
    elif verb == "change":
        _save(root, words[0], {**_load(root, words[0]), **json.loads(words[1])})
    else:
        _restart(root, {"restart": words[-1:], "daemon-reexec": ("init.scope",)}[verb][0])


if __name__ == "__main__":
    _main(*sys.argv[1:])
