"""Updates that only a reboot puts fully to use, apart from the kernel's.

Install times alone would mislead once the clock has been set, so two witnesses that need no clock
join them: Saltern's own note, tied to a boot id, and processes that still run a deleted C library.
"""

import contextlib
import json
import os
import re
from typing import Any, Dict, List, Set

from .files import write_whole
from .host import Host
from .manager import Manager
from .model import Installed

_C_LIBRARIES = {"libc6", "libc6.1", "glibc"}
CORE = _C_LIBRARIES | {
    "systemd",
    "dbus",
    "dbus-broker",
    "dbus-daemon",
    "linux-firmware",
    "intel-microcode",
    "amd64-microcode",
    "microcode_ctl",
}
_NOTE = "core.json"
_MAPPED_LIBC = re.compile(
    r"^\S+ ..x. \S+ (\S+) \S+ +/(?:usr/)?lib(?:64)?/(?:[\w-]+-linux-\w+/)?libc[.-][^/\s]*"
    r"( \(deleted\))?$",
    re.MULTILINE,
)


def since_boot(manager: Manager, installed: List[Installed]) -> List[str]:
    """Return the core packages that have been updated since the host booted."""
    host = manager.host
    if host.in_container():
        return []
    note, versions = _load(host), _versions(installed)
    names = set(note["updated"]) | {
        name
        for name in manager.core_updates_since_boot()
        if name not in note["at_boot"] or note["at_boot"][name] != versions.get(name)
    }
    libraries = _C_LIBRARIES & set(versions)
    if libraries - names and _old_libc_runs(host):
        names |= libraries
    return sorted(names)


def take_note(host: Host, before: List[Installed], after: List[Installed]) -> None:
    """Note what a transaction updated, and the versions with which the next boot will start."""
    note, old, new = _load(host), _versions(before), _versions(after)
    updated = {name for name in old if new.get(name, old[name]) != old[name]}
    note.update(updated=sorted(updated.union(note["updated"])), latest=new)
    # A full disk must not fail a finished transaction, or stop a reboot.
    with contextlib.suppress(OSError):
        write_whole(host.state_path(_NOTE), json.dumps(note))


def _load(host: Host) -> Dict[str, Any]:
    try:
        with open(host.state_path(_NOTE), encoding="utf-8") as file:
            saved = json.load(file)
        note = {name: saved[name] for name in ("boot_id", "updated", "at_boot", "latest")}
    except (OSError, ValueError, KeyError, TypeError):
        note = {"boot_id": None, "latest": {}}
    if note["boot_id"] != host.boot_id():
        note.update(boot_id=host.boot_id(), updated=[], at_boot=note["latest"])
    return note


def _versions(installed: List[Installed]) -> Dict[str, str]:
    return {package.name: package.version for package in sorted(installed) if package.name in CORE}


def _old_libc_runs(host: Host) -> bool:
    # Survivors of the initramfs, and containers, have deleted libraries of their own.
    devices: Set[str] = {device for device, _ in _MAPPED_LIBC.findall(host.read("/proc/1/maps"))}
    ours = _pid_namespace(host, "1")
    return bool(devices) and any(
        deleted and device in devices
        for pid in filter(str.isdigit, os.listdir(host.path("/proc")))
        if _pid_namespace(host, pid) == ours
        for device, deleted in _MAPPED_LIBC.findall(host.read(f"/proc/{pid}/maps"))
    )


def _pid_namespace(host: Host, pid: str) -> str:
    try:
        return os.readlink(host.path(f"/proc/{pid}/ns/pid"))
    except OSError:
        return ""
