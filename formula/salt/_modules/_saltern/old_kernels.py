"""mode: kernels. Decide which kernels can go. Nothing here changes the host."""

import re
from typing import Dict, List, Set

from . import kernel_packages, kernels, planning
from .errors import OutdatedPlanError, UnresolvableError
from .manager import Manager, Transaction
from .model import Changes, Installed, describe, listing, plain_key
from .planning import Proposal
from .request import Request

# A release that one of these names may be the one that boots, or one that an admin wants kept.
_CHOICES = (
    *kernels.PINS,
    "/etc/kernel/proxmox-boot-manual-kernels",
    "/etc/kernel/pve-efiboot-manual-kernels",
    "/etc/default/grub",
    "/boot/grub/grubenv",
    "/boot/grub2/grubenv",
    "/boot/loader/loader.conf",
)


def propose(manager: Manager, request: Request) -> Proposal:
    """Return the removal of the old kernels, or of those among them that a plan names."""
    found = removable(manager)
    if request.plan is not None:
        versions = manager.versions()
        planned = {(plain_key(key), old) for key, (old, _) in request.plan.items()}
        found = {
            release: parts
            for release, parts in found.items()
            if all((part.key, part.version) in planned for part in parts)
        }
        remaining = {key: c for key, c in request.plan.items() if versions.get(key, "") != c.new}
    try:
        changes = manager.erasure(_all(found)) if found else {}
    except UnresolvableError as error:
        raise OutdatedPlanError(str(error)) from error
    if request.plan is not None and changes != remaining:
        spared = [describe(key, c) for key, c in remaining.items() if key not in changes]
        reason = planning.describe_difference(remaining, changes)
        if spared:
            reason = f"these would not remove an old kernel: {listing(spared)}."
        raise OutdatedPlanError(reason)
    remarks = [f"Old kernels: {listing(found)}."] if found else []
    return Proposal(Transaction(changes, {}), remarks=remarks)


def removable(manager: Manager) -> Dict[str, List[Installed]]:
    """Return the packages of each kernel that can go with nothing else, by its release."""
    installed = manager.installed()
    releases = set(kernels.installed_releases(manager.host, installed))
    if len(releases) < 2:
        return {}
    parts = {release: kernel_packages.of_release(release, installed) for release in releases}
    wanted = _wanted(manager, parts, installed)
    staying = {part for release in wanted for part in parts[release]}
    found = {
        release: [part for part in parts[release] if part not in staying]
        for release in sorted(releases - wanted, key=kernels.release_order)
        # On rpm systems the flavours of one build are told apart by nothing but their names.
        if not any(part in staying and part.name.startswith("kernel") for part in parts[release])
    }
    found = {release: own for release, own in found.items() if own}
    if not found or _can_go(manager, found):
        return found
    going: Dict[str, List[Installed]] = {}
    for release, own in found.items():
        if _can_go(manager, {**going, release: own}):
            going[release] = own
    return going


def _wanted(
    manager: Manager, parts: Dict[str, List[Installed]], installed: List[Installed]
) -> Set[str]:
    running = kernels.running_release(manager.host)
    if not running:
        return set(parts)
    groups = [
        list(parts),
        [release for release in parts if parts[release]],
    ]  # one may be hand-built
    if running not in parts:  # nothing shows that the newest boots, least of all if unfinished
        unfinished = set(manager.half_configured())
        groups.append([r for r in parts if unfinished.isdisjoint(p.key for p in parts[r])])
    wanted = {
        max(
            (r for r in group if kernels.same_flavour(r, each, installed)),
            key=kernels.release_order,
        )
        for group in groups
        for each in group
    }
    chosen = "\n".join(re.sub(r"(?m)^\s*#.*", "", manager.host.read(name)) for name in _CHOICES)
    wanted |= {release for release in parts if release == running or release in chosen}
    holds = manager.holds() if wanted != set(parts) else set()
    return wanted | {r for r in parts if not holds.isdisjoint(part.key for part in parts[r])}


def _can_go(manager: Manager, found: Dict[str, List[Installed]]) -> bool:
    try:
        changes: Changes = manager.erasure(_all(found))
    except UnresolvableError:
        return False
    return bool(changes)


def _all(found: Dict[str, List[Installed]]) -> List[Installed]:
    return sorted({part for parts in found.values() for part in parts})
