"""What Saltern needs from a package manager."""

import os
from abc import ABC, abstractmethod
from typing import ContextManager, Dict, Iterable, List, NamedTuple, Optional, Set, Tuple

from .errors import HostError
from .host import Host, Output
from .model import Change, Changes, FixSource, Installed, Origin, Pending
from .store import Packages, Store, size


class Transaction(NamedTuple):
    """A resolved transaction, and the bytes it needs in each folder."""

    changes: Changes
    space: Dict[str, int]


class NeedsRepairError(HostError):
    """An earlier transaction was left unfinished."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Repair the host first.")


class Manager(ABC):
    """A package manager. What only answers a question writes nothing, and takes no lock."""

    name: str
    # Whether an ordinary upgrade may remove what is obsolete, as it does on rpm systems.
    upgrade_may_remove = True
    # Whether a hold covers every architecture of a name.
    holds_go_by_name = True

    def __init__(self, host: Host) -> None:
        self.host = host
        # Why the last call of `pending` could not tell security updates apart, if it could not.
        self.advisory_error = ""
        # What was downloaded ahead, and the part of that which the lists no longer have.
        self.store: Optional[Store] = None
        self.downloaded: Packages = {}
        self.unlisted: Packages = {}
        # Whether `resolve` and `commit` are going back, and so may downgrade.
        self.backwards = False
        # Why each repository failed this run's refresh, and those from which nothing is taken.
        self.unanswered: Dict[str, str] = {}
        self.left_out: Set[str] = set()
        # The keys whose updates are on offer only because a repository is left out.
        self.shielded: Set[str] = set()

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
        """Return the keys of the installed packages that the host's settings keep as they are."""

    @abstractmethod
    def holds(self) -> Set[str]:
        """Return those that are frozen with the manager's own mechanism for that."""

    @abstractmethod
    def set_holds(self, keys: List[str], held: bool) -> str:
        """Hold or release packages, inside `locked`, and return what the tool said."""

    @abstractmethod
    def half_configured(self) -> List[str]:
        """Return the keys of the packages that an earlier transaction left unfinished."""

    @abstractmethod
    def check_consistent(self, going_back: Iterable[str] = ()) -> None:
        """Raise NeedsRepairError if a transaction, or going back on some keys, must wait."""

    @abstractmethod
    def lists_published(self) -> Optional[float]:
        """Return a time at which the lists are known to have been current."""

    @abstractmethod
    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        """Return when a package was last upgraded, and where that was read."""

    @abstractmethod
    def fetch_lists(self) -> Dict[str, str]:
        """Download the lists, and return why some repositories failed; or raise HostError."""

    @abstractmethod
    def origins(self) -> List[Origin]:
        """Return the enabled repositories."""

    @abstractmethod
    def key_expiry(self, repository: str) -> Optional[int]:
        """Return when the key that signs a repository expires, if it does and that is known."""

    @abstractmethod
    def leave_out(self, repositories: Set[str]) -> None:
        """Take nothing from these repositories from now on."""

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
    def fetch_installed(self, versions: Dict[str, str], folder: str) -> Packages:
        """Download and verify those of some installed versions that a repository still has."""

    @abstractmethod
    def cached(self, versions: Dict[str, str]) -> Packages:
        """Return those of some versions that are in the manager's own cache."""

    @abstractmethod
    def erasure(self, packages: List[Installed]) -> Changes:
        """Return the removal of just these packages, or raise UnresolvableError."""

    @abstractmethod
    def erase(self, changes: Changes, log: str) -> Output:
        """Make an erasure, inside `locked`. It needs no lists, and finishes no other package."""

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

    def check_can_hold(self) -> None:
        """Raise HostError if the host lacks the mechanism for holds."""
        return

    def frozen_by_rule(self) -> Set[str]:
        """Return the keys that a pattern or another setting freezes, which no release undoes."""
        return set()

    def interrupted(self) -> bool:
        """Report whether the database needs repair even if no package is unfinished."""
        return False

    def is_side_by_side(self, key: str) -> bool:
        """Report whether a new version of a package leaves the installed one in place."""
        return False

    def rebuild(self, versions: Dict[str, str], folder: str) -> Packages:
        """Make the files of those installed versions that can be made from what they installed."""
        return {}

    def use_files(self, packages: Packages) -> None:
        """Have `resolve` and `commit` take versions that the lists lack from these files."""
        self.downloaded = self.unlisted = packages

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

    def note_refresh(self) -> None:
        """Note the time of a refresh, which unchanged list files would not show."""
        self.host.make_state_dir()
        with open(self.host.state_path("refreshed"), "wb"):
            pass

    def lists_updated(self) -> Optional[int]:
        """Return the latest time at which the lists were certainly current."""
        stamp = self.host.state_path("refreshed")
        times = [self.lists_published(), os.path.getmtime(stamp) if os.path.exists(stamp) else None]
        known = [moment for moment in times if moment is not None]
        return int(max(known)) if known else None
