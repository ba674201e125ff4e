"""rpm's packages and advisories, and how several installed versions become `Changes`."""

import functools
import os
import re
from typing import Dict, Iterable, List, NamedTuple, Optional, Set, Tuple

from .model import Change, Changes, Installed, plain_key
from .versions import compare_rpm

SEVERITIES = ("", "low", "moderate", "important", "critical")
ARCHES = r"noarch|x86_64\w*|i[3-6]86|athlon|aarch64|ppc(?:64\w*)?|s390x?|armv\w+|riscv64|(?:no)?src"
by_version = functools.cmp_to_key(compare_rpm)
# The installed versions of each key; kernels have several.
VersionSets = Dict[str, Set[str]]


class Rpm(NamedTuple):
    """A package at one version, written [epoch:]version-release with no epoch of 0."""

    name: str
    arch: str
    version: str
    repository: str = ""

    @property
    def key(self) -> str:
        native = self.arch == "noarch" or self.arch.startswith(os.uname().machine)
        return self.name if native else f"{self.name}:{self.arch}"

    @property
    def spec(self) -> str:
        """Its name for rpm, dnf and yum, which only reads an epoch along with an architecture."""
        return f"{self.name}-{self.version.rpartition(':')[2]}" + (self.arch and f".{self.arch}")


def rpm(name: str, arch: str, version: str, repository: str = "") -> Rpm:
    """Return a package as a tool printed it; only some of them write an epoch of 0."""
    return Rpm(name, arch, re.sub(r"^0:", "", version), repository)


def build_of(package: Installed) -> Rpm:
    """Return the build that is installed."""
    return Rpm(package.name, package.arch, package.version)


def parse_nevra(text: str) -> Optional[Rpm]:
    """Parse name-[epoch:]version-release.arch."""
    match = re.fullmatch(r"(\S+)-([^-\s]+-[^-\s]+)\.(\w+)", text)
    return rpm(match.group(1), match.group(3), match.group(2)) if match else None


class Advisory(NamedTuple):
    """An advisory, or just a CVE, and one package version that settles it."""

    name: str
    security: bool
    severity: str
    cves: Tuple[str, ...]
    fix: Rpm  # an empty arch stands for any
    module: str = ""  # name:stream


def by_package(advisories: Iterable[Advisory]) -> Dict[str, List[Advisory]]:
    """Return advisories by the name of the package that settles them."""
    found: Dict[str, List[Advisory]] = {}
    for advisory in advisories:
        found.setdefault(advisory.fix.name, []).append(advisory)
    return found


def severity(word: str) -> str:
    """Return a vendor's severity in the contract's words."""
    word = {"medium": "moderate", "high": "important"}.get(word.lower(), word.lower())
    return word if word in SEVERITIES else ""


class Steps(NamedTuple):
    """A transaction as the tools list it."""

    added: List[Rpm]  # beside any version that is there
    upgraded: List[Rpm]  # in place of it
    removed: List[Rpm]
    download_bytes: int
    # Each package that makes way for one of another name, with that one, if the tool says so.
    renames: Tuple[Tuple[Rpm, Rpm], ...] = ()

    @property
    def incoming(self) -> List[Rpm]:
        """The builds that are installed, whether beside another version or in its place."""
        return self.added + self.upgraded

    def changes(self, before: VersionSets) -> Changes:
        """Return what these steps would do to the installed versions."""
        after = {key: set(versions) for key, versions in before.items()}
        for package in self.removed:
            after.get(package.key, set()).discard(package.version)
        for package in self.upgraded:
            after[package.key] = {package.version}
        for package in self.added:
            after.setdefault(package.key, set()).add(package.version)
        return difference(before, after)


def newest(versions: Iterable[str]) -> str:
    """Return the highest version, or "" if there is none."""
    return max(versions, key=by_version, default="")


def version_sets(installed: Iterable[Installed]) -> VersionSets:
    """Return the versions of each key."""
    sets: VersionSets = {}
    for package in installed:
        sets.setdefault(package.key, set()).add(package.version)
    return sets


def difference(before: VersionSets, after: VersionSets) -> Changes:
    """Return the changes between two states.

    A key stands for its newest version. Any other version that comes or goes, as the oldest
    kernel does when a new one arrives, is named key@version.
    """
    changes = {}
    for key in {*before, *after}:
        had, has = before.get(key, set()), after.get(key, set())
        old, new = newest(had), newest(has)
        if old != new:
            changes[key] = Change(old, new)
        for version in had - has - {old}:
            changes[f"{key}@{version}"] = Change(version, "")
        for version in has - had - {new}:
            changes[f"{key}@{version}"] = Change("", version)
    return changes


def target(key: str, version: str) -> Rpm:
    """Return the package that a change names; the arch is empty unless it is foreign."""
    name, _, arch = plain_key(key).partition(":")
    return Rpm(name, arch, version)


def names_of(keys: Iterable[str]) -> List[str]:
    """Return the packages' names in some keys, each once and in order."""
    return sorted({target(key, "").name for key in keys})
