"""Choose the package manager, by the same signs as Salt's own pkg module."""

from typing import Optional

from .apt import Apt
from .errors import UnsupportedError
from .host import Host
from .manager import Manager

_FAMILY_OF_PROVIDER = {"aptpkg": "Debian", "yumpkg": "RedHat", "zypperpkg": "Suse"}


def find_manager(host: Host, os_family: Optional[str], provider: Optional[str]) -> Manager:
    """Return the host's package manager, or raise UnsupportedError."""
    family = _FAMILY_OF_PROVIDER.get(provider or "", os_family)
    if family == "Debian" and host.which("apt-get"):
        return Apt(host)
    if family in _FAMILY_OF_PROVIDER.values():
        raise UnsupportedError(f"This {family} system has none of apt, dnf, yum and zypper.")
    raise UnsupportedError(
        f"Saltern patches with apt, dnf, yum and zypper, but this minion's os_family is "
        f"{os_family!r}. If it derives from a supported system, set `providers: {{pkg: aptpkg}}` "
        "(or yumpkg, or zypperpkg) in the minion's configuration."
    )
