"""apt's configuration: where it keeps its files, and the settings that Saltern overrides."""

import os
import re
from typing import Dict, List

from .dpkg import KEEP_EDITS
from .errors import unreadable
from .files import glob_in
from .host import Host


def settings(*values: str) -> List[str]:
    """Return the options that override settings."""
    return [word for value in values for word in ("-o", value)]


UNLOCKED = settings("Debug::NoLocking=true", "Dir::Log::Planner=")
# Even a query rewrites apt's binary caches unless it is told to build them in memory.
UNCACHED = settings("Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=")
# Whatever a site's apt.conf says, these stay as the promises in docs/formula.md need them.
RESTRAINED = settings(
    "APT::Ignore-Hold=false",
    "APT::Get::allow-change-held-packages=false",
    "APT::Get::allow-downgrades=false",
    "APT::Get::force-yes=false",
    "APT::Get::AutomaticRemove=false",
    "APT::Get::Fix-Broken=false",
    "APT::Get::Fix-Missing=false",
    "APT::Get::Purge=false",
    "APT::Get::Upgrade-Allow-New=true",
    "quiet=1",
)
UNATTENDED = settings(
    "Debug::NoLocking=true",  # Apt.locked holds the locks
    "Dpkg::Use-Pty=false",
    *(f"Dpkg::Options::={option}" for option in KEEP_EDITS),
)
_SETTINGS = {
    "native": "APT::Architecture",
    "status": "Dir::State::status/f",
    "lists": "Dir::State::lists/d",
    "archives": "Dir::Cache::archives/d",
    "sources": "Dir::Etc::sourcelist/f",
    "sources_d": "Dir::Etc::sourceparts/d",
    "preferences": "Dir::Etc::preferences/f",
    "preferences_d": "Dir::Etc::preferencesparts/d",
    "conf": "Dir::Etc::main/f",
    "conf_d": "Dir::Etc::parts/d",
}
# The names that apt reads in each of those folders.
_PARTS = {
    "sources": r".+\.(?:list|sources)",
    "preferences": r"[\w:-]+|[\w.:-]+\.pref",
    "conf": r"[\w:-]+|[\w.:-]+\.conf",
}


class Config:
    """The host's own architecture, and apt's folders and files."""

    def __init__(self, host: Host) -> None:
        query = [word for pair in _SETTINGS.items() for word in pair]
        text = host.output(["apt-config", "shell", *query])
        values: Dict[str, str] = dict(re.findall(r"^(\w+)='(.*)'$", text, re.MULTILINE))
        if set(values) != set(_SETTINGS):
            raise unreadable("apt-config", text)
        self._host, self._values = host, values
        self.native = values["native"]
        self.dpkg_dir = os.path.dirname(values["status"])
        self.lists_dir = values["lists"]
        self.archives_dir = values["archives"]

    def texts(self, kind: str) -> Dict[str, str]:
        """Return the text of apt's files of one kind, by their paths on the host."""
        parts = sorted(glob_in(self._values[f"{kind}_d"], "*"))
        read = [path for path in parts if re.fullmatch(_PARTS[kind], os.path.basename(path))]
        names = ["/" + os.path.relpath(p, self._host.root) for p in (self._values[kind], *read)]
        return {name: self._host.read(name) for name in names}
