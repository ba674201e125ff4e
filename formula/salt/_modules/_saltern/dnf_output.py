"""Parsers for what dnf 4, dnf 5 and yum print in the C locale.

Any plugin may print a notice among it. Such a line is passed over, but a damaged row is an error.
"""

import json
import re
from typing import Any, Dict, List, NamedTuple, Tuple

from .errors import unreadable
from .rpm_model import ARCHES, Advisory, Rpm, Steps, parse_nevra, rpm, severity

REPOQUERY = ("repoquery", "--qf", "%{name}.%{arch} %{epoch}:%{version}-%{release} %{repoid}\n")
LOCKED = re.compile(
    r"already locked by|holding the yum lock|Failed to obtain .*lock|create transaction lock"
)

_VERSION = r"[^\s-]+-[^\s-]+"
# A row of a package list, which yum folds to fit 80 columns.
_LISTED = re.compile(rf"^( *)(\S+)\.({ARCHES})\s+({_VERSION})\s+(\S+) *$", re.MULTILINE)
_KIND = re.compile(r"security|bugfix|enhancement|newpackage|unknown|\S+/Sec\.")
_ROW = re.compile(rf" (\S+) +(\w+) +({_VERSION}) +(\S+) +([\d.]+) *([kKMG]?)i?B? *$")
_REPLACED = re.compile(rf" +replacing +(?:(\S+)\.(\w+)|(\S+) +(\w+)) +({_VERSION})(?: .*)?$")
_INCOMING = re.compile(r"^ ?(?:Install|Upgrad|Downgrad|Reinstall)(?:e|ing:)? .*$", re.MULTILINE)
_UNITS = {"": 1, "k": 2**10, "K": 2**10, "M": 2**20, "G": 2**30}
_SECTIONS = {
    "Installing": "added",
    "Upgrading": "upgraded",
    "Updating": "upgraded",
    "Downgrading": "upgraded",
    "Reinstalling": "upgraded",
    "Removing": "removed",
    # These list no package that changes.
    "Skipping": "",
    "Skipped": "",
    "Not": "",
    "(add": "",
    "Enabling": "",
}


def _unwrapped(text: str) -> List[str]:
    """Return the lines, rejoining rows that were folded to fit 80 columns."""
    return re.sub(r"\n {2,}(?! |replacing )", " ", text).splitlines()


class Updates(NamedTuple):
    """What `check-update` lists."""

    newer: List[Rpm]
    # Installed packages, each with a build that obsoletes it or something that it provides.
    obsoleted: List[Tuple[Rpm, Rpm]]


def _rows(text: str) -> List[Tuple[bool, Rpm]]:
    """Return the rows of a package list, and whether each is indented."""
    damaged = re.search(rf"^\S+\.(?:{ARCHES})(?: .*)?$", _LISTED.sub("", text), re.MULTILINE)
    if damaged:
        raise unreadable("the package list", damaged.group())
    return [(bool(indent), rpm(*fields)) for indent, *fields in _LISTED.findall(text)]


def parse_list(text: str) -> List[Rpm]:
    """Parse `list`, giving an installed package the repository that it came from."""
    return [row._replace(repository=row.repository.lstrip("@")) for _, row in _rows(text)]


def parse_obsoletes(text: str) -> List[Tuple[Rpm, Rpm]]:
    """Parse a list in which each build is followed by the packages that it obsoletes."""
    pairs, build = [], None
    for indented, row in _rows(text):
        if not indented:
            build = row
        elif build:
            pairs.append((row, build))
    return pairs


def parse_updates(code: int, text: str) -> Updates:
    """Parse `check-update`, whose exit status is 100 exactly when it lists something."""
    updates, *obsoleting = re.split(r"^Obsoleting [Pp]ackages$", text, flags=re.MULTILINE)
    newer = parse_list(updates)
    if (code == 100) != bool(newer or obsoleting):
        raise unreadable("check-update", f"exit status {code} after {text}")
    return Updates(newer, parse_obsoletes("".join(obsoleting)))


def parse_repositories(text: str) -> Dict[str, bool]:
    """Parse `repolist --all` into whether each repository is enabled."""
    table = re.split(r"^repo id .*$", text, maxsplit=1, flags=re.MULTILINE)[1:]
    # yum marks stale lists with ! or *, and adds the release, the architecture and a count.
    row = r"^[!*]*([^\s/]+)\S* (?:.* )?(enabled|disabled)(?:: +[\d,+]+)? *$"
    return {name: state == "enabled" for name, state in re.findall(row, "".join(table), re.M)}


