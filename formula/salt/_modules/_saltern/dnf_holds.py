"""Holds with dnf's and yum's versionlock."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, List, Set

from .dnf_config import locked_names
from .errors import HostError
from .rpm_model import build_of, names_of

if TYPE_CHECKING:
    from .dnf import Dnf


def holds(dnf: "Dnf") -> Set[str]:
    """Return the installed keys that a lock names."""
    return _matching(dnf, _locks(dnf))


def frozen_by_rule(dnf: "Dnf") -> Set[str]:
    """Return the installed keys that a lock on a pattern, or an exclusion, covers."""
    excluded = {
        key
        for key, package in dnf.current().items()
        if dnf.config().excluding_file(build_of(package))
    }
    return excluded | _matching(dnf, [name for name in _locks(dnf) if re.search(r"[*?\[]", name)])


def check_plugin(dnf: "Dnf") -> None:
    """Raise HostError unless the plugin is there, and on."""
    if not dnf.lock_list():
        raise HostError(
            f"{dnf.name} holds packages with its versionlock plugin, which is missing or turned "
            f"off on this host. Install {dnf.lock_package}."
        )


def set_holds(dnf: "Dnf", keys: List[str], held: bool) -> str:
    """Add or delete locks, and return what the tool said."""
    names = names_of(keys)
    if dnf.name == "yum" and not held:  # it matches the whole of an entry, EPOCH:NAME-VERSION
        lines = dnf.host.read(dnf.lock_list()).split("\n")
        names = [line.strip() for line in lines if set(locked_names(line)).intersection(names)]
    # The plugin loads every repository, of which it needs none.
    done = dnf.run(["--disablerepo=*", "versionlock", "add" if held else "delete", *names])
    return dnf.succeed(done).stdout


def _locks(dnf: "Dnf") -> List[str]:
    text = dnf.host.read(dnf.lock_list()) if dnf.lock_list() else ""
    return locked_names(re.sub(r"(?m)^ *!.*", "", text))  # such a line only bans one build


def _matching(dnf: "Dnf", globs: List[str]) -> Set[str]:
    installed = dnf.current().items() if globs else ()
    return {key for key, p in installed if any(fnmatchcase(p.name, glob) for glob in globs)}
