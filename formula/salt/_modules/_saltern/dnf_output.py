"""Parsers for what dnf 4, dnf 5 and yum print in the C locale."""

import json
import re
from typing import Dict, List

from .errors import unreadable
from .rpm_model import Advisory, Rpm, Steps, parse_nevra, rpm, severity

_VERSION = r"[^\s-]+-[^\s-]+"
_OFFER = re.compile(rf"(\S+)\.(\w+) +({_VERSION}) +(\S+) *$")
_ROW = re.compile(rf" (\S+) +(\w+) +({_VERSION}) +\S+ +([\d.]+) *([kKMG]?)i?B? *$")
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


def parse_offers(code: int, text: str) -> List[Rpm]:
    """Parse `check-update`, whose exit status is 100 exactly when it lists something."""
    updates, *obsoleting = re.split(r"^Obsoleting [Pp]ackages$", text, flags=re.MULTILINE)
    offers = []
    for line in _unwrapped(updates):
        match = _OFFER.match(line)
        if match:
            offers.append(rpm(*match.groups()))
        elif re.match(r"\S+\.\w+(?: |$)", line):  # anything else is a heading or a plugin's remark
            raise unreadable("check-update", line)
    if (code == 100) != bool(offers or obsoleting):
        raise unreadable("check-update", f"exit status {code} after {text}")
    return offers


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
    section, download = None, 0.0
    for line in _unwrapped(table.group(1)):
        if not line.strip("= "):
            continue
        row, replaced = _ROW.match(line), _REPLACED.match(line)
        if line.split()[0].rstrip(":") in _SECTIONS and not line.startswith(" "):
            section = _SECTIONS[line.split()[0].rstrip(":")]
        elif section == "" and line.startswith(" "):
            continue
        elif section and replaced:
            found["removed"].append(rpm(*filter(None, replaced.groups())))
        elif section and row:
            found[section].append(rpm(*row.group(1, 2, 3)))
            download += 0 if section == "removed" else float(row.group(4)) * _UNITS[row.group(5)]
        else:
            raise unreadable("the transaction table", line)

    counts = re.findall(r"\d+", " ".join(_INCOMING.findall(table.group(2))))
    if sum(map(int, counts)) != len(found["added"]) + len(found["upgraded"]):
        raise unreadable("the transaction table", f"it disagrees with {table.group(2)}")
    return Steps(found["added"], found["upgraded"], found["removed"], int(download))


def parse_updateinfo(text: str) -> List[Advisory]:
    """Parse `updateinfo list` of dnf 4 and yum, whose rows start with an advisory or a CVE."""
    advisories = []
    for line in filter(str.strip, text.splitlines()):
        fields = line.split()
        fix = parse_nevra(fields[2]) if len(fields) == 3 else None
        if not fix:
            raise unreadable("updateinfo", line)
        name, kind = fields[:2]
        security = kind == "security" or kind.endswith("/Sec.")
        name, cves = ("", (name,)) if name.startswith("CVE-") else (name, ())
        advisories.append(Advisory(name, security, severity(kind.partition("/")[0]), cves, fix))
    return advisories


def parse_advisory_json(text: str) -> List[Advisory]:
    """Parse dnf 5's `advisory list --json`, with or without --with-cve."""
    advisories = []
    try:
        for entry in json.loads(text):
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
