"""Find the setting behind a priority. apt has decided what it hides; this only names the cause."""

import re
from fnmatch import fnmatchcase
from typing import Dict, List, NamedTuple, Optional, Tuple

from .apt_output import Archive, Policy, Version
from .model import Installed

_TARGET_RELEASE = 990
_RELEASE_FIELDS = {"o": "origin", "l": "label", "a": "suite", "n": "codename"}


class Pin(NamedTuple):
    """One entry of a preferences file."""

    file: str
    packages: List[str]
    kind: str
    value: str
    priority: int


class Preferences:
    """The host's pins and its default release."""

    def __init__(
        self, preferences: Dict[str, str], settings: Dict[str, str], archives: Dict[str, Archive]
    ) -> None:
        """Take the text of each preferences file and each apt.conf file, in apt's order."""
        pins = [pin for file, text in preferences.items() for pin in _parse(file, text)]
        self._pins = sorted(pins, key=lambda pin: pin.packages == ["*"])
        self._default_release_in = [
            file
            for file, text in settings.items()
            if re.search(r"(?mi)^(?:(?!//)[^#\n])*\bDefault-Release\b", text)
        ]
        self._archives = archives

    def blame(
        self, package: Installed, hidden: Version, chosen: Optional[Version]
    ) -> Optional[Tuple[str, str]]:
        """Return withheld_by and withheld_in for a version that lost to the chosen one."""
        suspects = [hidden] if hidden.priority < 500 or not chosen else [chosen, hidden]
        for offer in suspects:
            for pin in self._pins:
                if (
                    _names(pin, package)
                    and pin.priority == offer.priority
                    and self._fits(pin, offer)
                ):
                    return "pin", pin.file
            if offer.priority == _TARGET_RELEASE and self._default_release_in:
                return "priority", self._default_release_in[-1]
        return None

    def _fits(self, pin: Pin, offer: Version) -> bool:
        if pin.kind == "version":
            return _matches(pin.value, offer.version)
        archives = [self._archives[name] for name in offer.lists if name in self._archives]
        if pin.kind == "origin":
            return any(_matches(pin.value.strip('"'), archive.site) for archive in archives)
        terms = [term.strip().partition("=") for term in pin.value.split(",")]
        wanted = [
            (_RELEASE_FIELDS[key], value) for key, _, value in terms if key in _RELEASE_FIELDS
        ]
        return ("suite", "now") in wanted or any(
            all(_matches(value, getattr(archive, field)) for field, value in wanted)
            for archive in archives
        )


def forbid(policy: Policy, version: str) -> bool:
    """Report whether a pin bans an earlier version, or insists on another."""
    return any(
        offer.priority < 0 and any(not name.endswith("status") for name in offer.lists)
        if offer.version == version
        else offer.priority >= 1000 and offer.version == policy.candidate
        for offer in policy.versions
    )


def _parse(file: str, text: str) -> List[Pin]:
    pins = []
    for stanza in re.split(r"\n\s*\n", text):
        found = re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", stanza)
        fields = {name.lower(): value.strip() for name, value in found}
        kind, _, value = fields.get("pin", "").partition(" ")
        priority = re.match(r"[-+]?\d+", fields.get("pin-priority", "").replace("never", "-32768"))
        if priority:
            packages = fields.get("package", "").split()
            pins.append(Pin(file, packages, kind.lower(), value.strip(), int(priority.group())))
    return pins


def _names(pin: Pin, package: Installed) -> bool:
    return any(
        _matches(word[4:].partition(":")[0], package.source)
        if word.startswith("src:")
        else _matches(word if word.endswith("/") else word.partition(":")[0], package.name)
        for word in pin.packages
    )


def _matches(pattern: str, text: str) -> bool:
    if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
        try:
            return bool(re.search(pattern[1:-1], text, re.IGNORECASE))
        except re.error:  # apt's dialect is not quite Python's
            return False
    return fnmatchcase(text.lower(), pattern.lower())
