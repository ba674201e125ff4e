"""Parsers for what zypper prints in the C locale."""

import re
from typing import Dict, List, NamedTuple, Optional, Set, Tuple
from xml.etree import ElementTree

from .errors import HostError, unreadable
from .rpm_model import ARCHES, Advisory, Rpm, Steps, rpm, severity
from .rpm_repository import Repository

_ARCH_SUFFIX = re.compile(rf"(.+)\.({ARCHES})$")
_GROUPS = {
    "to-install": "added",
    "to-upgrade": "upgraded",
    "to-downgrade": "upgraded",
    "to-reinstall": "upgraded",
    "to-change-arch": "upgraded",
    "to-upgrade-change-arch": "upgraded",
    "to-downgrade-change-arch": "upgraded",
    "to-change-vendor": "",  # repeats packages of the other groups
    "to-remove": "removed",
}


class Patch(NamedTuple):
    """An advisory, before we know which packages it concerns."""

    name: str
    security: bool
    severity: str
    cves: Tuple[str, ...]
    locked: bool


class Candidate(NamedTuple):
    """The build of a package that zypper prefers, by priority and vendor."""

    build: Rpm  # its repository is the title, not the alias
    obsoletes: Set[str]


def _stream(text: str) -> ElementTree.Element:
    # A plugin may print a notice before or after the document.
    document = re.search(r"<stream>.*</stream>", text, re.DOTALL)
    try:
        return ElementTree.fromstring(document.group() if document else text)
    except ElementTree.ParseError:
        raise unreadable("zypper", text[-200:]) from None


def _required(text: str, path: str) -> ElementTree.Element:
    element = _stream(text).find(path)
    if element is None:
        raise unreadable("zypper", f"no {path} in {text[-200:]}")
    return element


def _package(element: ElementTree.Element) -> Rpm:
    fields = [element.get(name, "") for name in ("name", "arch", "edition")]
    if not all(fields):
        raise unreadable("zypper", str(element.attrib))
    source = element.find("source")
    return rpm(*fields, *([] if source is None else [source.get("alias", "")]))


def complaints(text: str) -> str:
    """Return the errors and dependency problems in an XML reply."""
    try:
        stream = _stream(text)
    except HostError:
        return text
    found = stream.findall("message[@type='error']") + stream.findall("prompt/description")
    return "\n".join(element.text or "" for element in found)


def parse_licences(text: str) -> List[str]:
    """Return the packages whose licence a dry run with --auto-agree-with-licenses came across."""
    messages = "\n".join(message.text or "" for message in _stream(text).iter("message"))
    return re.findall(r"^Automatically agreeing with (.+) \S+ license", messages, re.MULTILINE)


def parse_repositories(text: str) -> List[Repository]:
    """Parse `repos`."""
    return [
        Repository(
            entry.get("alias", ""),
            entry.get("enabled") == "1",
            entry.findtext("url", ""),
            int(entry.get("priority", "99")),
            title=entry.get("name", ""),
        )
        for entry in _required(text, "repo-list")
    ]


def parse_updates(text: str) -> List[Rpm]:
    """Parse `list-updates`."""
    return [_package(entry) for entry in _required(text, "update-status/update-list")]


def parse_patches(text: str) -> List[Patch]:
    """Parse `list-patches`, including those that wait for an update of zypper itself."""
    return [
        Patch(
            entry.get("name", ""),
            entry.get("category") == "security",
            severity(entry.get("severity", "")),
            tuple(issue.get("id", "") for issue in entry.findall("issue-list/issue[@type='cve']")),
            entry.get("status") == "unwanted",
        )
        for entry in _required(text, "update-status").iter("update")
    ]


def parse_patch_info(text: str, patches: List[Patch]) -> List[Advisory]:
    """Parse `info --type patch`. A patch "conflicts" with every version older than its fix."""
    _, *parts = re.split(r"^Information for patch (\S+):$", text, flags=re.MULTILINE)
    descriptions = dict(zip(parts[::2], parts[1::2]))
    advisories = []
    for patch in patches:
        if patch.name not in descriptions:
            raise unreadable("zypper info", f"nothing about {patch.name}")
        conflicts = re.split(r"^Conflicts *:", descriptions[patch.name], flags=re.MULTILINE)[1:]
        for name, version in re.findall(r"(\S+) < (\S+)", "".join(conflicts)):
            match = _ARCH_SUFFIX.match(name)
            fix = rpm(match.group(1), match.group(2), version) if match else rpm(name, "", version)
            advisories.append(Advisory(patch.name, patch.security, patch.severity, patch.cves, fix))
    return advisories


def parse_locked(text: str) -> Set[str]:
    """Parse the table of `search --installed-only` into the locked names; its XML omits locks."""
    if not re.search(r"^S +\| Name ", text, re.MULTILINE):
        raise unreadable("zypper search", text)
    return set(re.findall(r"^[iv]l +\| (\S+)", text, re.MULTILINE))


def parse_locks(text: str) -> List[Tuple[str, bool]]:
    """Parse the file of locks into each name, and whether `addlock NAME` would make its rule."""
    usual = {"type: package", "match_type: glob", "match_type: exact", "case_sensitive: on"}
    found = []
    for rule in re.split(r"\n\s*\n", text):
        lines = {
            line.strip() for line in rule.splitlines() if not line.startswith(("#", "comment:"))
        }
        names = re.findall(r"(?m)^solvable_name: *(\S+)", rule)
        simple = len(lines - usual - {""}) == 1
        found += [(name, simple and not re.search(r"[*?\[]", name)) for name in names]
    return found


def parse_builds(text: str) -> List[Tuple[Rpm, bool]]:
    """Parse the table of `search --details` into builds, and whether each is locked."""
    row = r"^(.*?) *\| (\S+) +\| package +\| (\S+) +\| (\S+) +\| (.*?) *$"
    found = re.findall(row, text, re.MULTILINE)
    if not found:
        raise unreadable("zypper search", text)
    return [(rpm(name, arch, v, title), "l" in state) for state, name, v, arch, title in found]


def parse_candidates(text: str) -> Dict[str, Candidate]:
    """Parse `info --obsoletes`."""
    _, *parts = re.split(r"^Information for package (\S+):$", text, flags=re.MULTILINE)
    found = {}
    for name, description in zip(parts[::2], parts[1::2]):
        fields = dict(re.findall(r"^(\w+) *: ?(.*(?:\n +.*)*)", description, re.MULTILINE))
        if not fields.keys() >= {"Arch", "Version", "Repository"}:
            raise unreadable("zypper info", description)
        build = rpm(name, *(fields[field].strip() for field in ("Arch", "Version", "Repository")))
        obsoletes = re.findall(r"^ *(\S+)", fields.get("Obsoletes", ""), re.MULTILINE)
        found[name] = Candidate(build, set(obsoletes))
    return found


def parse_summary(text: str) -> Optional[Steps]:
    """Parse a dry run; None if it ended before it had a transaction."""
    summary = _stream(text).find("install-summary")
    if summary is None:
        return None
    found: Dict[str, List[Rpm]] = {"added": [], "upgraded": [], "removed": [], "": []}
    for group in summary:
        if group.tag not in _GROUPS:
            raise unreadable("zypper", group.tag)
        for entry in group:
            if entry.get("type", entry.get("kind")) not in (
                "patch",
                "pattern",
                "product",
                "application",
            ):
                found[_GROUPS[group.tag]].append(_package(entry))
    download = int(summary.get("download-size", "0"))
    return Steps(found["added"], found["upgraded"], found["removed"], download)
