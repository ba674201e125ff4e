"""What has been updated on disk but is still running in its old version."""

import os
import re
from typing import Dict, List, NamedTuple, Optional, Set

from . import core_updates
from .host import Host
from .kernels import KernelNeed, kernel_need
from .manager import Manager
from .model import Installed, listing

_MARKERS = ("/run/reboot-required", "/var/run/reboot-required", "/run/reboot-needed")
_KERNEL_PACKAGES = ("linux-image-", "linux-base", "proxmox-kernel-", "pve-kernel-")
_DELETED_CODE = re.compile(
    r"^\S+ ..x. \S+ \S+ \S+ +(/(?:usr|lib|lib32|lib64|bin|sbin|opt)/.*) \(deleted\)$",
    re.MULTILINE,
)
# What dpkg and rpm call a file while they replace it.
_PASSING_SUFFIX = re.compile(r"(\.dpkg-(new|tmp)|;[0-9a-f]{8})$")
_MOST_FILES = 500


class RebootNeed(NamedTuple):
    """Whether and why a host should reboot. `flagged` is for every cause but the kernel."""

    kernel: KernelNeed
    flagged: bool
    reasons: List[str]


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


def stale_code(host: Host) -> Optional[Dict[str, Set[str]]]:
    """Return the deleted files that each systemd service runs; None without systemd or root."""
    if not host.exists("/run/systemd/system") or not host.read("/proc/1/maps"):
        return None
    stale: Dict[str, Set[str]] = {}
    for pid in filter(str.isdigit, os.listdir(host.path("/proc"))):
        unit = re.search(
            r"^\d+:(?:name=systemd)?:/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+\.service)(/.*)?$",
            host.read(f"/proc/{pid}/cgroup"),
            re.MULTILINE,
        )
        if unit:
            for path in _DELETED_CODE.findall(host.read(f"/proc/{pid}/maps")):
                stale.setdefault(unit.group(1), set()).add(path)
    return stale


def stale_packages(manager: Manager, stale: Dict[str, Set[str]]) -> Optional[List[str]]:
    """Return the packages that replaced those files; None if some file's is not known."""
    paths = {_PASSING_SUFFIX.sub("", path) for paths in stale.values() for path in paths}
    if len(paths) > _MOST_FILES:
        return None
    names = {path: _present_names(path) for path in paths}
    owners = manager.owners(sorted(set().union(*names.values()))) if paths else {}
    found = [{owner for name in own for owner in owners.get(name, ())} for own in names.values()]
    return sorted(set().union(*found)) if all(found) else None


def _present_names(path: str) -> Set[str]:
    # A library's full version changes while its soname stays, and /lib may be a link to /usr/lib.
    names = {path, re.sub(r"(\.so\.\d+)\.[\d.]+$", r"\1", path)}
    return names | {re.sub(r"^/usr(?=/(lib|s?bin))", "", name) for name in names}
