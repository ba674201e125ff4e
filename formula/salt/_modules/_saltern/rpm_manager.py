"""What dnf, yum and zypper have in common."""

import contextlib
import functools
import re
import time
from abc import abstractmethod
from typing import (
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
    cast,
)

from . import (
    locks,
    rpm_database,
    rpm_download,
    rpm_evidence,
    rpm_fix_source,
    rpm_pending,
    rpm_vendors,
    signing_keys,
)
from .errors import HostError, RefusedError, UnresolvableError
from .host import Host, Output
from .manager import Manager, NeedsRepairError, Transaction
from .model import Change, Changes, FixSource, Installed, Origin, Pending, listing, plain_key
from .rpm_model import (
    Advisory,
    Rpm,
    Steps,
    build_of,
    difference,
    names_of,
    newest,
    target,
    version_sets,
)
from .rpm_pending import Offer
from .rpm_repository import Repository
from .store import Packages
from .versions import compare_rpm

# No vendor of a living release goes this many seconds without publishing an update.
_SILENCE = 90 * 86400
_Query = TypeVar("_Query", bound=Callable[..., Any])


def remembered(query: _Query) -> _Query:
    """Keep a method's answer until the lists or the packages may have changed."""

    @functools.wraps(query)
    def answer(self: "RpmManager") -> Any:
        if query not in self.answers:
            self.answers[query] = query(self)
        return self.answers[query]

    return cast(_Query, answer)


