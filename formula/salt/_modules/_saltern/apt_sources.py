"""The suites that apt is told to fetch, and those that it is told not to."""

import email.utils
import os
import re
from typing import Dict, List, NamedTuple, Optional, Set, Tuple

from .errors import unreadable

TARGET_FORMAT = (
    "$(FILENAME)\t$(METAKEY)\t$(SITE)\t$(RELEASE)\t$(COMPONENT)\t$(ARCHITECTURE)\t$(DESCRIPTION)"
)
# Less than one package's entry, and more than an empty list in any compression.
_EMPTY_BYTES = 64


class Index(NamedTuple):
    """One package list of a source. apt fetches none that its Release file shows to be empty."""

    description: str  # as `apt-cache policy` names it
    component: str
    arch: str
    filled: bool


class Source(NamedTuple):
    """One suite at one address, with the fields of its Release file."""

    site: str
    dist: str
    fetched: bool
    fields: Dict[str, str]
    modified: Optional[float]
    indexes: List[Index]
    prefix: str  # of the names of its files among apt's lists

    @property
    def origin(self) -> str:
        """Who says that they publish it, in lower case."""
        return self.fields.get("Origin", "").lower()

    @property
    def names(self) -> Set[str]:
        """What it is called, by the host and by its publisher."""
        return {self.dist, self.fields.get("Suite", ""), self.fields.get("Codename", "")} - {""}

    def published(self) -> Optional[float]:
        """Return its date. A mirror's copy of the file can be newer than what it says."""
        known = [moment for moment in (self.modified, self._time("Date")) if moment is not None]
        return min(known, default=None)

    def expired(self, now: float) -> bool:
        """Report whether its publisher no longer stands by it."""
        until = self._time("Valid-Until")
        return until is not None and until < now

    def covers(self, component: str, arch: str) -> bool:
        """Report whether the host asks it for such packages, and it deals in them."""
        stated = [_component(word) for word in self.fields.get("Components", component).split()]
        return (
            component in stated
            and arch in self.fields.get("Architectures", arch).split()
            and any((index.component, index.arch) == (component, arch) for index in self.indexes)
        )

    def _time(self, field: str) -> Optional[float]:
        parsed = email.utils.parsedate_tz(self.fields.get(field, ""))
        return email.utils.mktime_tz(parsed) if parsed else None


def read_sources(targets: str, lists_dir: str) -> List[Source]:
    """Return the sources in `apt-get indextargets` output of TARGET_FORMAT."""
    present = os.listdir(lists_dir) if os.path.isdir(lists_dir) else []
    sources: Dict[str, Source] = {}
    for line in targets.splitlines():
        try:
            path, below_release, site, dist, component, arch, description = line.split("\t")
        except ValueError:
            raise unreadable("apt-get indextargets", line) from None
        # A list's file name is its URL with an underscore for each slash.
        name = os.path.basename(path)
        prefix = name.rsplit("_", below_release.count("/") + 1)[0] + "_"
        if prefix not in sources:
            fetched = any(other.startswith(prefix) for other in present)
            fields, modified = _release_file(os.path.join(lists_dir, prefix))
            sources[prefix] = Source(site, dist, fetched, fields, modified, [], prefix)
        filled = any(
            _size(os.path.join(lists_dir, other)) > _EMPTY_BYTES
            for other in present
            if name in (other, os.path.splitext(other)[0])
        )
        sources[prefix].indexes.append(Index(description, _component(component), arch, filled))
    return list(sources.values())


def disabled_suites(text: str) -> Set[str]:
    """Return the suites of binary packages that a sources file comments out or turns off."""
    suites = set(re.findall(r"(?m)^\s*#[#\s]*deb\s+(?:\[.*?\]\s*)?\S+\s+(\S+)", text))
    for stanza in re.split(r"\n\s*\n", text):
        off = re.search(r"(?mi)^Enabled:\s*(?:no|false|off|0|disable|without)\s*$", stanza)
        if re.search(r"(?mi)^[# \t]*Types:.*\bdeb(?!-)", stanza):
            for comment, names in re.findall(r"(?mi)^([# \t]*)Suites:(.*)", stanza):
                if off or "#" in comment:
                    suites.update(names.split())
    return suites


def _component(name: str) -> str:
    """Debian's security archive calls main "updates/main"."""
    return name.rpartition("/")[2]


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:  # a refresh is replacing it
        return 0


def _release_file(prefix: str) -> Tuple[Dict[str, str], Optional[float]]:
    for name in (prefix + "InRelease", prefix + "Release"):
        try:
            with open(name, encoding="utf-8", errors="replace") as file:
                fields = dict(re.findall(r"(?m)^([\w-]+):[ \t]*(\S.*?)[ \t]*$", file.read()))
                return fields, os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            continue
    return {}, None
