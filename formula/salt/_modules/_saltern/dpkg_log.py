"""What dpkg's own files tell of its past."""

import glob
import gzip
import os
import re
import time
from typing import List, Optional

from .host import Host
from .model import Installed


def last_upgrade(host: Host) -> Optional[int]:
    """Return when dpkg last upgraded a package."""
    logs = glob.glob(glob.escape(host.path("/var/log/dpkg.log")) + "*")
    for name in sorted(logs, key=os.path.getmtime, reverse=True):
        try:
            with gzip.open(name) if name.endswith(".gz") else open(name, "rb") as file:
                stamps = re.findall(rb"^([-\d]{10} [:\d]{8}) upgrade ", file.read(), re.M)
        except (OSError, EOFError):
            continue
        if stamps:
            return int(time.mktime(time.strptime(stamps[-1].decode(), "%Y-%m-%d %H:%M:%S")))
    return None


def upgraded_since(host: Host, dpkg_dir: str, packages: List[Installed], since: int) -> List[str]:
    """Return the names of those packages that were upgraded after a time, by today's clock."""
    log = host.read("/var/log/dpkg.log.1") + host.read("/var/log/dpkg.log")
    last = {name: action for action, name in re.findall(r" (install|upgrade) (\S+) ", log)}
    names = set()
    for package in packages:
        qualified = f"{package.name}:{package.arch}"
        # The log's times are local, and would move with the time zone.
        lists = [os.path.join(dpkg_dir, "info", f"{n}.list") for n in (qualified, package.name)]
        unpacked = max(map(os.path.getmtime, filter(os.path.exists, lists)), default=0)
        if since < unpacked <= time.time() and last.get(qualified) != "install":
            names.add(package.name)
    return sorted(names)