def parse_transaction(text: str) -> Steps:
    """Parse the table shown before the prompt, checking it against its own summary."""
    table = re.search(
        r"^ ?Package +Arch.*?Size *\n(.*?)^Transaction Summary:?\n(.*)", text, re.M | re.DOTALL
    )
    if not table:
        if re.search(r"^(?:Nothing to do|No packages marked for update)", text, re.M | re.I):
            return Steps([], [], [], 0)
        raise unreadable("the transaction table", text[-200:])

    found: Dict[str, List[Rpm]] = {"added": [], "upgraded": [], "removed": []}
    renames: List[Tuple[Rpm, Rpm]] = []
    section, download, incoming = None, 0.0, None
    for line in _unwrapped(table.group(1)):
        if not line.strip("= "):
            continue
        row, replaced = _ROW.match(line), _REPLACED.match(line)
        if line.split()[0].rstrip(":") in _SECTIONS and not line.startswith(" "):
            section = _SECTIONS[line.split()[0].rstrip(":")]
        elif section == "" and line.startswith(" "):
            continue
        elif section and replaced:
            old = rpm(*filter(None, replaced.groups()))
            found["removed"].append(old)
            renames += [(old, incoming)] if incoming and incoming.name != old.name else []
        elif section and row:
            incoming = rpm(*row.group(1, 2, 3, 4))
            found[section].append(incoming)
            download += 0 if section == "removed" else float(row.group(5)) * _UNITS[row.group(6)]
        else:
            raise unreadable("the transaction table", line)

    counts = re.findall(
        r"(\d+) (?:Dependent )?[Pp]ackage", " ".join(_INCOMING.findall(table.group(2)))
    )
    if sum(map(int, counts)) != len(found["added"]) + len(found["upgraded"]):
        raise unreadable("the transaction table", f"it disagrees with {table.group(2)}")
    return Steps(found["added"], found["upgraded"], found["removed"], int(download), tuple(renames))


def parse_updateinfo(text: str) -> List[Advisory]:
    """Parse `updateinfo list` of dnf 4 and yum, whose rows start with an advisory or a CVE."""
    advisories = []
    for line in filter(str.strip, text.splitlines()):
        fields = line.split()
        fix = parse_nevra(fields[2]) if len(fields) == 3 else None
        if not fix:
            # Two of a row's three fields make it a damaged row.
            named = re.fullmatch(r"[A-Za-z]\S*-\d\S*", fields[0]) and len(fields) > 1
            if named and (_KIND.fullmatch(fields[1]) or parse_nevra(fields[-1])):
                raise unreadable("updateinfo", line)
            continue
        name, kind = fields[:2]
        security = kind == "security" or kind.endswith("/Sec.")
        name, cves = ("", (name,)) if name.startswith("CVE-") else (name, ())
        advisories.append(Advisory(name, security, severity(kind.partition("/")[0]), cves, fix))
    return advisories


def _json_list(text: str) -> Any:
    """Return the JSON array that starts a line and ends one."""
    for start in re.finditer(r"^\[(?=\s*[{\]])", text, re.MULTILINE):
        value, end = json.JSONDecoder().raw_decode(text, start.start())
        if not text[end:].partition("\n")[0].strip():
            return value
    raise ValueError("no JSON array")


def parse_advisory_json(text: str) -> List[Advisory]:
    """Parse dnf 5's `advisory list --json`, with or without --with-cve."""
    advisories = []
    try:
        for entry in _json_list(text):
            fix = parse_nevra(entry["nevra"])
            if not fix:
                raise unreadable("dnf5 advisory", entry["nevra"])
            if "references" in entry:
                cves = tuple(reference["reference_id"] for reference in entry["references"])
                advisories.append(Advisory("", False, "", cves, fix))
            else:
                security = entry["type"] == "security"
                advisories.append(
                    Advisory(entry["name"], security, severity(entry["severity"]), (), fix)
                )
    except (ValueError, KeyError, TypeError):
        raise unreadable("dnf5 advisory", text) from None
    return advisories
