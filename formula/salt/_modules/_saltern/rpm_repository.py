"""An rpm repository, and what its downloaded index says of it."""

import os
import re
from typing import NamedTuple, Optional

# An empty package list is under 200 bytes, and a single package takes over 600.
_EMPTY_LIST_BYTES = 400
# A reproducible build dates its files 0 or 1. This is 2001, before the format existed.
_EARLIEST_DATE = 10**9


class Repository(NamedTuple):
    """A configured repository."""

    id: str
    enabled: bool
    url: str = ""  # empty if a plugin defines the repository
    priority: int = 99  # the lowest wins
    repomd: str = ""  # the path of its repomd.xml, once fetched
    title: str = ""

    @property
    def has_packages(self) -> bool:
        size = re.search(r"<open-size>(\d+)", self._entry("primary"))
        return self.enabled and not (size and int(size.group(1)) < _EMPTY_LIST_BYTES)

    @property
    def has_modules(self) -> bool:
        return self.enabled and bool(self._entry("modules"))

    @property
    def updateinfo(self) -> str:
        """The path of the downloaded advisories, or "" if there are none."""
        folder = os.path.dirname(self.repomd)
        for kind in ("updateinfo", "updateinfo_zck"):
            location = re.search(r'href="(?:[^"]*/)?([^"/]+)"', self._entry(kind))
            if location and os.path.exists(os.path.join(folder, location.group(1))):
                return os.path.join(folder, location.group(1))
        return ""

    @property
    def checked(self) -> Optional[float]:
        """When the lists were last found current, which each tool notes by touching a file."""
        if not self.repomd:
            return None
        folder = os.path.dirname(self.repomd)
        names = [n for n in os.listdir(folder) if re.search("repomd.xml$|primary|cachecookie", n)]
        return max(os.path.getmtime(os.path.join(folder, name)) for name in names)

    @property
    def published(self) -> Optional[int]:
        """When its publisher last changed the lists, by the newest date in the index."""
        dates = map(int, re.findall(r"<timestamp>\s*(\d+)", self._index()))
        return max((date for date in dates if date >= _EARLIEST_DATE), default=None)

    def _entry(self, kind: str) -> str:
        match = re.search(rf'<data type="{kind}">.*?</data>', self._index(), re.DOTALL)
        return match.group() if match else ""

    def _index(self) -> str:
        if not self.repomd:
            return ""
        with open(self.repomd, encoding="utf-8", errors="replace") as file:
            return file.read()
