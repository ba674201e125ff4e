"""Packages that were downloaded ahead of a run, or kept from one, where no manager cleans up."""

import contextlib
import json
import os
import shutil
import time
from typing import Any, Dict, List, NamedTuple

from .files import glob_in, sha256
from .host import Host
from .model import Changes, plain_key

ROOT = "/var/cache/saltern-downloads"
KEPT = "/var/cache/saltern-kept"
# A store whose clean-up never arrives goes this many seconds after its last use.
UNUSED_LIFE = 30 * 86400


class Package(NamedTuple):
    """A file that the package manager has downloaded and verified."""

    version: str
    path: str
    # What the manager needs to know of it once its lists no longer do.
    entry: str = ""


Packages = Dict[str, Package]


class Store:
    """One rollout's packages, and a manifest of their digests that only root can write."""

    def __init__(self, host: Host, name: str, root: str = ROOT) -> None:
        self.folder = os.path.join(host.path(root), name)
        self.packages_dir = os.path.join(self.folder, "packages")
        self._manifest = os.path.join(self.folder, "manifest.json")

    def find(self, versions: Dict[str, str]) -> Packages:
        """Return those of some packages that are here, and as they were verified."""
        keys = {(plain_key(key), version): key for key, version in versions.items()}
        found = {}
        for name, entry in self._read().get("packages", {}).items():
            with contextlib.suppress(OSError, KeyError, TypeError):
                key = keys[plain_key(name), entry["version"]]
                path = os.path.join(self.packages_dir, entry["file"])
                if sha256(path) == entry["sha256"]:
                    found[key] = Package(entry["version"], path, entry["entry"])
        return found

    def intact(self, plan: Changes) -> Packages:
        """Return the plan's packages that are as they were verified, and delete all other files.

        apt would take any file of the right name and size.
        """
        found = self.find({key: change.new for key, change in plan.items()})
        wanted = {package.path for package in found.values()}
        for folder, _, names in os.walk(self.packages_dir):
            for path in {os.path.join(folder, name) for name in names} - wanted:
                os.remove(path)
        if found:
            os.utime(self.folder)
        return found

    def scratch(self) -> str:
        """Return an empty folder to download into."""
        # apt reads and downloads as a user of its own.
        for folder in (os.path.dirname(self.folder), self.folder, self.packages_dir):
            os.makedirs(folder, exist_ok=True)
            os.chmod(folder, 0o755)
        self.clear_scratch()
        os.mkdir(self._scratch(), 0o700)
        return self._scratch()

    def clear_scratch(self) -> None:
        """Delete what a download has left."""
        shutil.rmtree(self._scratch(), ignore_errors=True)

    def keep(self, had: Packages, fetched: Packages, until: float) -> Packages:
        """Move packages in from the scratch folder, and return all that the store then holds."""
        packages = dict(had)
        for key, package in fetched.items():
            path = os.path.join(self.packages_dir, os.path.relpath(package.path, self._scratch()))
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(package.path, path)
            packages[key] = package._replace(path=path)
        entries = {
            key: {
                "version": package.version,
                "file": os.path.relpath(package.path, self.packages_dir),
                "sha256": sha256(package.path),
                "entry": package.entry,
            }
            for key, package in packages.items()
        }
        draft = f"{self._manifest}.new"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(json.dumps({"keep_until": until, "packages": entries}).encode())
        os.replace(draft, self._manifest)
        return packages

    def discard(self) -> None:
        """Delete the store, if there is one."""
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def is_stale(self) -> bool:
        """Report whether nothing will come for it any more."""
        until = self._read().get("keep_until", 0)
        return bool(time.time() > max(until, os.path.getmtime(self.folder) + UNUSED_LIFE))

    def _scratch(self) -> str:
        return os.path.join(self.folder, "incoming")

    def _read(self) -> Dict[str, Any]:
        try:
            with open(self._manifest, "rb") as file:
                manifest = json.loads(file.read().decode())
        except (OSError, ValueError):
            return {}
        return manifest if isinstance(manifest, dict) else {}


def stores(host: Host, root: str) -> List[Store]:
    """Return the stores below a root."""
    folders = sorted(glob_in(host.path(root), "*"))
    return [Store(host, os.path.basename(folder), root) for folder in folders]


def sweep(host: Host) -> None:
    """Delete the stale stores. One that cannot be deleted must not stop the host's patching."""
    for store in (*stores(host, ROOT), *stores(host, KEPT)):
        with contextlib.suppress(OSError):
            if store.is_stale():
                store.discard()


def size(packages: Packages) -> int:
    """Return the bytes that packages take."""
    return sum(os.path.getsize(package.path) for package in packages.values())