class RpmManager(Manager):
    """A package manager on top of rpm's database."""

    # Files through which other programs show that they are changing packages.
    lock_files: Sequence[str]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.answers: Dict[object, Any] = {}
        # Third parties whose lists were never fetched, which every query must do without.
        self.unfetched: Set[str] = set()

    @abstractmethod
    def configured(self) -> List[Repository]:
        """Return every configured repository, as the tool lists it."""

    @abstractmethod
    def offers(self) -> List[Offer]:
        """Return the newer builds and the replacements of installed packages, hidden or not."""

    @abstractmethod
    def builds(self, names: Sequence[str]) -> List[Rpm]:
        """Return every build of these packages in the enabled repositories, hidden or not."""

    @abstractmethod
    def advisories(self) -> List[Advisory]:
        """Return the advisories that this host has yet to apply, hidden or not."""

    @abstractmethod
    def frozen(self) -> Set[str]:
        """Return the keys that are locked even though no update may exist."""

    @abstractmethod
    def download_lists(self, repository: str = "") -> None:
        """Download the lists of one repository or of all, or raise HostError."""

    @abstractmethod
    def upgrade_steps(self) -> Steps:
        """Resolve an ordinary upgrade of the whole system."""

    @abstractmethod
    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        """Resolve these changes; `full` lets conflicting packages be removed."""

    @abstractmethod
    def install(self, changes: Changes, log: str) -> Output:
        """Run the transaction that install_steps resolves with `full`."""

    @abstractmethod
    def download(self, changes: Changes, folder: str) -> None:
        """Have the tool put the packages of the transaction that `install` runs below a folder."""

    @abstractmethod
    def download_again(self, builds: List[Rpm], folder: str) -> None:
        """Have the tool put installed builds below a folder."""

    @abstractmethod
    def reinstall(self, builds: List[Rpm], log: str) -> Output:
        """Install installed builds once more, from a repository."""

    def skipped(self) -> Set[str]:
        """Return the enabled repositories that the tool is told to pass over."""
        return self.left_out | self.unfetched

    def repositories(self) -> List[Repository]:
        """Return every configured repository; one that is passed over reads as disabled."""
        return [
            r._replace(enabled=r.enabled and r.id not in self.skipped()) for r in self.configured()
        ]

    def do_without(self, unfetched: Set[str], repositories: List[Repository]) -> None:
        """Pass over repositories that have no lists, unless the vendor's fixes would go unseen."""
        self.unfetched |= unfetched
        others = [r for r in repositories if r.enabled and r.id not in self.unfetched]
        if not others or any(self._is_stock(r) for r in repositories if r.id in unfetched):
            self.unfetched -= unfetched
            raise HostError(
                f"{self.name} has never fetched {listing(unfetched)}. Refresh the package lists."
            )

    def origins(self) -> List[Origin]:
        self.pending()  # only a query shows which lists are missing
        sources = {repository.id for repository in self.judged()[1]}
        return [
            Origin(
                r.id,
                r.title or r.id,
                r.url.partition(" ")[0],
                r.id in sources or self._is_stock(r),
                r.id not in self.unfetched,
            )
            for r in self.configured()
            if r.enabled or r.id in self.skipped()
        ]

    def key_expiry(self, repository: str) -> Optional[int]:
        index = next(r.repomd for r in self.configured() if r.id == repository)
        signers = signing_keys.signers(signing_keys.read(f"{index}.asc")) if index else set()
        return signing_keys.last_expiry(self.trusted_keys(), signers) if signers else None

    @remembered
    def trusted_keys(self) -> Dict[str, int]:
        """Return when each of the keys in rpm's database expires."""
        return rpm_database.trusted_keys(self.host)

    def leave_out(self, repositories: Set[str]) -> None:
        self.left_out = repositories
        self.answers.clear()

    def _is_stock(self, repository: Repository) -> bool:
        return rpm_fix_source.is_stock(rpm_vendors.vendor(self.host.os_release()), repository)

    def compare(self, left: str, right: str) -> int:
        return compare_rpm(left, right)

    def installed(self) -> List[Installed]:
        return [package for package, _ in self.install_times()]

    def owners(self, paths: List[str]) -> Dict[str, Set[str]]:
        return rpm_database.owners(self.host, paths)

    def install_times(self) -> List[Tuple[Installed, int]]:
        """Return every installed package and when it was installed."""
        return rpm_database.install_times(self.host)

    def versions(self) -> Dict[str, str]:
        sets = version_sets(self.installed())
        named = {f"{key}@{v}": v for key, versions in sets.items() for v in versions}
        return {**named, **{key: newest(versions) for key, versions in sets.items()}}

    def changes_since(self, before: List[Installed]) -> Changes:
        return difference(version_sets(before), version_sets(self.installed()))

    def half_configured(self) -> List[str]:
        # An interrupted rpm upgrade leaves the old version registered beside the new one.
        several = [key for key, found in version_sets(self.installed()).items() if len(found) > 1]
        return sorted(key for key in several if not self.is_side_by_side(key))

    def is_side_by_side(self, key: str) -> bool:
        return rpm_database.is_side_by_side(self.host, key)

    def check_consistent(self, going_back: Iterable[str] = ()) -> None:
        # Sites also install versions side by side on purpose, and rpm carries on. But to remove
        # the later of two would leave its files in place.
        twice = set(going_back).intersection(self.half_configured()) if going_back else ()
        if twice:
            raise NeedsRepairError(
                f"rpm was interrupted, and has two versions of {listing(twice)}."
            )

    def comings_and_goings(self, changes: Changes) -> Tuple[Changes, List[Rpm]]:
        """Return the changes for which going back installs something, and what it must remove."""
        versions, coming, going = self.versions(), {}, []
        for key, (old, new) in sorted(changes.items()):
            if new and f"{plain_key(key)}@{new}" not in versions:
                coming[key] = Change(old, new)
            if old and (key not in coming or self.is_side_by_side(key)):
                going.append(target(key, old))
        return coming, going

    def erasure(self, packages: List[Installed]) -> Changes:
        builds = list(map(build_of, packages))
        rpm_database.check_erasure(self.host, builds)
        return self.changes_of(Steps([], [], builds, 0))

    def erase(self, changes: Changes, log: str) -> Output:
        self.answers.clear()
        named = {(plain_key(key), change.old) for key, change in changes.items()}
        builds = [build_of(p) for p in self.installed() if (p.key, p.version) in named]
        return rpm_database.erase(self.host, builds, log)

    @remembered
    def current(self) -> Dict[str, Installed]:
        """Return the newest installed version of each key."""
        installed = {(p.key, p.version): p for p in self.installed()}
        sets = version_sets(installed.values())
        return {key: installed[key, newest(versions)] for key, versions in sets.items()}

    def is_newer(self, build: Rpm) -> bool:
        """Report whether a build would update an installed package."""
        package = self.current().get(build.key)
        return package is not None and compare_rpm(build.version, package.version) > 0

    @remembered
    def pending(self) -> List[Pending]:
        if not any(repository.enabled for repository in self.repositories()):
            raise HostError(f"{self.name} has no enabled repositories.")
        by_key: Dict[str, List[Offer]] = {}
        for offer in self.offers():
            by_key.setdefault(offer.key, []).append(offer)
        if not by_key:
            return []
        evidence = rpm_evidence.gather(self)
        chosen = (rpm_pending.choose(self.current()[k], v, evidence) for k, v in by_key.items())
        return [update for updates in chosen for update in updates]

    def held(self) -> Set[str]:
        # A lock that hides one build may allow another, and a run may install that one.
        allowed = {offer.key for offer in self.offers() if not offer.withheld_by}
        withheld = {update.key for update in self.pending() if update.state == "held"}
        return (self.frozen() | withheld) - allowed

    def fix_source(self) -> FixSource:
        return self.judged()[0]

    @remembered
    def judged(self) -> Tuple[FixSource, List[Repository]]:
        """Return whether the vendor's fixes reach the host, and through which repositories."""
        vendor = rpm_vendors.vendor(self.host.os_release())
        names = {package.name for package in self.current().values()}
        return rpm_fix_source.judge(vendor, self.repositories(), names, self.builds)

    def lists_published(self) -> Optional[float]:
        return min(filter(None, (r.checked for r in self._dating())), default=None)

    def lists_updated(self) -> Optional[int]:
        # A mirror that has stopped still answers, so a refresh from it proves nothing.
        published = max(filter(None, (r.published for r in self._dating())), default=None)
        if published and published < time.time() - _SILENCE and not self.is_frozen_by_design():
            return published
        return super().lists_updated()

    def is_frozen_by_design(self) -> bool:
        """Report whether the vendor never changes the repositories that the host follows."""
        return False

    def _dating(self) -> List[Repository]:
        """Return the vendor's update repositories or, if none is known, all that may be."""
        try:
            return self.judged()[1] or [r for r in self.repositories() if r.enabled]
        except HostError:  # as before the first refresh, which must not fail for it
            return []

    def fetch_lists(self) -> Dict[str, str]:
        self.answers.clear()
        self.unfetched.clear()
        try:
            self.download_lists()
        except RefusedError:
            raise
        except HostError:
            # dnf stops at the first that fails, and no two tools word a failure alike.
            failed = dict(filter(None, map(self._failure, self.enabled_ids())))
            if not failed:
                raise
            return failed
        finally:
            self.answers.clear()
        return {}

    def enabled_ids(self) -> List[str]:
        """Return the ids of the enabled repositories, whether or not they have lists."""
        return [repository.id for repository in self.configured() if repository.enabled]

    def _failure(self, repository: str) -> Optional[Tuple[str, str]]:
        try:
            self.download_lists(repository)
        except RefusedError:
            raise
        except HostError as error:
            return repository, str(error)
        return None

    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        return max(moment for _, moment in self.install_times()), "rpmdb"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        # These tools take their own locks and cannot share ours, so all we can do is wait.
        for name in (*self.lock_files, "/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"):
            self.host.wait_for_lock(functools.partial(locks.is_free, self.host.path(name)), name)
        self.answers.clear()
        yield

    def preview(self, full: bool) -> Changes:
        changes = self.changes_of(self.upgrade_steps())
        if not full:
            return changes
        # The tools only remove a package to make way for one that they were given by name.
        for update in self.pending():
            if update.due and update.key not in changes:
                change = Change("" if update.replaced_by else update.installed, update.candidate)
                wanted = {**changes, update.replaced_by or update.key: change}
                with contextlib.suppress(UnresolvableError):
                    resolved = self.changes_of(self.install_steps(wanted, full))
                    if all(resolved.get(key) == change for key, change in wanted.items()):
                        changes = resolved
        return changes

    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        return self.transaction_of(self.install_steps(wanted, full))

    def transaction_of(self, steps: Steps) -> Transaction:
        """Return the changes that steps would make, and the room for their downloads."""
        # rpm checks the room for the files itself, before it changes anything.
        return Transaction(self.changes_of(steps), {self.cache_dir(): steps.download_bytes})

    def changes_of(self, steps: Steps) -> Changes:
        """Return what the steps would do to this host."""
        return steps.changes(version_sets(self.installed()))

    def commit(self, changes: Changes, log: str) -> Output:
        self.answers.clear()
        return rpm_database.judged_by_scripts(self.install(changes, log))

    def offered(self, versions: Dict[str, str]) -> Set[str]:
        names = names_of(versions)
        builds = {(build.key, build.version) for build in (self.builds(names) if names else ())}
        return {key for key, version in versions.items() if (plain_key(key), version) in builds}

    def fetch(self, changes: Changes, folder: str) -> Packages:
        return rpm_download.fetch(self, changes, folder)

    def fetch_installed(self, versions: Dict[str, str], folder: str) -> Packages:
        return rpm_download.fetch_installed(self, versions, folder)

    def cached(self, versions: Dict[str, str]) -> Packages:
        return rpm_download.files_below(self, self.cache_dir(), versions)

    def unlisted_files(self, changes: Changes) -> Dict[str, str]:
        """Return, by key, the files that stand in for versions which the lists no longer have."""
        return {
            key: package.path
            for key, package in self.unlisted.items()
            if key in changes and changes[key].new == package.version
        }

    def kept_config_files(self, log_text: str) -> List[str]:
        return sorted(set(re.findall(r" created as (/.+)\.rpmnew\b", log_text)))

    def replaced_config_files(self, log_text: str) -> List[str]:
        return sorted(set(re.findall(r" saved as (/.+)\.rpmsave\b", log_text)))

    @remembered
    def listed_advisories(self) -> List[Advisory]:
        """Return what the tool lists; if it fails, nothing, with the cause in advisory_error."""
        self.advisory_error = ""
        try:
            return self.advisories()
        except HostError as error:
            self.advisory_error = str(error)
            return []
