"""Whether the host runs the kernel that a reboot would give it."""

import functools
import glob
import re
from typing import Dict, List, NamedTuple, Optional

from .host import Host
from .model import Installed
from .versions import compare_rpm

_IMAGES = ("/boot/vmlinuz-*", "/boot/vmlinux-*", "/boot/Image-*", "/lib/modules/*/vmlinuz")
# Proxmox's boot tool obeys the first of these that exists.
PINS = ("/etc/kernel/next-boot-pin", "/etc/kernel/proxmox-boot-pin")
_NOT_AN_IMAGE = re.compile(r"-(?:devel|headers|tools|modules|doc|abi|debuginfo|cross|uki)\b")
# rpm has one version of each of these, which belongs to no kernel in particular.
ONE_FOR_ALL = re.compile(r"-(?:headers|tools|docs?|abi|firmware|macros|matched)\b")
# The version and ABI with which a release starts: 6.1.0-18, 6.12.48+deb13+1, 6.1.0-rpi7.
_ABI = re.compile(r"\d[^-]*(?:-(?:\d+(?:\.[^-]*)?|(?:rc|rpi|bpo)\d+|trunk)(?=-|$))*")


class KernelNeed(NamedTuple):
    """`wanted` is None when that cannot be told. `pin` is one that leaves a kernel unused."""

    running: str
    wanted: Optional[bool]
    reason: str = ""
    pin: Optional[Dict[str, str]] = None


def running_release(host: Host) -> str:
    """Return what `uname -r` would."""
    return host.read("/proc/sys/kernel/osrelease").strip()


def kernel_need(host: Host, installed: List[Installed]) -> KernelNeed:
    """Compare the running kernel with the installed ones of its flavour."""
    running = running_release(host)
    if not running or host.in_container():
        return KernelNeed(running, None)
    present = installed_releases(host, installed)
    releases = [release for release in present if same_flavour(release, running, installed)]
    if not releases:
        return KernelNeed(running, None)
    newest = following = max(releases, key=release_order)
    pin = None
    for file in filter(host.exists, PINS):
        pinned = host.read(file).strip()
        if pinned in releases:
            following = pinned
            if _compare(newest, pinned) > 0:
                pin = {"pinned": pinned, "unused": newest, "file": file}
            break
    if _compare(following, running) > 0:
        reason = f"Kernel {following} is installed, but {running} is running."
    else:
        reason = _rebuilt(host, running, installed)
    return KernelNeed(running, bool(reason), reason, pin)


def _rebuilt(host: Host, running: str, installed: List[Installed]) -> str:
    """Debian can ship a new build under the same release name; the banner names the build."""
    build = re.search(r" Debian (\S+) ", host.read("/proc/sys/kernel/version"))
    names = (f"linux-image-{running}", f"linux-image-{running}-unsigned")
    for package in installed:
        if build and package.name in names and package.version != build.group(1):
            return f"Kernel build {package.version} is installed, but {build.group(1)} is running."
    return ""


def same_flavour(left: str, right: str, installed: List[Installed]) -> bool:
    """Report whether one release could be an update of the other."""
    ours, theirs = _rpm_package(left, installed), _rpm_package(right, installed)
    return ours == theirs if ours and theirs else release_suffix(left) == release_suffix(right)


def _rpm_package(release: str, installed: List[Installed]) -> str:
    """Return the package, such as kernel-rt, whose version a Red Hat style release spells out."""
    build, _, variant = release.partition("+")
    names = [
        package.name.replace("-core", "")
        for package in installed
        if package.name.startswith("kernel")
        and f"{package.version.rpartition(':')[2]}.{package.arch}" == build
        and not _NOT_AN_IMAGE.search(package.name)
    ]
    # Variants of one build share its version: kernel, kernel-64k, kernel-64k-debug.
    return min((n for n in names if n.endswith(variant.replace("_", "-"))), key=len, default="")


def release_abi(release: str) -> str:
    """Return a release without its flavour: 6.1.0-18 of 6.1.0-18-amd64."""
    abi = _ABI.match(release)
    return abi.group() if abi else release


def release_suffix(release: str) -> str:
    """Return the part of a release by which Debian and SUSE name its package: amd64, default."""
    if re.search(r"\.(?:el|fc|amzn)\d", release):  # its package is gone, so its words must do
        return " ".join(re.findall(r"[a-z]+", release))
    abi = _ABI.match(release)
    rest = release[abi.end() :] if abi else release
    return re.sub(r"(?<=[a-z]{3})\d+", "", rest)  # a build's number, as in xanmod2


def _compare(left: str, right: str) -> int:
    # Number by number: 362.8.1.el9 follows 362.el9. The dash keeps the release in one piece.
    return compare_rpm(f"{left}-0", f"{right}-0")


release_order = functools.cmp_to_key(_compare)


def installed_releases(host: Host, installed: List[Installed]) -> List[str]:
    """Return the releases of the kernels on disk."""
    patterns = list(_IMAGES)
    if any(package.name == "raspberrypi-kernel" for package in installed):
        patterns.append("/lib/modules/*/modules.builtin")  # its images are named kernel8.img
    releases = []
    for pattern in patterns:
        before, after = host.path(pattern).rsplit("*", 1)
        for name in glob.glob(f"{glob.escape(before)}*{after}"):
            releases.append(name[len(before) : len(name) - len(after)])
    return releases
