"""Tell the sources of the host's own vendor and release from all others, by name."""

import re
from typing import List, Optional, Set

from .apt_sources import Source
from .host import Host
from .release import read_release

ROLLING_SUITES = {"testing", "unstable", "sid", "ceres", "kali-rolling", "kali-last-snapshot"}
_POCKET = re.compile(r"[-/](?:security|updates|backports(?:-sloppy)?|proposed)$")
# No living security archive goes this many seconds without a new Release file.
_SILENCE = 30 * 86400
# These replace some of the vendor's packages on purpose, and fix them themselves.
_PARTNERS = (
    "raspberry pi foundation",
    "proxmox",
    "ubuntuesm",
    "ubuntuesmapps",
    "ubuntufipsupdates",
    "freexian",
)


class Vendor:
    """Whoever makes the host's release, and the release that it is built on."""

    def __init__(self, host: Host) -> None:
        self._release = release = read_release(host)
        self._origins = {release.id, release.base_id} - {""}
        self.codenames = {release.codename, release.base_codename} - {""}
        # Ubuntu's debian_version also ends in /sid.
        self.rolling = release.id == "kali" or (
            "ubuntu" not in self._origins
            and host.read("/etc/debian_version").strip().endswith(("/sid", "/ceres"))
        )
        if self.rolling and release.id != "kali":
            self._origins.add("debian")
        # Raspbian builds Debian's fixes into its one archive.
        self.single_archive = release.id == "raspbian"

    def wanted(self) -> str:
        """Return the suite that should bring the host its fixes."""
        release = self._release
        if self.rolling or self.single_archive:
            return release.codename or "unstable"
        codename = self.main_suite()
        if codename in ("stretch", "buster"):
            return f"{codename}/updates"
        return f"{codename}-security" if codename else "a security archive"

    def main_suite(self) -> str:
        """Return the name of the release's main archive, which its point releases go to."""
        release = self._release
        own = release.codename if release.id == "devuan" else release.base_codename
        return own or release.codename

    def may_be_main(self, source: Source) -> bool:
        """Report whether a source is neither an install disc nor a suite beside the main one."""
        return not (
            source.site.startswith("cdrom:")
            or self.is_security(source)
            or any(map(_POCKET.search, source.names))
        )

    def security_suites(self) -> Set[str]:
        """Return the names that can only mean this release's security archive."""
        return {name + end for name in self.codenames for end in ("-security", "/updates")}

    def publishes(self, source: Source) -> bool:
        """Report whether a source keeps the vendor's name."""
        return source.origin in self._origins

    def is_of_release(self, source: Source) -> bool:
        """Report whether a source is for this release. Its own word outweighs the host's."""
        names = {source.fields["Codename"]} if "Codename" in source.fields else source.names
        return any(re.sub(r"-(?:security|updates|lts)$", "", n) in self.codenames for n in names)

    def is_security(self, source: Source) -> bool:
        """Report whether a source is the vendor's security archive for this release."""
        names = {source.fields.get("Label", "").lower(), *source.names}
        marked = any(name.endswith("-security") for name in names)
        return marked and self.publishes(source) and self.is_of_release(source)

    def is_named_security(self, source: Source) -> bool:
        """Report whether a source has that archive's name, as a mirror or a stranger might."""
        return not self.publishes(source) and not source.names.isdisjoint(self.security_suites())

    def may_have_fixes(self, source: Source) -> bool:
        """Report whether a source that was never fetched is named like an archive of fixes."""
        return self.is_pro(source) or source.dist.endswith(("-security", "/updates"))

    def is_pro(self, source: Source) -> bool:
        """Report whether a source is one of Ubuntu Pro's security archives for this release."""
        suites = {
            f"{name}-{part}-security" for name in self.codenames for part in ("infra", "apps")
        }
        return not source.names.isdisjoint(suites)

    def is_elts(self, source: Source) -> bool:
        """Report whether a source is Freexian's Extended LTS for this release."""
        label = source.fields.get("Label", "")
        return (
            source.origin == "freexian"
            and "extended" in f"{label} {source.site}".lower()
            and self.is_of_release(source)
        )

    def is_partner(self, source: Source) -> bool:
        """Report whether a source is a derivative's own, or else part of the system as shipped."""
        derivative = self._release.id if self._release.base_id else None
        return source.origin in _PARTNERS or derivative in re.split(r"\W+", source.origin)

    def published(self, sources: List[Source]) -> Optional[float]:
        """Return the date of the host's knowledge of fixes, which no third party can improve."""
        return max((source.published() or 0 for source in self._dating(sources)), default=None)

    def is_frozen(self, sources: List[Source], now: float) -> bool:
        """Report whether that knowledge comes from a mirror that has stopped following."""
        return all(
            source.expired(now)
            or (self._has_only_fixes(source) and (source.published() or 0) < now - _SILENCE)
            for source in self._dating(sources)
        )

    def _has_only_fixes(self, source: Source) -> bool:
        tests = (self.is_security, self.is_named_security, self.is_pro, self.is_elts)
        return any(test(source) for test in tests)

    def _dating(self, sources: List[Source]) -> List[Source]:
        dated = [source for source in sources if source.published() is not None]
        return (
            [s for s in dated if self.is_security(s) or self.is_pro(s) or self.is_elts(s)]
            or [s for s in dated if self.is_named_security(s)]
            or [s for s in dated if self.publishes(s)]
            # Any of the rest may be the mirror that matters.
            or sorted(dated, key=lambda source: source.published() or 0)[:1]
        )
