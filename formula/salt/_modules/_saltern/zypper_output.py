"""Parsers for what zypper prints in the C locale."""

import re
from typing import Dict, List, NamedTuple, Optional, Set, Tuple
from xml.etree import ElementTree

from .errors import unreadable
from .rpm_model import Advisory, Rpm, Steps, rpm, severity

_ARCH_SUFFIX = re.compile(r"(.+)\.(noarch|x86_64|i[3-6]86|aarch64|ppc64le|s390x|armv7hl|riscv64)$")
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


def _stream(text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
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
        stream = ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return text
    found = stream.findall("message[@type='error']") + stream.findall("prompt/description")
    return "\n".join(element.text or "" for element in found)


def parse_repositories(text: str) -> List[str]:
    """Parse `repos` into the aliases of the enabled repositories."""
    repositories = _required(text, "repo-list")
    return [entry.get("alias", "") for entry in repositories if entry.get("enabled") == "1"]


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
            advisories.append(Advisory(*patch, fix))
    return advisories


def parse_locked(text: str) -> Set[str]:
    """Parse the table of `search --installed-only` into the locked names; its XML omits locks."""
    if not re.search(r"^S +\| Name ", text, re.MULTILINE):
        raise unreadable("zypper search", text)
    return set(re.findall(r"^[iv]l +\| (\S+)", text, re.MULTILINE))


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
