"""Which release of which system the host runs, by its own files."""

import re
from typing import Dict, NamedTuple, Tuple

from .host import Host

_DEBIAN = {"9": "stretch", "10": "buster", "11": "bullseye", "12": "bookworm", "13": "trixie"}
_UBUNTU = {"bionic": "18.04", "focal": "20.04", "jammy": "22.04", "noble": "24.04"}


class Release(NamedTuple):
    """A release, and for a derivative the one that it is built on. Any field may be empty."""

    id: str
    version: str
    codename: str
    support_end: str
    base_id: str
    base_version: str
    base_codename: str

    def as_json(self) -> Dict[str, str]:
        """Return the status's `release`."""
        names = ("id", "version", "support_end", "base_id", "base_version")
        return {name: getattr(self, name) for name in names}


def read_release(host: Host) -> Release:
    """Return the host's release."""
    fields = host.os_release()
    system, version = fields.get("ID", ""), fields.get("VERSION_ID", "")
    # Before its release, Devuan gives two names, as in "freia ceres".
    codename = re.split(r"[ /]", fields.get("VERSION_CODENAME", ""))[0]
    if system == "debian":
        codename = codename or _DEBIAN.get(version, "")
    base = ("", "", "") if system in ("debian", "ubuntu", "rhel") else _base(host, fields)
    return Release(system, version, codename, fields.get("SUPPORT_END", ""), *base)


def _base(host: Host, fields: Dict[str, str]) -> Tuple[str, str, str]:
    like = fields.get("ID_LIKE", "").split()
    if "UBUNTU_CODENAME" in fields or "ubuntu" in like:
        codename = fields.get("UBUNTU_CODENAME") or fields.get("VERSION_CODENAME", "")
        stated = re.search(
            r"(?m)^DISTRIB_RELEASE=\"?([\d.]+)", host.read("/etc/upstream-release/lsb-release")
        ) or re.search(
            rf"(?m)^([\d.]+)[^,]*,[^,]*,{re.escape(codename)},",
            host.read("/usr/share/distro-info/ubuntu.csv"),
        )
        return "ubuntu", stated.group(1) if stated else _UBUNTU.get(codename, ""), codename
    debian = re.match(r"\d+", host.read("/etc/debian_version"))
    if debian:
        major = debian.group()
        return "debian", major, fields.get("DEBIAN_CODENAME") or _DEBIAN.get(major, "")
    platform = re.fullmatch(r"platform:el(\d+)", fields.get("PLATFORM_ID", ""))
    return ("rhel", platform.group(1), "") if platform else ("", "", "")
