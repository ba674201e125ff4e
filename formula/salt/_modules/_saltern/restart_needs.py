"""What has been updated on disk but is still running in its old version."""

import os
import re
from typing import List, NamedTuple, Optional

from . import core_updates
from .host import Host
from .kernels import KernelNeed, kernel_need
from .manager import Manager
from .model import Installed, listing

_MARKERS = ("/run/reboot-required", "/var/run/reboot-required", "/run/reboot-needed")
_KERNEL_PACKAGES = ("linux-image-", "linux-base", "proxmox-kernel-", "pve-kernel-")
_DELETED_CODE = re.compile(
    r"^\S+ ..x. \S+ \S+ \S+ +/(?:usr|lib|lib32|lib64|bin|sbin|opt)/.* \(deleted\)$", re.MULTILINE
)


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


def stale_services(host: Host) -> Optional[List[str]]:
    """Return the systemd services that run deleted code; None without systemd or root."""
    if not host.exists("/run/systemd/system") or not host.read("/proc/1/maps"):
        return None
    stale = set()
    for pid in filter(str.isdigit, os.listdir(host.path("/proc"))):
        unit = re.search(
            r"^\d+:(?:name=systemd)?:/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+\.service)(/.*)?$",
            host.read(f"/proc/{pid}/cgroup"),
            re.MULTILINE,
        )
        if (
            unit
            and unit.group(1) not in stale
            and _DELETED_CODE.search(host.read(f"/proc/{pid}/maps"))
        ):
            stale.add(unit.group(1))
    return sorted(stale)
