"""The packages that make up a kernel: its image, its modules and its headers."""

import re
from typing import List, Set

from .kernels import ONE_FOR_ALL, release_abi, running_release
from .manager import Manager
from .model import Changes, Installed, plain_key


def of_release(release: str, installed: List[Installed]) -> List[Installed]:
    """Return a kernel's packages, some of which the other flavours of its build may share."""
    abi = re.escape(release_abi(release))
    # Debian's family spells the release out in the names, and rpm's in the versions.
    named = rf"(?:linux|proxmox|pve)-\S*(?<=-)(?:{re.escape(release)}|{abi}(?:-common\S*)?)"
    named += "(?:-(?:unsigned|signed|dbg|dbgsym))?"
    build = release.partition("+")[0].rpartition(".")[0]

    def belongs(package: Installed) -> bool:
        if not package.name.startswith("kernel") or ONE_FOR_ALL.search(package.name):
            return bool(re.fullmatch(named, package.name))
        version = package.version.rpartition(":")[2]
        # SUSE's release leaves out the number of the build.
        return version == build or bool(re.fullmatch(rf"{abi}(?:\.\d+)?", version))

    return list(filter(belongs, installed))


def running_removed(manager: Manager, changes: Changes) -> Set[str]:
    """Return the keys of the changes that take a part of the running kernel away."""
    running = running_release(manager.host)
    parts = {(p.key, p.version) for p in of_release(running, manager.installed()) if running}
    return {
        key
        for key, (old, new) in changes.items()
        if (plain_key(key), old) in parts and (not new or key.startswith("kernel"))
    }
