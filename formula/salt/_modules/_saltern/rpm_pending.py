"""Turn the versions on offer for an installed package into its pending updates."""

from typing import Any, Dict, List, NamedTuple, Set

from .model import Installed, Pending
from .rpm_model import SEVERITIES, Advisory, Rpm, by_version
from .versions import compare_rpm


class Offer(NamedTuple):
    """A build that could take the place of the installed package `key`."""

    key: str
    build: Rpm
    installable: bool = False
    withheld_by: str = ""
    withheld_in: str = ""
    # The host prefers another source for the package, so this counts only if it is a fix.
    outranked: bool = False
    # The tool does not list this build's advisories.
    unlisted: bool = False


class Evidence(NamedTuple):
    """What the advisories say, and how far their silence can be trusted."""

    advisories: Dict[str, List[Advisory]]  # by package name
    failed: Set[Offer]  # whose advisories could not be read
    complete: Set[str]  # repositories that announce every fix
    explicit: Set[str]  # repositories that vouch only for the builds that they announce


def choose(package: Installed, offers: List[Offer], evidence: Evidence) -> List[Pending]:
    """Return the update that the host allows, and one that it withholds if that counts.

    Beside an allowed update, or where outranked, a withheld one counts only for a further fix.
    """

    def fixes(offer: Offer) -> Set[Advisory]:
        return {a for a in _advisories(package, offer.build, evidence.advisories) if a.security}

    def rank(offer: Offer) -> Any:
        # The tools prefer a replacement to an update. Of several, one with a fix speaks for all.
        renamed = offer.build.name != package.name
        fixing = renamed and bool(fixes(offer))
        return offer.installable, renamed, fixing, by_version(offer.build.version), offer.build

    offers = sorted(offers, key=rank, reverse=True)
    allowed = [offer for offer in offers if not offer.withheld_by][:1]
    if allowed and allowed[0].build.name != package.name:
        return [_describe(package, allowed[0], evidence)]

    settled = fixes(allowed[0]) if allowed else set()
    withheld = sorted((o for o in offers if o.withheld_by), key=lambda offer: offer.outranked)
    counted = [offer for offer in withheld if fixes(offer) - settled]
    # A third party's higher version spans the vendor's fix too, but is not what is missing.
    counted.sort(
        key=lambda o: o.outranked and all(a.fix.version != o.build.version for a in fixes(o))
    )
    counted += [o for o in withheld if o in evidence.failed or not (allowed or o.outranked)]
    return [_describe(package, offer, evidence) for offer in allowed + counted[:1]]


def _describe(package: Installed, offer: Offer, evidence: Evidence) -> Pending:
    build = offer.build
    relevant = _advisories(package, build, evidence.advisories)
    severities = [advisory.severity for advisory in relevant if advisory.security]
    announced = any(advisory.fix.version == build.version for advisory in relevant)
    known = offer not in evidence.failed and (
        build.repository in evidence.complete
        or (build.repository in evidence.explicit and announced)
    )
    return Pending(
        package.key,
        package.name,
        package.arch,
        installed=package.version,
        candidate=build.version,
        source=package.source,
        origin=build.repository,
        security="yes" if severities else "no" if known else "unknown",
        state="held" if offer.withheld_by else "installable" if offer.installable else "kept_back",
        advisories=tuple(sorted({advisory.name for advisory in relevant if advisory.name})),
        severity=max(severities, key=SEVERITIES.index, default=""),
        cves=tuple(sorted({cve for advisory in relevant for cve in advisory.cves})),
        withheld_by=offer.withheld_by,
        withheld_in=offer.withheld_in,
        replaced_by=build.key if build.name != package.name else "",
    )


def _advisories(
    package: Installed, build: Rpm, advisories: Dict[str, List[Advisory]]
) -> List[Advisory]:
    """Return the advisories that moving to this build would settle."""

    def between(name: str, after: str, until: str) -> List[Advisory]:
        return [
            advisory
            for advisory in advisories.get(name, [])
            if advisory.fix.arch in ("", package.arch, build.arch)
            and (not after or compare_rpm(after, advisory.fix.version) < 0)
            and (not until or compare_rpm(advisory.fix.version, until) <= 0)
        ]

    if build.name == package.name:
        return between(package.name, package.version, build.version)
    # A replacement may count its versions afresh.
    continues = compare_rpm(package.version, build.version) < 0
    after = package.version if continues else ""
    return between(package.name, package.version, "") + between(build.name, after, build.version)
