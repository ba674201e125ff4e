"""The repositories through which each vendor of an rpm system publishes its fixes."""

import re
from typing import Dict, List, NamedTuple, Tuple

# When a host needs a channel.
ALWAYS, IF_CONFIGURED, IF_INSTALLED = "always", "if configured or installed", "if installed"


class Channel(NamedTuple):
    """One of a vendor's update repositories."""

    subject: str
    stock: str  # matches "id url" of the vendor's own configuration
    markers: Tuple[str, ...]  # packages that no other repository of the vendor's has
    needed: str = ALWAYS
    mirror: str = ""  # matches "id url" of a mirror, where no marker tells it from its siblings


class Vendor(NamedTuple):
    """How to know a release's update repositories, under whatever id."""

    channels: List[Channel]
    advisories: str  # matches the start of an advisory's id; empty if there are none
    dist: str = ""  # matches the version of a package built for this release
    elsewhere: str = "^$"  # matches "id url" of another release, or of a frozen copy of this one


_CORE = ("glibc", "kernel", "kernel-core", "kernel-default")
_APPSTREAM = ("cloud-init", "gcc", "git-core", "httpd", "rsyslog", "vim-enhanced")
_ANY_BUT_EPEL = "(?!FEDORA)."
_PREFIXES = {"rhel": "RH[SBE]A", "rocky": "RL[SBE]A", "almalinux": "AL[SBE]A", "ol": "EL[SBE]A"}
# In a URL, past the host's name, which may be a number too.
_IN_PATH = r"\w:(?://[^/ ]*|(?=/[^/]))/\S*?"


def vendor(release: Dict[str, str]) -> Vendor:
    """Return what is known of the release that these fields of os-release describe."""
    name, version = release.get("ID", "").lower(), release.get("VERSION_ID", "")
    major = re.escape(version.partition(".")[0])
    if name == "fedora":
        updates = Channel("updates", "^(updates|rawhide) ", _CORE)
        return Vendor([updates], r"FEDORA-\d", rf"\.fc{major}\b")
    if name == "amzn":
        core = "amzn2-core" if major == "2" else "amazonlinux"
        dated = _IN_PATH + r"2023\.\d+\.\d{8}"
        return Vendor([Channel(core, f"^{core} ", _CORE)], "ALAS", rf"\.amzn{major}\b", dated)
    if name in ("opensuse-tumbleweed", "opensuse-slowroll"):
        oss = Channel("repo-oss", r"^(\S+:)?repo-oss |/(tumbleweed|slowroll)/repo/oss", _CORE)
        return Vendor([oss], "", elsewhere="/history/|/leap/")
    if name == "opensuse-leap":
        return _leap(version)
    if name in ("sles", "sles_sap", "sled", "sle_hpc"):
        return _sle(version)
    if name in _PREFIXES or {name, *release.get("ID_LIKE", "").split()} & {"rhel", "centos"}:
        return _enterprise_linux(name, major)
    return Vendor([Channel("updates", "^updates? ", _CORE)], _ANY_BUT_EPEL)


def _enterprise_linux(name: str, major: str) -> Vendor:
    cloudlinux = rf"|^cloudlinux-\w+-server-{major} "
    if major in ("6", "7"):
        rhel = r"^\S*(rhel-\d-[a-z]+(-(eus|aus|e4s|rhui))*-rpms|rhel-server-releases)"
        stock = rf"^(updates|sl-security|ubi-7|ol\d_latest) |{rhel}{cloudlinux}"
        channels = [Channel("updates", stock, _CORE)]
    else:
        channels = [
            Channel("baseos", rf"^\S*baseos{cloudlinux}", _CORE),
            Channel("appstream", rf"^\S*appstream{cloudlinux}", _APPSTREAM, IF_CONFIGURED),
        ]
    if name == "ol":
        channels.append(Channel("UEK", r"^ol\d+_uekr\d", ("kernel-uek",), IF_INSTALLED))
    # A minor release gets no fixes once the next is out, unless they are paid for.
    last = "9" if major == "7" else "10"
    paid = r"\S*(-(eus|aus|e4s|tus)-|cloudlinux)"
    minor = rf"^(?!{paid}).*{_IN_PATH}(?<![\d.]){major}\.(?!{last}\b)\d"
    elsewhere = rf"vault|^ol\d+_u\d|^\S*\b(rhel-|ubi-|ol)(?!{major}[-_])\d|{minor}"
    advisories = "" if name == "centos" else _PREFIXES.get(name, _ANY_BUT_EPEL)
    return Vendor(channels, advisories, rf"[.+]el{major}(?!\d)", elsewhere)


def _leap(version: str) -> Vendor:
    def update(subject: str, part: str) -> str:
        return rf"^(\S+:)?({subject}|update-{part}) |/update/leap/[^/]+/{part}\b"

    elsewhere = rf"/leap/(?!{re.escape(version)}\b)\d|/tumbleweed/"
    if not version.startswith("15."):  # from 16 on, fixes go into the one repository
        oss = Channel("repo-oss", r"^(\S+:)?repo-oss |/leap/[^/]+/repo/oss", _CORE)
        return Vendor([oss], "(open)?SUSE-", elsewhere=elsewhere)
    no_sibling = r"^(?!.*(\bsle\b|backports|non-oss))"
    channels = [Channel("repo-update", update("repo-update", "oss"), (), mirror=no_sibling)]
    if version >= "15.3":
        sle, backports = "repo-sle-update", "repo-backports-update"
        channels += [
            Channel(sle, update(sle, "sle"), _CORE, IF_CONFIGURED),
            Channel(backports, update(backports, "backports"), (), IF_CONFIGURED, "backports"),
        ]
    return Vendor(channels, "(open)?SUSE-", elsewhere=elsewhere)


def _sle(version: str) -> Vendor:
    major, _, pack = version.partition(".")
    if major not in ("12", "15"):  # from 16 on, fixes go into the one repository
        product = rf"sle-product-sles\w*-{re.escape(version)}"
        return Vendor([Channel(f"SLE-Product-SLES-{version}", product, _CORE)], "SUSE-")
    release = major + (f"-SP{pack}" if pack not in ("", "0") else "")
    subject = f"{'SLES' if major == '12' else 'SLE-Module-Basesystem'}{release}-Updates"
    # A pool holds the release as it first shipped.
    elsewhere = rf"-pool\b|{major}[-_]sp(?!{re.escape(pack)})\d"
    return Vendor([Channel(subject, subject, _CORE)], "SUSE-", elsewhere=elsewhere)
