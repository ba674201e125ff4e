"""Check for room before a transaction, because a full disk leaves packages half installed."""

import os
import re
from typing import Dict, List

from .errors import BootFullError, NoRoomError
from .files import glob_in
from .host import Host
from .manager import Transaction
from .model import plain_key

_KERNEL_IMAGE = re.compile(
    r"linux-image-(?:unsigned-)?\d|(?:pve|proxmox)-kernel-\d+\.\d+\.|kernel(?:-core|-default|-uek)?$"
)
_BOOT_FILLED = re.compile(
    r"on the /boot\S* filesystem|/boot/.*No space left"
    r"|No space left.*\n(?:.*\n){0,4}.*(?:failed for|dracut.*) /boot/"
)


def check_space(host: Host, transaction: Transaction) -> None:
    """Raise NoRoomError if a file system lacks the room that the transaction needs."""
    needs = dict(transaction.space)
    changes = transaction.changes
    kernels = [key for key in changes if _KERNEL_IMAGE.match(plain_key(key))]
    # Where a kernel goes as another comes, the host is at its usual limit of kernels.
    if kernels and all(changes[key].new for key in kernels):
        needs[host.path("/boot")] = _kernel_size(host)

    by_device: Dict[int, List[str]] = {}
    for folder in needs:
        by_device.setdefault(os.stat(_existing(folder)).st_dev, []).append(folder)
    for folders in by_device.values():
        needed = sum(needs[folder] for folder in folders)
        free = _free(folders[0])
        if needed > free:
            raise (BootFullError if host.path("/boot") in folders else NoRoomError)(
                f"Too little disk space for {' and '.join(sorted(folders))}: "
                f"about {needed / 2**20:.1f} MiB needed, {free / 2**20:.1f} MiB free."
            )


def is_boot_full(host: Host) -> bool:
    """Report whether /boot lacks the room for one more kernel."""
    return _kernel_size(host) > _free(host.path("/boot"))


def blames_boot(output: str) -> bool:
    """Report whether a failed transaction's output says that /boot filled up."""
    return bool(_BOOT_FILLED.search(output))


def reserve(folder: str) -> int:
    """Return the bytes to leave free in a folder: a twentieth of its file system, up to 1 GiB."""
    usage = os.statvfs(_existing(folder))
    return min(usage.f_blocks * usage.f_frsize // 20, 2**30)


def _kernel_size(host: Host) -> int:
    """Estimate a new kernel's share of /boot; its initramfs is built here, so no list knows it."""
    groups = (glob_in(host.path("/boot"), pattern) for pattern in ("vmlinu*", "initr*"))
    return sum(
        max((os.lstat(name).st_size for name in names if "rescue" not in name), default=0)
        for names in groups
    )


def _free(folder: str) -> int:
    usage = os.statvfs(_existing(folder))
    return usage.f_bavail * usage.f_frsize


def _existing(folder: str) -> str:
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return folder
