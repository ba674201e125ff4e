"""Choose the package manager, by the same signs as Salt's own pkg module."""

import os
from typing import Optional

from .apt import Apt
from .dnf import Dnf
from .dnf_variants import Dnf5, Yum
from .errors import UnsupportedError
from .host import Host
from .manager import Manager
from .zypper import Zypper

_FAMILY_OF_PROVIDER = {"aptpkg": "Debian", "yumpkg": "RedHat", "zypperpkg": "Suse"}


def find_manager(host: Host, os_family: Optional[str], provider: Optional[str]) -> Manager:
    """Return the host's package manager, or raise UnsupportedError."""
    family = _FAMILY_OF_PROVIDER.get(provider or "", os_family)
    if family == "Debian" and host.which("apt-get"):
        return Apt(host)
    if host.exists("/run/ostree-booted") or (
        host.which("transactional-update") and _read_only(host)
    ):
        raise UnsupportedError("This system is updated as an image or a snapshot, not in place.")
    if family == "RedHat":
        dnf = host.which("dnf")
        if dnf and not os.path.realpath(dnf).endswith("/dnf5"):
            return Dnf(host)
        if host.which("dnf5"):
            return Dnf5(host)
        if host.which("yum"):
            return Yum(host)
    if family == "Suse" and host.which("zypper"):
        return Zypper(host)
    if family in _FAMILY_OF_PROVIDER.values():
        raise UnsupportedError(f"This {family} system has none of apt, dnf, yum and zypper.")
    raise UnsupportedError(
        f"Saltern patches with apt, dnf, yum and zypper, but this minion's os_family is "
        f"{os_family!r}. If it derives from a supported system, set `providers: {{pkg: aptpkg}}` "
        "(or yumpkg, or zypperpkg) in the minion's configuration."
    )


def _read_only(host: Host) -> bool:
    return bool(os.statvfs(host.root).f_flag & os.ST_RDONLY)
