"""The signatures on packages, and their keys. dnf and yum seldom check a repository's lists."""

import re
from typing import TYPE_CHECKING, Optional

from . import signing_keys
from .dnf_config import is_off
from .rpm_model import Steps
from .store import Packages

if TYPE_CHECKING:
    from .dnf import Dnf

# Marks a file whose repository asks for a signature that the tool has yet to check.
SIGNATURE_DUE = "gpgcheck"
_SIGNATURE = "%{RSAHEADER:pgpsig} %{DSAHEADER:pgpsig}"


def checks_signatures(dnf: "Dnf", repository: str) -> bool:
    """Report whether a repository may ask for signatures: only a plain no counts as one."""
    sections = (dnf.config().repository(repository), dnf.config().main)
    if not sections[0]:  # it is named with a variable, or a plugin adds it
        return True
    values = (part.get(name) for part in sections for name in ("pkg_gpgcheck", "gpgcheck"))
    return not is_off(next(filter(None, values), ""))


def unchecked(dnf: "Dnf", packages: Packages) -> Packages:
    """Mark files as needing a good signature, unless they have none and some repository may not."""
    strict = all(checks_signatures(dnf, name) for name in dnf.enabled_ids() or [""])
    query = ["rpm", "--query", "--package", "--nosignature", "--qf", _SIGNATURE]
    return {
        key: p._replace(entry=SIGNATURE_DUE)
        if strict or "Key ID" in dnf.host.output([*query, p.path])
        else p
        for key, p in packages.items()
    }


def unchecked_in(dnf: "Dnf", packages: Packages, steps: Steps) -> Packages:
    """Mark a transaction's files as needing a good signature, if their repositories may ask."""
    exempt = {
        (build.key, build.version)
        for build in steps.incoming
        if not checks_signatures(dnf, build.repository)
    }
    return {
        key: p if (key, p.version) in exempt else p._replace(entry=SIGNATURE_DUE)
        for key, p in packages.items()
    }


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
    done = dnf.host.run(["rpm", "--query", "--qf", rf"{_SIGNATURE}\n", "--", *sorted(names)[:50]])
    return signing_keys.last_expiry(dnf.trusted_keys(), re.findall(r"Key ID (\w{16})", done.stdout))
