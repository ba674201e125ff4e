"""Find what zypper would install, and what the host's configuration keeps from it."""

import contextlib
from typing import TYPE_CHECKING, Callable, Dict, List

from .errors import UnresolvableError
from .rpm_model import Rpm, Steps, by_package, by_version
from .rpm_pending import Offer
from .versions import compare_rpm

if TYPE_CHECKING:
    from .zypper import Zypper


def find(zypper: "Zypper") -> List[Offer]:
    """Return the offers for every installed package."""
    zypper.repositories()  # fails if a list is missing, which any other query would download
    free = {build.key: build for build in zypper.updates() if zypper.is_newer(build)}
    offers = [Offer(key, build, installable=True) for key, build in free.items()]
    offers += _passed_over(zypper, free)
    offers += [offer._replace(installable=True) for offer in _renames(zypper, zypper.upgrade_steps)]
    if not zypper.lock_file():
        return offers
    settled = {offer.key for offer in offers if offer.installable}
    locked = _renames(zypper, zypper.upgrade_steps_without_locks)
    offers += [_locked(zypper, offer) for offer in locked if offer.key not in settled]
    return _with_patch_locks(zypper, offers)


def _passed_over(zypper: "Zypper", free: Dict[str, Rpm]) -> List[Offer]:
    def is_passed_over(build: Rpm) -> bool:
        higher = build.key not in free or compare_rpm(build.version, free[build.key].version) > 0
        return higher and zypper.is_newer(build)

    newest = [build for build in zypper.updates("--all") if is_passed_over(build)]
    # Some versions of zypper leave outranked builds out of that list, but not their patches.
    fixes = [a.fix for a in zypper.listed_advisories() if a.security]
    names = {b.name for b in newest} | {
        fix.name for fix in fixes if is_passed_over(fix._replace(arch=fix.arch or "noarch"))
    }
    if not names:
        return []
    builds, candidates = zypper.builds_and_locks(names), zypper.candidates(names)
    priorities = {repository.id: repository.priority for repository in zypper.repositories()}
    offers = []
    for build, locked in builds:
        if not is_passed_over(build):
            continue
        order = compare_rpm(build.version, candidates[build.name].build.version)
        offer = Offer(build.key, build)
        if order > 0:
            rivals = [rival.repository for rival, _ in builds if rival.name == build.name]
            first = min(rivals, key=priorities.__getitem__)
            outranked = priorities[first] < priorities[build.repository]
            cause, where = ("priority", first) if outranked else ("vendor", build.repository)
            offers.append(Offer(build.key, build, False, cause, where, True, unlisted=True))
        elif locked or build.key in zypper.frozen():
            offers.append(_locked(zypper, offer))
        elif order == 0:
            offers.append(offer)
    return offers


def _renames(zypper: "Zypper", upgrade: Callable[[], Steps]) -> List[Offer]:
    """Pair what an upgrade removes with what obsoletes it; no list of updates shows these."""
    steps = Steps([], [], [], 0)
    with contextlib.suppress(UnresolvableError):
        steps = upgrade()
    names = {build.name for build in steps.incoming}
    gone = [old for old in steps.removed if old.name not in names and old.key in zypper.current()]
    candidates = zypper.candidates(names) if gone and names else {}
    return [
        Offer(
            old.key, new._replace(repository=candidates[new.name].build.repository), unlisted=True
        )
        for old in gone
        for new in steps.incoming
        if old.name in candidates[new.name].obsoletes
    ]


def _with_patch_locks(zypper: "Zypper", offers: List[Offer]) -> List[Offer]:
    """Hold the builds of a locked patch. `zypper patch` would, though `zypper update` does not."""
    by_name = by_package(zypper.listed_advisories())
    locked = {patch.name for patch in zypper.patches() if patch.locked} if by_name else set()

    def is_locked(build: Rpm) -> bool:
        # A later patch that is not locked supersedes one that is.
        settled = [
            advisory
            for advisory in by_name.get(build.name, [])
            if compare_rpm(advisory.fix.version, build.version) <= 0
        ]
        last = max(settled, key=lambda advisory: by_version(advisory.fix.version), default=None)
        return last is not None and last.name in locked

    return [_locked(zypper, o) if not o.withheld_by and is_locked(o.build) else o for o in offers]


def _locked(zypper: "Zypper", offer: Offer) -> Offer:
    return offer._replace(installable=False, withheld_by="lock", withheld_in=zypper.lock_file())
