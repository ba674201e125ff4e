"""Find the key that signs a repository's packages. dnf and yum seldom check its lists."""

import re
from typing import TYPE_CHECKING, Optional

from . import signing_keys

if TYPE_CHECKING:
    from .dnf import Dnf

SIGNATURE = "%{RSAHEADER:pgpsig} %{DSAHEADER:pgpsig}"


def expiry(dnf: "Dnf", repository: str) -> Optional[int]:
    """Return when the last of the keys that a repository's `gpgkey` names expires."""
    addresses = dnf.config().repository(repository).get("gpgkey", "").replace(",", " ").split()
    release = dnf.host.os_release().get("VERSION_ID", "").partition(".")[0]
    files = [re.sub(r"\$\{?releasever\}?", release, a[5:]) for a in addresses if a[:5] == "file:"]
    keys = signing_keys.expiries(signing_keys.read(dnf.host.path(name)) for name in files)
    if keys or not addresses:
        return signing_keys.last_expiry(keys, keys)
    return _imported(dnf, repository)


def _imported(dnf: "Dnf", repository: str) -> Optional[int]:
    """A key that lies on a server is known by the packages that it has signed."""
    names = dnf.installed_from().get(repository)
    if not names:
        return None
    done = dnf.host.run(["rpm", "--query", "--qf", rf"{SIGNATURE}\n", "--", *sorted(names)[:50]])
    return signing_keys.last_expiry(dnf.trusted_keys(), re.findall(r"Key ID (\w{16})", done.stdout))
