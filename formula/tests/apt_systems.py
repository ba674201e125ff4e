"""Debian's family as each member ships: its os-release and its archives' Release fields."""

import unittest
from typing import Dict, NamedTuple, Optional

from apt_root import DEBIAN_12, AptRoot, Suites


class System(NamedTuple):
    os_release: str
    debian_version: str
    suites: Suites


def archive(origin: str, suite: str, codename: str, label: str = "") -> Dict[str, str]:
    return {"Origin": origin, "Suite": suite, "Codename": codename, "Label": label or origin}


def debian(codename: str, suite: str, origin: str = "Debian") -> Suites:
    return {
        codename + end: archive(origin, suite + end, codename + end, origin + label)
        for end, label in (("", ""), ("-updates", ""), ("-security", "-Security"))
    }


def ubuntu(codename: str) -> Suites:
    ends = ("", "-updates", "-backports", "-security")
    return {codename + end: archive("Ubuntu", codename + end, codename) for end in ends}


def named(system: str, version: str, codename: str, more: str = "") -> str:
    return f'ID={system}\nVERSION_ID="{version}"\nVERSION_CODENAME={codename}\n{more}'


BOOKWORM = debian("bookworm", "oldstable")
SID = {"sid": archive("Debian", "unstable", "sid")}
PI = {"pi": archive("Raspberry Pi Foundation", "oldstable", "bookworm")}
ESM = {"jammy-infra-security": archive("UbuntuESM", "jammy-infra-security", "jammy")}
JAMMY = "UBUNTU_CODENAME=jammy\n"
FORKY = "ID=debian\nVERSION_CODENAME=forky\n"
SYSTEMS = {
    "Debian 10": System(
        named("debian", "10", "buster"),
        "10.13",
        {
            "buster": archive("Debian", "oldoldstable", "buster"),
            "buster/updates": archive("Debian", "oldoldstable", "buster", "Debian-Security"),
        },
    ),
    "Debian 11": System(
        named("debian", "11", "bullseye"), "11.11", debian("bullseye", "oldoldstable")
    ),
    "Debian 12": System(DEBIAN_12, "12.15", BOOKWORM),
    "Debian 13": System(named("debian", "13", "trixie"), "13.2", debian("trixie", "stable")),
    "testing": System(FORKY, "forky/sid", {"forky": archive("Debian", "testing", "forky")}),
    "frozen testing": System(
        named("debian", "14", "forky"), "14.0", {"forky": archive("Debian", "testing", "forky")}
    ),
    "sid": System(FORKY, "forky/sid", SID),
    "frozen sid": System(named("debian", "14", "forky"), "14.0", SID),
    "Ubuntu": System(named("ubuntu", "22.04", "jammy", JAMMY), "bookworm/sid", ubuntu("jammy")),
    "Mint": System(
        named("linuxmint", "21.3", "virginia", JAMMY),
        "bookworm/sid",
        {**ubuntu("jammy"), "virginia": archive("linuxmint", "virginia", "virginia")},
    ),
    "LMDE": System(
        named("linuxmint", "6", "faye", "DEBIAN_CODENAME=bookworm\n"),
        "12.1",
        {**BOOKWORM, "faye": archive("linuxmint", "faye", "faye")},
    ),
    "Proxmox": System(
        DEBIAN_12, "12.15", {**BOOKWORM, "pve": archive("Proxmox", "oldstable", "bookworm")}
    ),
    "Raspberry Pi OS": System(DEBIAN_12, "12.15", {**BOOKWORM, **PI}),
    "Raspbian": System(
        named("raspbian", "12", "bookworm"),
        "12.15",
        {"bookworm": archive("Raspbian", "oldstable", "bookworm"), **PI},
    ),
    "Devuan": System(
        named("devuan", "5", "daedalus"), "12.1", debian("daedalus", "oldstable", "Devuan")
    ),
    "Kali": System(
        named("kali", "2026.3", "kali-rolling"),
        "kali-rolling",
        {"kali-rolling": archive("Kali", "kali-rolling", "kali-rolling")},
    ),
}


def stock(test: unittest.TestCase, name: str, more: Optional[Suites] = None) -> AptRoot:
    """Return a fully patched system, every one of whose archives offers its libc6."""
    system = SYSTEMS[name]
    host = AptRoot(test, {**system.suites, **(more or {})}, system.os_release)
    host.write("/etc/debian_version", system.debian_version + "\n")
    host.install("libc6", "1", Source="glibc")
    for suite in system.suites:
        host.publish("libc6", "1", suite, Source="glibc")
    return host
