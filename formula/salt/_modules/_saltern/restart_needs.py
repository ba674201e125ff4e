"""What has been updated on disk but is still running in its old version."""

import os
import re
from typing import Dict, Iterable, List, NamedTuple, Optional, Set

from . import core_updates, systemd
from .host import Host
from .kernels import KernelNeed, kernel_need
from .manager import Manager
from .model import Installed, listing

_MARKERS = ("/run/reboot-required", "/var/run/reboot-required", "/run/reboot-needed")
_KERNEL_PACKAGES = ("linux-image-", "linux-base", "proxmox-kernel-", "pve-kernel-")
_SERVICE = re.compile(
    r"^\d+:(?:name=systemd)?:/(?!user\.|machine\.)(?:[^/\n]+\.slice/)+([^/\n]+\.service)(?:/.*)?$",
    re.MULTILINE,
)
_CODE = re.compile(
    r"^\S+ ..x. \S+ \S+ \S+ +(/(?:usr|lib|lib32|lib64|bin|sbin|opt)/.*?)( \(deleted\))?$",
    re.MULTILINE,
)
# Java and others unpack a library, load it and delete it at every start.
_SCRATCH = re.compile(r"/(te?mp|\.cache)/|/#\d+$")
# What dpkg and rpm call a file while they replace it.
_PASSING_SUFFIX = re.compile(r"(\.dpkg-(new|tmp)|;[0-9a-f]{8})$")
_MOST_FILES = 500


class RebootNeed(NamedTuple):
    """Whether and why a host should reboot. `flagged` is for every cause but the kernel."""

    kernel: KernelNeed
    flagged: bool
    reasons: List[str]


class Stale(NamedTuple):
    """The deleted files that a service runs, and whether a restart is impossible or no cure."""

    files: Set[str]
    needs_reboot: bool


def reboot_need(manager: Manager, installed: List[Installed]) -> RebootNeed:
    """Ask the kernel, the distribution's own signal and the core packages."""
    kernel = kernel_need(manager.host, installed)
    flagged = _marker_reasons(manager.host, kernel)
    core = core_updates.since_boot(manager, installed)
    if core:
        flagged.append(f"Updated since the last boot: {listing(core)}.")
    return RebootNeed(kernel, bool(flagged), [*filter(None, [kernel.reason]), *flagged])


def _marker_reasons(host: Host, kernel: KernelNeed) -> List[str]:
    for marker in filter(host.exists, _MARKERS):
        names = set(host.read(f"{marker}.pkgs").split())
        if kernel.pin and names and all(name.startswith(_KERNEL_PACKAGES) for name in names):
            return []  # the kernel that left the marker is not the one that would boot
        return [f"{marker} exists" + (f", because of {listing(names)}." if names else ".")]
    return []


def stale_services(host: Host) -> Optional[Dict[str, Stale]]:
    """Return the services that run deleted code; None without systemd or root."""
    code = _running_code(host, deleted=True)
    if code is None:
        return None
    return {
        name: Stale(set().union(*code[name].values()), not _restart_cures(unit, code[name]))
        for name, unit in _services(host, code).items()
    }


def services_using(manager: Manager, names: Set[str]) -> List[str]:
    """Return the services that run a program or library of some packages."""
    code = (_running_code(manager.host, deleted=False) if names else None) or {}
    files = {unit: set().union(*processes.values()) for unit, processes in code.items()}
    owners = _owners(manager, set().union(*files.values()))
    using = [unit for unit in files if any(owners[path] & names for path in files[unit])]
    return sorted(_services(manager.host, using))


def stale_packages(manager: Manager, stale: Dict[str, Stale]) -> Optional[List[str]]:
    """Return the packages that replaced those files; None if some file's is not known."""
    paths = {path for service in stale.values() for path in service.files}
    if len(paths) > _MOST_FILES:
        return None
    found = _owners(manager, paths).values()
    return sorted(set().union(*found)) if all(found) else None


def _running_code(host: Host, deleted: bool) -> Optional[Dict[str, Dict[str, Set[str]]]]:
    """Return the files, deleted or not, that each process of each service runs."""
    if not systemd.runs_host(host) or not host.read("/proc/1/maps"):
        return None
    code: Dict[str, Dict[str, Set[str]]] = {}
    for pid in filter(str.isdigit, os.listdir(host.path("/proc"))):
        service = _SERVICE.search(host.read(f"/proc/{pid}/cgroup"))
        if service or pid == "1":
            files = {
                _PASSING_SUFFIX.sub("", path)
                for path, gone in _CODE.findall(host.read(f"/proc/{pid}/maps"))
                if bool(gone) == deleted and not _SCRATCH.search(path)
            }
            if files:
                code.setdefault(service.group(1) if service else systemd.MANAGER, {})[pid] = files
    return code


def _services(host: Host, names: Iterable[str]) -> Dict[str, systemd.Unit]:
    """Leave out jobs under way: they end by themselves, and a restart would repeat them."""
    return {
        name: unit
        for name, unit in systemd.show(host, sorted(names)).items()
        if not unit.is_errand and (unit["Type"], unit["ActiveState"]) != ("oneshot", "activating")
    }


def _restart_cures(unit: systemd.Unit, pids: Iterable[str]) -> bool:
    if unit["Id"] == systemd.MANAGER:
        return True
    refuses = "yes" in (unit["RefuseManualStop"], unit["RefuseManualStart"], unit["Transient"])
    unable = "no" in (unit["CanStop"], unit["CanStart"]) or unit["LoadState"] != "loaded"
    # Such a unit's other processes, like cron's jobs and libvirt's guests, outlive a restart.
    survive = unit["KillMode"] in ("process", "none") and unit["MainPID"] not in {"0", *pids}
    return unit.active and unit["Type"] != "oneshot" and not (refuses or unable or survive)


def _owners(manager: Manager, paths: Set[str]) -> Dict[str, Set[str]]:
    names = {path: _present_names(path) for path in paths}
    owners = manager.owners(sorted(set().union(*names.values()))) if paths else {}
    return {path: {o for name in names[path] for o in owners.get(name, ())} for path in paths}


def _present_names(path: str) -> Set[str]:
    # A library's full version changes while its soname stays, and /lib may be a link to /usr/lib.
    names = {path, re.sub(r"(\.so\.\d+)\.[\d.]+$", r"\1", path)}
    return names | {re.sub(r"^/usr(?=/(lib|s?bin))", "", name) for name in names}
