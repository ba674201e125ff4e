"""What has been updated on disk but is still running in its old version."""

import functools
import glob
import os
import re
from typing import List, NamedTuple, Optional, Tuple

from .host import Host
from .manager import Manager
from .model import Installed, listing
from .versions import compare_rpm

_MARKERS = ("/run/reboot-required", "/var/run/reboot-required", "/run/reboot-needed")
_IMAGES = ("/boot/vmlinuz-*", "/boot/vmlinux-*", "/boot/Image-*", "/lib/modules/*/vmlinuz")
_DISTRIBUTION_TAG = re.compile(r"[.+~](?:(?:deb|el|fc|amzn)\d+|bpo\d*)(?:[._+]\d+)*")
_DELETED_CODE = re.compile(
    r"^\S+ ..x. \S+ \S+ \S+ +/(?:usr|lib|lib32|lib64|bin|sbin|opt)/.* \(deleted\)$", re.MULTILINE
)


class RebootNeed(NamedTuple):
    """Whether and why a host should reboot. `kernel` is None when that cannot be told."""

    kernel: Optional[bool]
    flagged: bool
    reasons: List[str]


def reboot_need(manager: Manager, installed: List[Installed]) -> RebootNeed:
    """Ask the distribution's own signal and the kernel."""
    flagged = _marker_reasons(manager.host)
    core = manager.core_updates_since_boot()
    if core:
        flagged.append(f"Updated since the last boot: {listing(core)}.")
    kernel, reasons = kernel_need(manager.host, installed)
    return RebootNeed(kernel, bool(flagged), reasons + flagged)


def _marker_reasons(host: Host) -> List[str]:
    for marker in filter(host.exists, _MARKERS):
        names = set(host.read(f"{marker}.pkgs").split())
        return [f"{marker} exists" + (f", because of {listing(names)}." if names else ".")]
    return []


def kernel_need(host: Host, installed: List[Installed]) -> Tuple[Optional[bool], List[str]]:
    """Compare the running kernel with the installed ones of its flavour."""
    running = host.read("/proc/sys/kernel/osrelease").strip()
    if not running or host.in_container():
        return None, []
    releases = [r for r in _installed_kernels(host) if flavour(r) == flavour(running)]
    if not releases:
        return None, []
    newest = max(releases, key=functools.cmp_to_key(_compare_releases))
    if _compare_releases(newest, running) > 0:
        return True, [f"Kernel {newest} is installed, but {running} is running."]

    # Debian can ship a new build under the same release name; the banner names the build.
    build = re.search(r" Debian (\S+) ", host.read("/proc/sys/kernel/version"))
    for package in installed:
        if build and package.name == f"linux-image-{running}" and package.version != build.group(1):
            return True, [
                f"Kernel build {package.version} is installed, but {build.group(1)} is running."
            ]
    return False, []


def flavour(release: str) -> str:
    """Return what is left of a kernel release without its version: amd64, rpt-rpi-v8, pve."""
    return _DISTRIBUTION_TAG.sub("", release).lstrip("0123456789.+~_-")


def _compare_releases(left: str, right: str) -> int:
    # Number by number: 362.8.1.el9 follows 362.el9. The dash keeps the release in one piece.
    return compare_rpm(f"{left}-0", f"{right}-0")


def _installed_kernels(host: Host) -> List[str]:
    releases = []
    for pattern in _IMAGES:
        before, after = host.path(pattern).rsplit("*", 1)
        for name in glob.glob(f"{glob.escape(before)}*{after}"):
            releases.append(name[len(before) : len(name) - len(after)])
    return releases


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
