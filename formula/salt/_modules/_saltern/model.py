"""The values that every package manager is translated into."""

from typing import Dict, Iterable, List, NamedTuple, Tuple


class Installed(NamedTuple):
    """One installed package. `key` is its name, or name:arch for a foreign architecture."""

    key: str
    name: str
    arch: str
    version: str
    source: str
    # The source package's version, where it is not this package's own.
    source_version: str = ""
    stream: str = ""  # its module's name:stream

    def as_row(self) -> List[str]:
        """Return the package as the status lists it, without empty cells at the end."""
        row = [self.name, self.arch, self.version, self.source, self.source_version, self.stream]
        while not row[-1]:
            row.pop()
        return row


class Pending(NamedTuple):
    """An installed package for which a newer version exists."""

    key: str
    name: str
    arch: str
    installed: str
    candidate: str
    source: str
    origin: str
    security: str  # yes, no or unknown
    state: str  # installable, kept_back, held or phased
    advisories: Tuple[str, ...] = ()
    severity: str = ""
    cves: Tuple[str, ...] = ()
    # Of a held update: the kind of setting that withholds it, and the file or repository it is in.
    withheld_by: str = ""
    withheld_in: str = ""
    # The package of another name that takes this one's place, at the version `candidate`.
    replaced_by: str = ""

    @property
    def due(self) -> bool:
        """Whether the update counts as pending: nobody has chosen to put it off."""
        return self.state in ("installable", "kept_back")


class FixSource(NamedTuple):
    """Whether the vendor's fixes reach the host. Without them, "nothing pending" says nothing."""

    state: str  # ok, missing, disabled, empty or release_locked
    # The repository that is wanted, or for release_locked the newer release.
    subject: str = ""
    # Whether a repository carries fixes for this release past its ordinary end of life.
    extended: bool = False
    # The enabled repositories that offer packages, named as in `Pending.origin`.
    repositories: Tuple[str, ...] = ()


class Origin(NamedTuple):
    """An enabled repository, as the console knows it."""

    id: str
    name: str
    url: str
    vendor: bool  # whether it is a source of the vendor's own fixes
    fetched: bool


class Change(NamedTuple):
    """A package's version before and after; an empty one means "not installed"."""

    old: str
    new: str


Changes = Dict[str, Change]


def plain_key(key: str) -> str:
    """Return a change's key without the @version that names one of several installed versions."""
    return key.partition("@")[0]


def changes_as_json(changes: Changes) -> Dict[str, Dict[str, str]]:
    """Return changes in the shape of Salt's own package states."""
    return {key: {"old": old, "new": new} for key, (old, new) in sorted(changes.items())}


def describe(key: str, change: Change) -> str:
    """Return one change as a phrase."""
    if not change.old:
        return f"add {key} {change.new}"
    if not change.new:
        return f"remove {key} {change.old}"
    return f"{key} {change.old} -> {change.new}"


def listing(items: Iterable[str], limit: int = 20) -> str:
    """Return items as a sorted phrase that says how many it leaves out."""
    ordered = sorted(items)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def packages(count: int) -> str:
    """Return "1 package" or "N packages"."""
    return "1 package" if count == 1 else f"{count} packages"
