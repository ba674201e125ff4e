"""Parsers for what apt and dpkg print in the C locale."""

import re
from typing import Dict, List, NamedTuple, Optional, Tuple

from .errors import unreadable
from .model import Change, Changes, Installed

DPKG_FORMAT = (
    r"${Package}\t${Architecture}\t${Version}\t${source:Package}\t${source:Version}\t${Status}\n"
)

_ACTION = re.compile(r"(Inst|Remv|Purg) (\S+)(?: \[([^\]\s]+)\])?(?: \((\S+) .*\))?(?: \[.*)?$")
_SUMMARY = re.compile(
    r"^(\d+) upgraded, (\d+) newly installed, (?:\d+ reinstalled, )?(?:(\d+) downgraded, )?"
    r"(\d+) to remove",
    re.MULTILINE,
)
_FILE = re.compile(r" *(-?\d+) (\S.*)$")
_VERSION = re.compile(r"(?: \*\*\* | {5})(\S+) (-?\d+)( \(phased \d+%\))?$")


class DpkgEntry(NamedTuple):
    """A package that has files on disk, with dpkg's view of it."""

    package: Installed
    held: bool
    configured: bool
    # dpkg's three words, as in "install reinstreq half-installed".
    status: Tuple[str, str, str]


class Archive(NamedTuple):
    """The Release fields of one package list, and the priority that the host gives it."""

    origin: str
    label: str
    suite: str
    codename: str
    site: str
    priority: int

    @property
    def is_security(self) -> bool:
        """Whether this list carries security updates only."""
        names = (self.label, self.suite, self.codename)
        return any(name.lower().endswith(("-security", "/security")) for name in names)

    def __str__(self) -> str:
        return "/".join(filter(None, [self.origin or self.site, self.suite or self.codename]))


class Version(NamedTuple):
    """A version of a package and the lists that offer it."""

    version: str
    priority: int
    phased: bool
    lists: List[str]


class Policy(NamedTuple):
    """What apt knows of one package."""

    candidate: Optional[str]
    versions: List[Version]

    def chosen(self) -> Optional[Version]:
        """Return the candidate's entry."""
        return next((offer for offer in self.versions if offer.version == self.candidate), None)


def package_key(name: str, native: str) -> str:
    """Return the key for a name that may end in an architecture."""
    base, _, arch = name.partition(":")
    return base if arch in ("", "all", native) else name


def parse_dpkg(text: str, native: str) -> List[DpkgEntry]:
    """Parse `dpkg-query --show` with DPKG_FORMAT."""
    entries = []
    for line in text.splitlines():
        try:
            name, arch, version, source, built_from, status = line.split("\t")
            selection, flag, state = status.split(" ")
        except ValueError:
            raise unreadable("dpkg-query", line) from None
        if state not in ("not-installed", "config-files"):
            key = package_key(f"{name}:{arch}", native)
            source_version = "" if built_from == version else built_from
            package = Installed(key, name, arch, version, source or name, source_version)
            configured = (flag, state) == ("ok", "installed")
            entries.append(
                DpkgEntry(package, selection == "hold", configured, (selection, flag, state))
            )
    return entries


def parse_simulation(text: str, native: str) -> Changes:
    """Parse `apt-get --simulate`, checking the actions against apt's own count of them."""
    changes = parse_actions(text, native)
    summary = _SUMMARY.search(text)
    if not summary:
        raise unreadable("apt-get", text[-200:])
    if sum(map(int, summary.groups("0"))) != len(changes):
        raise unreadable("apt-get", f"{len(changes)} actions after {summary.group()}")
    return changes


def parse_actions(text: str, native: str) -> Changes:
    """Return what `apt-get --simulate` would unpack or remove."""
    removed, installed = {}, {}
    for line in text.splitlines():
        if not line.startswith(("Inst ", "Remv ", "Purg ")):
            continue
        match = _ACTION.match(line)
        if not match or not match.group(4 if line.startswith("Inst") else 3):
            raise unreadable("apt-get", line)
        action, name, old, new = match.groups("")
        if action == "Inst":
            installed[package_key(name, native)] = Change(old, new)
        else:
            removed[package_key(name, native)] = Change(old, "")
    # To break a conflict loop apt may remove a package and install it again: that is an upgrade.
    changes = dict(removed)
    for key, change in installed.items():
        changes[key] = Change(removed.get(key, change).old, change.new)
    return changes


def parse_archives(text: str) -> Dict[str, Archive]:
    """Parse `apt-cache policy` without arguments into the downloaded lists, by description."""
    lines = text.splitlines()
    if "Package files:" not in lines[:1]:
        raise unreadable("apt-cache policy", text)
    fields: Dict[str, Dict[str, str]] = {}
    current: Dict[str, str] = {}
    for line in lines[1:]:
        if line == "Pinned packages:":
            break
        word, _, rest = line.strip().partition(" ")
        described = _FILE.match(line)
        if described:
            current = fields.setdefault(
                described.group(2).strip(), {"priority": described.group(1)}
            )
        elif word == "release":
            current.update(re.findall(r"(?:^|,)([a-z])=(.*?)(?=,[a-z]=|$)", rest))
        elif word == "origin":
            current["site"] = rest
        else:
            raise unreadable("apt-cache policy", line)
    return {
        description: Archive(
            found.get("o", ""),
            found.get("l", ""),
            found.get("a", ""),
            found.get("n", ""),
            found.get("site", ""),
            int(found["priority"]),
        )
        for description, found in fields.items()
        if found.get("a") != "now"  # dpkg's own status file
    }


def parse_policies(text: str, native: str) -> Dict[str, Policy]:
    """Parse `apt-cache policy PACKAGE...`, by key."""
    policies: Dict[str, Policy] = {}
    key = ""
    versions: List[Version] = []
    for line in text.splitlines():
        version, described = _VERSION.match(line), _FILE.match(line)
        if re.fullmatch(r"\S+:", line):
            key, versions = package_key(line[:-1], native), []
        elif line.startswith("  Candidate: ") and key:
            candidate = line.split()[1]
            policies[key] = Policy(None if candidate == "(none)" else candidate, versions)
        elif version:
            versions.append(
                Version(version.group(1), int(version.group(2)), bool(version.group(3)), [])
            )
        elif described and versions:
            versions[-1].lists.append(described.group(2).strip())
        elif not line.startswith(("  Installed: ", "  Version table:", "  Package pin: ")):
            raise unreadable("apt-cache policy", line)
    return policies


def parse_sizes(text: str) -> List[Dict[str, int]]:
    """Parse `apt-cache show` into each package's Size and Installed-Size fields."""
    return [
        {
            name: int(value)
            for name, value in re.findall(r"^(Size|Installed-Size): (\d+)$", stanza, re.MULTILINE)
        }
        for stanza in text.split("\n\n")
        if stanza.strip()
    ]


def refresh_problems(text: str) -> List[str]:
    """Return the lines in which `apt-get update` admits a failure; older ones still exit 0."""
    starts = ("E: ", "W: Failed to fetch", "W: Some index files failed", "W: An error occurred")
    return [line for line in text.splitlines() if line.startswith(starts)]


def kept_config_files(text: str) -> List[str]:
    """Return the files for which dpkg says that it kept the local version."""
    return re.findall(
        r"^Configuration file '(.+?)'.*\n(?: .*\n)*? ==> (?:Keeping old config|Using current old)",
        text,
        re.MULTILINE,
    )
