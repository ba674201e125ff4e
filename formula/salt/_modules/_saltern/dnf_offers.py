"""Find what dnf or yum would install, and what the host's configuration keeps from it."""

import contextlib
import re
from typing import TYPE_CHECKING, Dict, List, Optional, Set, Tuple

from . import rpm_database, rpm_updateinfo
from .dnf_output import Updates
from .errors import UnresolvableError
from .rpm_model import Rpm, Steps
from .rpm_pending import Offer
from .versions import compare_rpm

if TYPE_CHECKING:
    from .dnf import Dnf

_MODULES = "/etc/dnf/modules.d"


def find(dnf: "Dnf") -> List[Offer]:
    """Return the offers for every installed package."""
    allowed, existing = dnf.check_update(unfiltered=False), dnf.check_update(unfiltered=True)
    steps = Steps([], [], [], 0)
    if any(allowed) or existing.obsoleted:
        with contextlib.suppress(UnresolvableError):
            steps = dnf.upgrade_steps()
    changes = dnf.changes_of(steps)
    offers = [
        _allowed(dnf, build, installable=build.key in changes)
        for build in allowed.newer
        if dnf.is_newer(build)
    ]
    offers += [
        Offer(old.key, new, installable=True, unlisted=True)
        for old, new in steps.renames
        if old.key in changes and not changes[old.key].new
    ]
    settled = {offer.key for offer in offers if offer.installable}
    renames = _other_renames(dnf, allowed.obsoleted + existing.obsoleted, settled)
    return offers + _withheld(dnf, allowed, existing, renames)


def _allowed(dnf: "Dnf", build: Rpm, installable: bool) -> Offer:
    sticky = "" if installable else dnf.config().vendor_file()
    if sticky and _changes_vendor(dnf, build):
        return Offer(build.key, build, False, "vendor", sticky, outranked=True)
    return Offer(build.key, build, installable)


def _other_renames(
    dnf: "Dnf", listed: List[Tuple[Rpm, Rpm]], settled: Set[str]
) -> List[Tuple[Rpm, Rpm]]:
    """Return the replacements that an upgrade would not make, less those listed in error."""
    pairs = {
        (old._replace(repository=""), new)
        for old, new in listed
        if old.name != new.name
        and old.key in dnf.current()
        and old.key not in settled
        and not any(package.name == new.name for package in dnf.current().values())
    }
    obsoletes = {name: dnf.obsoletes(name) for name in sorted({new.name for _, new in pairs})}
    return sorted((old, new) for old, new in pairs if old.name in obsoletes[new.name])


def _withheld(
    dnf: "Dnf", allowed: Updates, existing: Updates, renames: List[Tuple[Rpm, Rpm]]
) -> List[Offer]:
    ceiling = {build.key: build.version for build in allowed.newer}

    def is_hidden(build: Rpm) -> bool:
        passed = build.key not in ceiling or compare_rpm(build.version, ceiling[build.key]) > 0
        return passed and dnf.is_newer(build)

    hidden = [build for build in existing.newer if is_hidden(build)]
    streams = rpm_database.streams_installed(dnf.host) if dnf.has_modules() else {}
    masked = [fix for fix in _masked_fixes(dnf, streams) if is_hidden(fix)]
    names = {build.name for build in [*hidden, *masked, *(new for _, new in renames)]}
    rivals: Dict[str, List[Rpm]] = {}
    for build in dnf.builds(sorted(names)) if names else []:
        rivals.setdefault(build.name, []).append(build)

    def explain(key: str, build: Rpm) -> Optional[Offer]:
        # Builds of streams that are not enabled outrank nothing.
        in_use = [r for r in rivals.get(build.name, []) if _is_modular(r) == _is_modular(build)]
        return dnf.filters().explain(key, build, in_use)

    offers = []
    for newest in hidden:
        # The newest build may be a third party's, with the vendor's own hidden below it.
        lower = [] if _is_modular(newest) else rivals.get(newest.name, [])
        for build in sorted({newest, *lower}):
            if (
                build.key == newest.key
                and is_hidden(build)
                and (build == newest or not _is_modular(build))
            ):
                # What no setting explains, a plugin hides.
                unexplained = Offer(build.key, build, False, "exclude", build.repository, True)
                offers.append(explain(build.key, build) or unexplained)
    visible = {build.key: build.version for build in existing.newer}
    for fix in masked:
        if fix.key not in visible or compare_rpm(fix.version, visible[fix.key]) > 0:
            module = streams.get(fix.name, "").partition(":")[0]
            where = f"{_MODULES}/{module}.module" if module else _MODULES
            offers += [
                Offer(fix.key, build, False, "module", where, outranked=True, unlisted=bool(module))
                for build in rivals.get(fix.name, [])
                if (build.key, build.version) == (fix.key, fix.version)
            ]
    listed = {new for _, new in allowed.obsoleted}
    for old, new in renames:
        offer = None if new in listed else explain(old.key, new)
        offers.append((offer or Offer(old.key, new))._replace(unlisted=True))
    return offers


def _masked_fixes(dnf: "Dnf", streams: Dict[str, str]) -> List[Rpm]:
    """Return the fixes that a choice of module stream may hide.

    They are those of the package's own stream, or for a package from no module, of none.
    """
    if not dnf.has_modules():
        return []
    fixes = [
        advisory.fix
        for advisory in dnf.listed_advisories()
        if advisory.security and advisory.fix.name not in streams and not _is_modular(advisory.fix)
    ]
    enabled = {
        f"{name}:{choice.get('stream')}"
        for name, choice in dnf.config().streams().items()
        if choice.get("state") == "enabled"
    }
    adrift = {name for name, stream in streams.items() if stream not in enabled}
    for repository in dnf.repositories() if adrift else []:
        if repository.has_modules and repository.updateinfo:
            fixes += [
                advisory.fix
                for advisory in rpm_updateinfo.advisories(repository.updateinfo, adrift)
                if advisory.security and advisory.module == streams[advisory.fix.name]
            ]
    return sorted(set(fixes))


def _is_modular(build: Rpm) -> bool:
    return ".module" in build.version


def _changes_vendor(dnf: "Dnf", build: Rpm) -> bool:
    """Report whether a build's vendor is not that of the installed package."""
    form = ["--qf", "vendor=%{vendor}\n"]
    spec = f"{build.name}-{build.version}.{build.arch}"
    texts = (
        dnf.listing(["repoquery", *form, spec]),
        dnf.host.output(["rpm", "-q", *form, build.name]),
    )
    offered, installed = (set(re.findall(r"^vendor=(.*)", text, re.M)) for text in texts)
    return offered.isdisjoint(installed)
