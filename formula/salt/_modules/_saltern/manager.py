"""What Saltern needs from a package manager."""

import os
from abc import ABC, abstractmethod
from typing import ContextManager, Dict, List, NamedTuple, Optional, Set, Tuple

from .host import Host, Output
from .model import Change, Changes, FixSource, Installed, Pending
from .store import Packages, Store, size


class Transaction(NamedTuple):
    """A resolved transaction, and the bytes it needs in each folder."""

    changes: Changes
    space: Dict[str, int]


class Manager(ABC):
    """A package manager. Only refresh, locked, fetch and commit may write or take a lock."""

    name: str
    # Whether an ordinary upgrade may remove what is obsolete, as it does on rpm systems.
    upgrade_may_remove = True

    def __init__(self, host: Host) -> None:
        self.host = host
        # Why the last call of `pending` could not tell security updates apart, if it could not.
        self.advisory_error = ""
        # What was downloaded ahead, and the part of that which the lists no longer have.
        self.store: Optional[Store] = None
        self.downloaded: Packages = {}
        self.unlisted: Packages = {}

    @abstractmethod
    def compare(self, left: str, right: str) -> int:
        """Order two versions."""

    @abstractmethod
    def installed(self) -> List[Installed]:
        """Return every installed package."""

    @abstractmethod
    def owners(self, paths: List[str]) -> Dict[str, Set[str]]:
        """Return the names of the packages that have each of some files, where any does."""

    @abstractmethod
    def pending(self) -> List[Pending]:
        """Return the updates in the lists at hand; having no lists is an error.

        A package has two if one can be installed and a later one is withheld.
        """

    @abstractmethod
    def fix_source(self) -> FixSource:
        """Return whether the lists at hand would show the vendor's fixes."""

    @abstractmethod
    def held(self) -> Set[str]:
        """Return the keys of the installed packages that an administrator has frozen."""

    @abstractmethod
    def half_configured(self) -> List[str]:
        """Return the keys of the packages that an earlier transaction left unfinished."""

    @abstractmethod
    def check_consistent(self) -> None:
        """Raise HostError if the package database needs repair before a transaction."""

    @abstractmethod
    def lists_published(self) -> Optional[float]:
        """Return a time at which the lists are known to have been current."""

    @abstractmethod
    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        """Return when a package was last upgraded, and where that was read."""

    @abstractmethod
    def fetch_lists(self) -> None:
        """Download the package lists; raise HostError unless every repository answered."""

    @abstractmethod
    def locked(self) -> ContextManager[None]:
        """Wait, for a bounded time, until no other program is changing packages."""

    @abstractmethod
    def preview(self, full: bool) -> Changes:
        """Return what upgrading the whole system would change."""

    @abstractmethod
    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        """Return all that making these changes would do, or raise UnresolvableError."""

    @abstractmethod
    def commit(self, changes: Changes, log: str) -> Output:
        """Make changes that `resolve` has just returned unaltered, inside `locked`."""

    @abstractmethod
    def offered(self, versions: Dict[str, str]) -> Set[str]:
        """Return the keys whose version is in a repository's lists."""

    @abstractmethod
    def fetch(self, changes: Changes, folder: str) -> Packages:
        """Download and verify what changes bring in, once `resolve` has returned them unaltered."""

    @abstractmethod
    def cache_dir(self) -> str:
        """Return the folder that the manager's own downloads go to."""

    @abstractmethod
    def kept_config_files(self, log_text: str) -> List[str]:
        """Return the locally edited files for which a transaction brought a new version."""

    def replaced_config_files(self, log_text: str) -> List[str]:
        """Return the locally edited files that a package insisted on replacing."""
        return []

    def core_updates_since_boot(self) -> List[str]:
        """Return the core packages whose install times, by today's clock, are after the boot."""
        return []

    def draw_on(self, store: Store, packages: Packages) -> None:
        """Have `resolve` and `commit` take these packages from a store."""
        if packages:
            listed = self.offered({key: package.version for key, package in packages.items()})
            self.store, self.downloaded = store, packages
            self.unlisted = {key: packages[key] for key in packages if key not in listed}

    def still_needed(self, transaction: Transaction) -> Transaction:
        """Return a transaction without the room for what is downloaded already."""
        had = {key: p for key, p in self.downloaded.items() if key in transaction.changes}
        if not had:
            return transaction
        missing = max(0, transaction.space.get(self.cache_dir(), 0) - size(had))
        return transaction._replace(space={**transaction.space, self.cache_dir(): missing})

    def versions(self) -> Dict[str, str]:
        """Return the installed version of each key that a change can name."""
        return {package.key: package.version for package in self.installed()}

    def changes_since(self, before: List[Installed]) -> Changes:
        """Return how the installed packages differ from an earlier listing."""
        old, new = {package.key: package.version for package in before}, self.versions()
        changes = {key: Change(old.get(key, ""), new.get(key, "")) for key in {*old, *new}}
        return {key: change for key, change in changes.items() if change.old != change.new}

    def refresh(self) -> None:
        """Fetch the lists and note the time, which unchanged list files would not show."""
        self.fetch_lists()
        os.makedirs(self.host.state_path(), mode=0o700, exist_ok=True)
        with open(self.host.state_path("refreshed"), "wb"):
            pass

    def lists_updated(self) -> Optional[int]:
        """Return the latest time at which the lists were certainly current."""
        stamp = self.host.state_path("refreshed")
        times = [self.lists_published(), os.path.getmtime(stamp) if os.path.exists(stamp) else None]
        known = [moment for moment in times if moment is not None]
        return int(max(known)) if known else None
