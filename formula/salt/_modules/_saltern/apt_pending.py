"""Find what apt would install, and what the host's settings keep from it."""

from typing import TYPE_CHECKING, List, Set

from . import apt_kernels, apt_output
from .apt_fixes import Fixes
from .apt_output import DpkgEntry, Policy, Version
from .apt_pins import Preferences
from .errors import UnresolvableError
from .kernels import running_release
from .model import Installed, Pending
from .scan_limits import check_update_count
from .versions import compare_deb

if TYPE_CHECKING:
    from .apt import Apt


def find(apt: "Apt", entries: List[DpkgEntry], fixes: Fixes) -> List[Pending]:
    """Return the updates of the installed packages."""
    return [
        *_offered(apt, entries, fixes),
        *_outranked(apt, entries, fixes),
        *_unrequested_kernel(apt, [entry.package for entry in entries], fixes),
    ]


def _offered(apt: "Apt", entries: List[DpkgEntry], fixes: Fixes) -> List[Pending]:
    """Return the updates to apt's candidates."""
    outdated = []
    for entry in entries:
        newer = _newer_versions(entry.package.version, fixes.policies[entry.package.key])
        if newer:
            outdated.append((entry, newer))
    if not outdated:
        return []
    # The time that apt takes over an upgrade grows with the square of its size.
    check_update_count(len(outdated))

    try:
        installable = apt.preview(full=False)
    except UnresolvableError:  # broken dependencies: updates are due, but none can go in
        installable = {}
    phasing = any(newer[0].phased for _, newer in outdated)
    phased = _deferred_by_phasing(apt) if phasing else set()

    found = []
    for (package, held, *_), newer in outdated:
        update = _update(package, newer, fixes)
        if held:
            update = update._replace(state="held", withheld_by="hold")
        elif package.key in installable:
            update = update._replace(state="installable")
        elif package.key in phased and update.security != "yes":
            update = update._replace(state="phased")
        found.append(update)
    return found


def _outranked(apt: "Apt", entries: List[DpkgEntry], fixes: Fixes) -> List[Pending]:
    """Return the fixes that lie beyond apt's candidates."""
    preferences = Preferences(
        apt.config.texts("preferences"), apt.config.texts("conf"), fixes.archives
    )
    found = []
    for package, *_ in entries:
        hidden = fixes.outranked(package)
        if hidden:
            update = _update(package, [hidden], fixes)
            cause = preferences.blame(package, hidden, fixes.policies[package.key].chosen())
            by, where = cause or ("priority", update.origin)
            found.append(update._replace(state="held", withheld_by=by, withheld_in=where))
    return found


def _unrequested_kernel(apt: "Apt", installed: List[Installed], fixes: Fixes) -> List[Pending]:
    """Return the kernel that the host would be offered if it had its metapackage."""
    package = apt_kernels.newest_packaged(running_release(apt.host), installed)
    kernel = apt_kernels.image(package.name) if package else None
    if not package or not kernel or apt.host.in_container():
        return []
    present = apt_kernels.metapackages(other.key for other in installed)
    depends = apt.dpkg.show(apt_kernels.DEPENDS_FORMAT, present) if present else ""
    if apt_kernels.brought(depends, kernel):
        return []

    names = apt.apt_cache("pkgnames", [apt_kernels.PREFIX]).split()
    later = apt_kernels.updates(names, kernel)
    absent = apt_kernels.metapackages(set(names) - set(present))
    if not later or not absent:
        return []
    # A kernel that no metapackage asks for yet has not been released.
    bringers = apt_kernels.succeeding(apt.apt_cache("show", absent), kernel, later)
    later = [name for name in later if name in bringers]
    text = apt.apt_cache("policy", later) if later else ""
    policies = {
        key.partition(":")[0]: policy
        for key, policy in apt_output.parse_policies(text, apt.dpkg.native).items()
    }
    offers = [
        (name, offer)
        for name in later
        for offer in policies[name].versions
        if offer.priority >= 500 or fixes.security([offer]) == "yes"
    ]
    if not offers:
        return []
    update = _update(package, [offer for _, offer in offers], fixes)
    bringer = bringers[offers[0][0]]
    return [update._replace(state="held", withheld_by="metapackage", withheld_in=bringer)]


def _deferred_by_phasing(apt: "Apt") -> Set[str]:
    """Ask apt twice, because many versions of it call these packages "kept back"."""
    everything = ["-o", "APT::Get::Always-Include-Phased-Updates=true"]
    try:
        return set(apt.simulate([*everything, "dist-upgrade"])) - set(apt.preview(full=True))
    except UnresolvableError:
        return set()


def _newer_versions(installed: str, policy: Policy) -> List[Version]:
    """Return the versions after the installed one, from the candidate down."""
    candidate = policy.candidate
    if candidate is None or candidate == installed:
        return []
    return [
        offer
        for offer in policy.versions
        if compare_deb(installed, offer.version) < 0 <= compare_deb(candidate, offer.version)
    ]


def _update(package: Installed, newer: List[Version], fixes: Fixes) -> Pending:
    """Return the update to the first of these versions, as kept back until more is known."""
    key, name, arch, version, source, *_ = package
    origin, security = fixes.origin(newer[0]), fixes.security(newer)
    return Pending(
        key, name, arch, version, newer[0].version, source, origin, security, "kept_back"
    )
