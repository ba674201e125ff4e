"""Amazon Linux 2023 is locked to one release, whose repository never changes.

Only the network can tell of a newer one, so a refresh looks and leaves a note for the scans.
"""

import contextlib
import os
from typing import TYPE_CHECKING, Optional

from . import dnf_output, rpm_model
from .dnf_config import settings
from .dnf_output import REPOQUERY
from .errors import HostError
from .files import write_whole
from .host import Host
from .versions import compare_rpm

if TYPE_CHECKING:
    from .dnf import Dnf

_NOTE = "newest-release"


def locked_to(dnf: "Dnf") -> str:
    """Return the release that the host is locked to, or "" if it follows the newest."""
    if not any("releasever" in repository.url for repository in dnf.judged()[1]):
        return ""
    release, configured = dnf.host.os_release(), dnf.config().release()
    if release.get("ID") != "amzn" or not release.get("VERSION_ID", "").startswith("20"):
        return ""
    if configured:
        return "" if configured == "latest" else configured
    versions = [p.version for p in dnf.current().values() if p.name == "system-release"]
    return versions[0].partition("-")[0] if versions else ""


def note(host: Host, newest: str) -> None:
    """Note the newest release, or with "" that it is no longer known."""
    name = host.state_path(_NOTE)
    if not newest:
        with contextlib.suppress(FileNotFoundError):
            os.remove(name)
        return
    host.make_state_dir()
    write_whole(name, newest)


def noted_at(host: Host) -> Optional[float]:
    """Return when a refresh last learned the newest release."""
    name = host.state_path(_NOTE)
    return os.path.getmtime(name) if os.path.exists(name) else None


def newer_than(host: Host, lock: str) -> Optional[str]:
    """Return the newer release, None if there is none, or "" if that is not known."""
    if noted_at(host) is None:
        return ""
    with open(host.state_path(_NOTE), encoding="utf-8") as file:
        newest = file.read()
    return newest if compare_rpm(newest, lock) > 0 else None


def newest_release(dnf: "Dnf") -> str:
    """Ask the repositories; "" if they cannot say, which must not stop the host's patching."""
    # A cache of its own keeps these lists from passing for the host's.
    cache = dnf.host.path("/var/cache/saltern-patch")
    options = [
        *settings(f"cachedir={cache}", f"system_cachedir={cache}"),
        *(f"--repo={repository.id}" for repository in dnf.judged()[1]),
        *("--releasever=latest", "--refresh", "--assumeyes"),
    ]
    try:
        argv = [*dnf.quiet, *options, *dnf.unfiltered, *REPOQUERY, "system-release"]
        found = dnf_output.parse_list(dnf.succeed(dnf.run(argv)).stdout)
    except HostError:
        return ""
    return rpm_model.newest(build.version for build in found).partition("-")[0]
