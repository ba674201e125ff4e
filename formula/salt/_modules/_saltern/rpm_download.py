"""Downloads with dnf, yum and zypper, which each name and place the files in their own way."""

import os
from typing import TYPE_CHECKING, Dict

from . import rpm_database
from .errors import HostError
from .files import glob_in
from .model import Changes, listing, plain_key
from .rpm_model import names_of, target
from .store import Package, Packages

if TYPE_CHECKING:
    from .rpm_manager import RpmManager


def fetch(manager: "RpmManager", changes: Changes, folder: str) -> Packages:
    """Download what changes bring in, and return the files that were not downloaded before."""
    manager.download(changes, folder)
    wanted = {key: c.new for key, c in changes.items() if c.new and key not in manager.downloaded}
    found = files_below(manager, folder, wanted)
    if set(found) != set(wanted):
        raise HostError(f"{manager.name} did not deliver {listing(set(wanted) - set(found))}.")
    return found


def fetch_installed(manager: "RpmManager", versions: Dict[str, str], folder: str) -> Packages:
    """Download those of some installed versions that a repository still has."""
    wanted = {key: versions[key] for key in sorted(manager.offered(versions))}
    if wanted:
        manager.download_again([target(key, version) for key, version in wanted.items()], folder)
    return files_below(manager, folder, wanted)


def files_below(manager: "RpmManager", folder: str, versions: Dict[str, str]) -> Packages:
    """Return those of some versions that are anywhere below a folder."""
    keys = {(plain_key(key), version): key for key, version in versions.items()}
    names = tuple(names_of(versions))
    found = {}
    for path in sorted(glob_in(folder, "**/*.rpm")):
        if folder == manager.cache_dir() and not os.path.basename(path).startswith(names):
            continue  # a cache can hold thousands
        build = rpm_database.build_in(manager.host, path)
        if build and (build.key, build.version) in keys:
            found[keys[build.key, build.version]] = Package(build.version, path)
    return found
