"""Packages' files with apt, and the list that offers them again once the repository does not."""

import contextlib
import os
import re
import shutil
import stat
from typing import TYPE_CHECKING, Dict, List

from . import apt_output, dpkg_repack
from .apt_config import RESTRAINED
from .errors import HostError
from .files import sha256
from .host import Host
from .store import Package, Packages, Store

if TYPE_CHECKING:
    from .apt import Apt


def download(apt: "Apt", versions: Dict[str, str], folder: str) -> Packages:
    """Download versions that the lists have, and return those that came as listed."""
    names = [f"{apt.qualified(key)}={version}" for key, version in sorted(versions.items())]
    argv = ["apt-get", *apt.query_options, *RESTRAINED, "download", "--", *names]
    shown = apt.apt_cache("show", names)
    return fetch(apt.host, argv, shown, apt.config.native, folder)


def fetch(host: Host, argv: List[str], shown: str, native: str, folder: str) -> Packages:
    """Run `apt-get download`, and return its files with their entries in `apt-cache show`."""
    with contextlib.suppress(LookupError, PermissionError):  # else apt would download as root
        shutil.chown(folder, "_apt")
    done = host.run(argv, cwd=folder)
    os.chown(folder, os.getuid(), -1)
    if done.code != 0:
        raise HostError(f"apt-get failed: {done.cause()}")
    found = {}
    for entry in filter(str.strip, shown.split("\n\n")):
        fields = _fields(entry)
        name, version, arch = fields["Package"], fields["Version"], fields["Architecture"]
        key = apt_output.package_key(f"{name}:{arch}", native)
        path = os.path.join(folder, file_name(name, version, arch))
        _take_over(path)
        # Two repositories can have different builds of one version.
        digest = sha256(path)
        if fields.get("SHA256", digest) == digest:
            found[key] = Package(version, path, entry.strip())
    return found


def file_name(name: str, version: str, arch: str) -> str:
    """Return what apt calls a package's file."""
    return f"{name}_{version.replace(':', '%3a')}_{arch}.deb"


def cached(host: Host, folder: str, versions: Dict[str, str], native: str) -> Packages:
    """Return some packages from apt's archive folder, into which it moves only verified files."""
    found = {}
    for key, version in versions.items():
        name, _, foreign = key.partition(":")
        for arch in [foreign] if foreign else [native, "all"]:
            path = os.path.join(folder, file_name(name, version, arch))
            if os.path.isfile(path):
                shown = host.run(["dpkg-deb", "--show", "--showformat=${Package} ${Version}", path])
                if shown.stdout == f"{name} {version}":
                    found[key] = Package(version, path)
    return found


def rebuild(apt: "Apt", versions: Dict[str, str], folder: str) -> Packages:
    """Return the files of those installed versions that are still as they shipped."""
    found = {}
    for package in (p for p in apt.installed() if p.key in versions):
        name = file_name(package.name, package.version, package.arch)
        # hashlib refuses dpkg's digest in FIPS mode, with a ValueError.
        with contextlib.suppress(HostError, OSError, ValueError):
            dpkg_repack.repack(apt.host, apt.dpkg.folder, package, f"{folder}/{name}")
            found[package.key] = Package(package.version, f"{folder}/{name}")
    return found


def _take_over(path: str) -> None:
    """Make a file root's. apt's own user wrote it, so it may be a link to anything."""
    details = os.lstat(path)
    if not stat.S_ISREG(details.st_mode) or details.st_nlink != 1:
        raise HostError(f"apt-get left something other than a plain file: {path}")
    os.chown(path, os.getuid(), os.getgid())
    os.chmod(path, 0o644)


def write_list(store: Store, packages: Packages) -> str:
    """Write a list of packages that apt can take as one more source, and return its path."""
    path = os.path.join(store.folder, "Packages")
    with open(path, "w", encoding="utf-8") as file:
        for package in packages.values():
            place = os.path.relpath(package.path, store.folder)
            entry = re.sub(r"(?m)^(?:Filename|Phased-Update-Percentage): .*\n?", "", package.entry)
            file.write(f"{entry.strip()}\nFilename: {place}\n\n")
    return path


def _fields(entry: str) -> Dict[str, str]:
    return dict(re.findall(r"(?m)^([\w-]+): (.*)$", entry))
