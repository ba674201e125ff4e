"""Which of apt's lists carry the vendor's fixes, and which updates are such fixes."""

import re
from typing import Dict, Iterable, List, Optional, Set, Tuple

from .apt_output import Archive, Policy, Version
from .apt_sources import Source
from .apt_vendor import ROLLING_SUITES, Vendor
from .model import FixSource, Installed
from .versions import compare_deb

_NEVER = -32768  # Pin-Priority: never
# Every security archive soon has one of these source packages, and a stranger has no cause to.
_BASE_SOURCES = {"glibc", "openssl", "systemd", "perl", "gnutls28", "openssh", "curl", "tzdata"}
# Their kernel and their own programs get no fixes from Debian.
_PRODUCTS = {
    "pve-manager": "Proxmox VE",
    "proxmox-backup-server": "Proxmox Backup Server",
    "pmg-api": "Proxmox Mail Gateway",
}


class Fixes:
    """A reading of the lists at hand. Lists go by their descriptions in `apt-cache policy`."""

    def __init__(
        self,
        vendor: Vendor,
        sources: List[Source],
        archives: Dict[str, Archive],
        installed: List[Installed],
        policies: Dict[str, Policy],
        native: str,
    ) -> None:
        self.archives, self.policies = archives, policies
        self._vendor, self._sources = vendor, sources
        self._installed, self._native = installed, native
        self._base_lists = self._offering(p for p in installed if p.source in _BASE_SOURCES)
        self._security = [s for s in sources if vendor.is_security(s) or self._is_mirror(s)]
        self._elts = [s for s in sources if vendor.is_elts(s)]
        # A host without a subscription can have Ubuntu Pro's lists, only to advertise them.
        self._pro = [s for s in sources if vendor.is_pro(s) and self._priority(s) > _NEVER]
        self._mixed = self._mixed_sources()
        self._fix_lists = _lists(self._security + self._elts + self._pro)
        self._mixed_lists = _lists(self._mixed)
        self._point_lists = _lists(
            s for s in sources if s.origin == "debian" and vendor.is_of_release(s)
        )
        self._gap = self._find_gap()

    def source(self, disabled: Set[str]) -> FixSource:
        """Return whether fixes would be seen, given the suites that are turned off."""
        state, subject = self._gap or ("ok", self._vendor.wanted())
        wanted = self._vendor.security_suites()
        if self._vendor.rolling or self._vendor.single_archive:
            wanted = self._vendor.codenames | (ROLLING_SUITES if self._vendor.rolling else set())
        if state == "missing" and subject == self._vendor.wanted() and wanted & disabled:
            state = "disabled"
        infra = [s for s in self._pro if any(n.endswith("-infra-security") for n in s.names)]
        filled = (i.description for s in self._sources for i in s.indexes if i.filled)
        return FixSource(
            state,
            subject,
            extended=any(
                self._has_packages(s) and self._priority(s) > 0 for s in infra + self._elts
            ),
            repositories=tuple(sorted({str(a) for a in self._known(filled)})),
        )

    def carries(self, source: Source) -> bool:
        """Report whether the vendor's fixes come through a source."""
        if source in self._security + self._elts + self._pro + self._mixed:
            return True
        vendor = self._vendor
        if vendor.publishes(source) and vendor.is_of_release(source):
            return not any(re.search("-(backports|proposed)", name) for name in source.names)
        return source in self._main_mirrors() and vendor.may_be_main(source)

    def security(self, newer: List[Version]) -> str:
        """Classify an update that brings in these versions, the candidate first."""
        for offer in newer:  # a fix is one even when a later version has superseded it
            followed = [a for a in self._known(offer.lists) if a.priority >= 100]
            if self._fix_lists.intersection(offer.lists) or any(a.is_security for a in followed):
                return "yes"
        # Ubuntu sends every fix through -security. Debian leaves the lesser ones to point releases.
        ordinary = any(
            archive.origin == "Ubuntu"
            and archive.suite in {f"{name}-updates" for name in self._vendor.codenames}
            for archive in self._known(newer[0].lists)
        )
        return "no" if ordinary and not self._gap else "unknown"

    def origin(self, offer: Version) -> str:
        """Return the repository of a version."""
        ranked = sorted(self._known(offer.lists), key=lambda archive: not archive.is_security)
        return str(ranked[0]) if ranked else ""

    def outranked(self, package: Installed) -> Optional[Version]:
        """Return the newest fix that apt's priorities keep it from choosing."""
        policy = self.policies[package.key]
        counted = self._fix_lists | self._mixed_lists
        chosen = policy.chosen()
        homes = self._sources_of(chosen) if chosen else []
        if homes and all(map(self._vendor.is_partner, homes)):  # only they can fix their build
            origins = {source.origin for source in homes}
            counted &= _lists(source for source in self._sources if source.origin in origins)
        reached = [package.version, *filter(None, [policy.candidate])]
        hidden = [  # apt lists the newest first
            offer
            for offer in policy.versions
            if all(compare_deb(offer.version, version) > 0 for version in reached)
            # Ubuntu's empty stand-ins for snaps outnumber every real version.
            and "1snap1" not in offer.version
        ]
        found = [offer for offer in hidden if counted.intersection(offer.lists)]
        # A point release may fix a CVE, unless the host takes the package from elsewhere.
        if all(source.origin == "debian" for source in homes):
            found += [offer for offer in hidden if self._point_lists.intersection(offer.lists)]
        return found[0] if found else None

    def _find_gap(self) -> Optional[Tuple[str, str]]:
        """Return the state and subject of the first reason why a fix could go unseen."""
        wanted = self._vendor.wanted()
        suppliers = self._mixed or self._security + self._elts
        if not any(i.arch == self._native for s in suppliers for i in s.indexes):
            return "missing", f"{wanted} for {self._native}" if suppliers else wanted
        if not any(map(self._has_packages, suppliers)):
            return "empty", wanted
        origins = {source.origin for source in suppliers}
        own = [
            source
            for source in self._sources
            if self._vendor.publishes(source)
            and self._vendor.is_of_release(source)
            and (source.origin in origins or not self._vendor.is_partner(source))
        ]
        # Debian leaves lesser fixes to point releases, which have ended by the time of ELTS.
        if not (self._mixed or self._elts or self._has_main(own)):
            return "missing", self._vendor.main_suite()
        components = {i.description: i.component for source in own for i in source.indexes}
        for package in self._installed:
            lists = self._offering([package])
            if package.name in _PRODUCTS and not self._known(lists):
                return "missing", _PRODUCTS[package.name]
            arch = self._native if package.arch == "all" else package.arch
            homes = sorted({components[name] for name in lists if name in components})
            if homes and not any(s.covers(home, arch) for s in suppliers for home in homes):
                foreign = "" if arch == self._native else f" for {arch}"
                return "missing", f"{wanted}/{homes[0]}{foreign}"
        return None

    def _is_mirror(self, source: Source) -> bool:
        """A mirror that signs anew loses the vendor's name. aptly puts the suite's in its place."""
        if not self._vendor.is_named_security(source):
            return False
        return _is_nameless(source) or self._has_base(source)

    def _has_main(self, own: List[Source]) -> bool:
        """Report whether the main archive is among the vendor's own sources, or is mirrored."""
        candidates = self._main_mirrors() + [s for s in own if self._has_packages(s)]
        return any(map(self._vendor.may_be_main, candidates))

    def _main_mirrors(self) -> List[Source]:
        vendor = self._vendor
        # Many strangers name a suite after the release, and some of them offer OpenSSL or curl.
        glibc = self._offering(p for p in self._installed if p.source == "glibc")
        return [
            source
            for source in self._sources
            if not (vendor.publishes(source) or vendor.is_partner(source))
            and (vendor.main_suite() in source.names or _is_nameless(source))
            and not glibc.isdisjoint(_lists([source]))
        ]

    def _mixed_sources(self) -> List[Source]:
        """Return the sources of a release that has no archive apart for its fixes."""
        vendor = self._vendor
        own = [s for s in self._sources if vendor.publishes(s) and vendor.is_of_release(s)]
        if vendor.single_archive:
            return [source for source in own if source.origin == "raspbian"]
        rolling = [
            source
            for source in self._sources
            if source.names & ROLLING_SUITES
            and (vendor.publishes(source) or self._has_base(source))
        ]
        if not vendor.rolling:
            # In the months before a release, testing and unstable already call themselves by it.
            top = max(map(self._priority, self._sources))
            alone = not own and not self._security
            rolling = [
                s
                for s in rolling
                if s in own or (alone and vendor.publishes(s) and self._priority(s) == top)
            ]
        best = max(map(self._priority, rolling), default=0)
        return [source for source in rolling if self._priority(source) == best]

    def _offering(self, packages: Iterable[Installed]) -> Set[str]:
        offers = (offer for package in packages for offer in self.policies[package.key].versions)
        return {name for offer in offers for name in offer.lists}

    def _sources_of(self, offer: Version) -> List[Source]:
        return [s for s in self._sources if any(i.description in offer.lists for i in s.indexes)]

    def _known(self, lists: Iterable[str]) -> List[Archive]:
        return [self.archives[name] for name in lists if name in self.archives]

    def _priority(self, source: Source) -> int:
        return max((archive.priority for archive in self._known(_lists([source]))), default=_NEVER)

    def _has_base(self, source: Source) -> bool:
        return not self._base_lists.isdisjoint(_lists([source]))

    def _has_packages(self, source: Source) -> bool:
        return any(index.filled and index.arch == self._native for index in source.indexes)


def _is_nameless(source: Source) -> bool:
    return not source.origin or source.origin.split()[-1] in source.names


def _lists(sources: Iterable[Source]) -> Set[str]:
    return {index.description for source in sources for index in source.indexes}
