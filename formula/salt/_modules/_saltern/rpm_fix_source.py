"""Decide whether an rpm system's repositories would show its vendor's fixes."""

import re
from typing import Callable, List, Sequence, Set, Tuple

from . import rpm_updateinfo
from .model import FixSource
from .rpm_model import Rpm
from .rpm_repository import Repository
from .rpm_vendors import ALWAYS, IF_CONFIGURED, Channel, Vendor

_NO_FIXES = r"^\S*(debug|source|beta|testing|\b(media|dvd|cdrom|iso)\b)|^\S* (cd|dvd|iso|hd):"
_EXTENDED = (
    r"^\S*((rhel|centos|oracle|\bol|alma|rocky|cloudlinux|tuxcare)\S*[-_](els|esu)\b|-ltss-)"
)
_VENDORS_SITE = r"://[^/]*\b(redhat|rockylinux|almalinux|oracle|centos|fedoraproject|(open)?suse)\."
# Returns every build on offer of the packages with these names.
Builds = Callable[[Sequence[str]], List[Rpm]]


def judge(
    vendor: Vendor, repositories: List[Repository], installed: Set[str], builds: Builds
) -> Tuple[FixSource, List[Repository]]:
    """Return the verdict, and the repositories that carry the vendor's fixes."""
    usable = [r for r in repositories if not _matches(_NO_FIXES, r)]
    extended = [r for r in usable if r.has_packages and _matches(_EXTENDED, r)]
    current = [r for r in usable if not _matches(vendor.elsewhere, r)]
    filled = tuple(sorted(r.id for r in repositories if r.has_packages))
    sources, gaps = list(extended), []
    for channel in vendor.channels:
        stock = [r for r in current if _matches(channel.stock, r)]
        if not _is_needed(channel, bool(stock), installed):
            continue
        found = [r for r in stock if r.has_packages and _is_kept_current(vendor, r)]
        found = found or _mirrors(vendor, channel, current, builds)
        sources += found
        if not (found or extended):
            gaps.append((_gap(stock), channel.subject))
    gaps += [("disabled", r.id) for r in _updates_of_enabled_pools(repositories) if not r.enabled]
    state, subject = gaps[0] if gaps else ("ok", "")
    return FixSource(state, subject, bool(extended), filled), sources


def is_stock(vendor: Vendor, repository: Repository) -> bool:
    """Report whether a repository is named like one that has the vendor's fixes."""
    patterns = [_EXTENDED, *(channel.stock for channel in vendor.channels)]
    named = any(_matches(pattern, repository) for pattern in patterns)
    return named and not any(_matches(p, repository) for p in (_NO_FIXES, vendor.elsewhere))


def _matches(pattern: str, repository: Repository) -> bool:
    return bool(re.search(pattern, f"{repository.id} {repository.url}", re.IGNORECASE))


def _is_needed(channel: Channel, configured: bool, installed: Set[str]) -> bool:
    if channel.needed == ALWAYS or (channel.needed == IF_CONFIGURED and configured):
        return True
    return not installed.isdisjoint(channel.markers)


def _gap(stock: List[Repository]) -> str:
    enabled = [repository for repository in stock if repository.enabled]
    if not enabled:
        return "disabled" if stock else "missing"
    return "missing" if any(repository.has_packages for repository in enabled) else "empty"


def _is_kept_current(vendor: Vendor, repository: Repository) -> bool:
    """Tell a repository from a copy of the install media, which often gets the same id."""
    if repository.updateinfo or not repository.url or _matches(_VENDORS_SITE, repository):
        return True
    return not vendor.advisories and not re.match("(file|dir):", repository.url)


def _mirrors(
    vendor: Vendor, channel: Channel, repositories: List[Repository], builds: Builds
) -> List[Repository]:
    """Return the repositories whose content shows them to carry the channel."""
    candidates = [r for r in repositories if r.has_packages and _matches(channel.mirror, r)]
    offered = builds(channel.markers) if candidates and channel.markers else []
    found = []
    for repository in candidates:
        marks = {
            (build.name, build.version)
            for build in offered
            if build.repository == repository.id and re.search(vendor.dist, build.version)
        }
        if channel.markers and not marks:
            continue
        publisher = rpm_updateinfo.first_id(repository.updateinfo)
        if publisher and vendor.advisories:
            evident = bool(re.match(vendor.advisories, publisher))
        else:
            # Install media hold one build of each package. So does a rolling release.
            rolling = not (vendor.advisories or vendor.dist) and _is_kept_current(
                vendor, repository
            )
            names = {name for name, _ in marks}
            whole = "glibc" in names or "glibc" not in channel.markers  # not just someone's kernels
            evident = whole and (rolling or len(marks) > len(names))
        if evident:
            found.append(repository)
    return found


def _updates_of_enabled_pools(repositories: List[Repository]) -> List[Repository]:
    """SUSE pairs each module's packages as first shipped with a repository of their updates."""
    pools = [r.id.lower() for r in repositories if r.enabled and not _matches(_NO_FIXES, r)]
    wanted = {name.replace("-pool", "-updates") for name in pools if "-pool" in name}
    return [repository for repository in repositories if repository.id.lower() in wanted]
