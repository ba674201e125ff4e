"""Debian, Ubuntu and their derivatives."""

import contextlib
import functools
import os
import time
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Set, Tuple

from . import (
    apt_download,
    apt_marks,
    apt_output,
    apt_pending,
    apt_pins,
    apt_repositories,
    apt_sources,
    dpkg_log,
    locks,
)
from .apt_config import RESTRAINED, UNATTENDED, UNCACHED, UNLOCKED, Config, settings
from .apt_fixes import Fixes
from .apt_output import Archive, DpkgEntry, Policy
from .apt_sources import Source
from .apt_vendor import Vendor
from .core_updates import CORE
from .dpkg import LOCKED, Dpkg, with_cause
from .errors import HostError, UnresolvableError
from .host import Host, Output, tail
from .manager import Manager, NeedsRepairError, Transaction
from .model import Change, Changes, FixSource, Installed, Origin, Pending, listing
from .store import Packages, Store
from .versions import compare_deb


class Apt(Manager):
    """apt-get and dpkg."""

    name = "apt"
    upgrade_may_remove = False
    holds_go_by_name = False

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.config = Config(host)
        self._native = self.config.native
        self.dpkg = Dpkg(host, self.config.dpkg_dir, self._native)
        self._refreshed = False
        # The options that hide the lists of the repositories which are left out.
        self._view: List[str] = []
        self._vendor = Vendor(host)
        # Kept until they change, because each question costs apt a second or more.
        self._known_sources: Optional[List[Source]] = None
        self._reading: Optional[Fixes] = None
        # The options that offer the downloaded versions which the lists no longer have.
        self._restored: List[str] = []

    def compare(self, left: str, right: str) -> int:
        return compare_deb(left, right)

    def installed(self) -> List[Installed]:
        return [entry.package for entry in self.dpkg.entries()]

    def owners(self, paths: List[str]) -> Dict[str, Set[str]]:
        return self.dpkg.owners(paths)

    def held(self) -> Set[str]:
        return {entry.package.key for entry in self.dpkg.entries() if entry.held}

    def holds(self) -> Set[str]:
        return self.held()

    def set_holds(self, keys: List[str], held: bool) -> str:
        return apt_marks.set_holds(self, keys, held)

    def half_configured(self) -> List[str]:
        return sorted(entry.package.key for entry in self.dpkg.entries() if not entry.configured)

    def interrupted(self) -> bool:
        # A dpkg that is at work has a journal too.
        return self.dpkg.has_journal() and not locks.holder(os.path.join(self.dpkg.folder, "lock"))

    def check_consistent(self, going_back: Iterable[str] = ()) -> None:
        # A run that failed while unpacking leaves triggers, which going back would run anyway.
        unfinished = {
            package.key
            for package, _, configured, (_, _, state) in self.dpkg.entries()
            if not configured and not (going_back and state.startswith("triggers"))
        } - set(going_back)
        if unfinished or self.dpkg.has_journal():
            names = f" and left these half-configured: {listing(unfinished)}" if unfinished else ""
            raise NeedsRepairError(f"dpkg was interrupted or failed earlier{names}.")

    def pending(self) -> List[Pending]:
        entries = self.dpkg.entries()
        return apt_pending.find(self, entries, self._read_lists(entries))

    def fix_source(self) -> FixSource:
        fixes = self._reading or self._read_lists(self.dpkg.entries())
        texts = self.config.texts("sources").values()
        return fixes.source(
            {suite for text in texts for suite in apt_sources.disabled_suites(text)}
        )

    def lists_published(self) -> Optional[float]:
        published = self._vendor.published(self._sources())
        return None if published is None else min(published, time.time())

    def lists_updated(self) -> Optional[int]:
        # A mirror that has stopped still answers, so a refresh from it proves nothing.
        published = self.lists_published()
        if published is not None and self._vendor.is_frozen(self._sources(), time.time()):
            return int(published)
        return super().lists_updated()

    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        moment = dpkg_log.last_upgrade(self.host)
        return None if moment is None else (moment, "dpkg.log")

    def core_updates_since_boot(self) -> List[str]:
        booted = self.host.boot_time()
        if booted is None:
            return []
        core = [package for package in self.installed() if package.name in CORE]
        return dpkg_log.upgraded_since(self.host, self.dpkg.folder, core, booted)

    def fetch_lists(self) -> Dict[str, str]:
        self._known_sources = self._reading = None
        done = self.host.run_when_unlocked(
            ["apt-get", *settings("APT::Update::Error-Mode=any", "quiet=1"), "update"],
            lambda output: "Could not get lock" in output.stderr,
            "apt's package lists",
        )
        self._refreshed = True  # an action that refreshes may write, and the caches save seconds
        failed = apt_repositories.failures(done, self._sources())
        if not failed:
            self._archives()
        return failed

    def origins(self) -> List[Origin]:
        fixes = self._reading or self._read_lists(self.dpkg.entries())
        return [
            Origin(
                apt_repositories.id_of(s),
                apt_repositories.name_of(s),
                s.site,
                fixes.carries(s),
                s.fetched,
            )
            for s in self._sources()
        ]

    def key_expiry(self, repository: str) -> Optional[int]:
        source = next(s for s in self._sources() if apt_repositories.id_of(s) == repository)
        texts = self.config.texts("sources").values()
        return apt_repositories.key_expiry(self.host, source, self.config.lists_dir, texts)

    def leave_out(self, repositories: Set[str]) -> None:
        sources = [s for s in self._sources() if apt_repositories.id_of(s) in repositories]
        folder = apt_repositories.lists_without(self.host, self.config.lists_dir, sources)
        self.left_out, self._reading = repositories, None
        self._known_sources = [source for source in self._sources() if source not in sources]
        self._view = settings(
            f"Dir::State::lists={folder}/lists",
            f"Dir::Cache::pkgcache={folder}/pkgcache.bin",
            "Dir::Cache::srcpkgcache=",
        )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        # Taking apt's locks ourselves keeps the host still from the simulation to the transaction.
        with contextlib.ExitStack() as stack:
            for name in (
                os.path.join(self.dpkg.folder, "lock-frontend"),
                os.path.join(self.config.archives_dir, "lock"),
            ):
                os.makedirs(os.path.dirname(name), exist_ok=True)
                descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o640)
                stack.callback(os.close, descriptor)
                self.host.wait_for_lock(
                    functools.partial(locks.try_lock, descriptor),
                    name,
                    functools.partial(locks.holder, name),
                )
            yield

    def preview(self, full: bool) -> Changes:
        return self.simulate(["dist-upgrade" if full else "upgrade"])

    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        changes = self.simulate(self._install_arguments(wanted))
        self._check_pins({key: change.new for key, change in changes.items() if change.new})
        return self.transaction_of(changes)

    def commit(self, changes: Changes, log: str) -> Output:
        # What an upgrade adds is a dependency. What going back restores may not have been.
        added = {key for key, change in changes.items() if not change.old and not self.backwards}
        return self.transact(self._install_arguments(changes), added, log)

    def transact(self, arguments: List[str], added: Set[str], log: str) -> Output:
        """Run apt-get, inside `locked`. The keys in `added` are to count as dependencies."""
        automatic, self._reading = apt_marks.automatic(self), None
        options = [*RESTRAINED, *UNATTENDED, *self._view, *self._restored]
        if self.store:
            os.makedirs(os.path.join(self.store.packages_dir, "partial"), exist_ok=True)
            options += settings(f"Dir::Cache::archives={self.store.packages_dir}")
        done = self.host.transact(["apt-get", *options, "--yes", *arguments], log, env=LOCKED)
        # Naming a package makes apt treat it as chosen by hand, so that autoremove would never
        # clear old kernels and libraries.
        apt_marks.set_automatic(self, automatic | added)
        return with_cause(done)

    def simulation(self, arguments: List[str]) -> str:
        """Return what apt-get says that it would do, or raise UnresolvableError."""
        options = [*self.query_options, *self._restored, *RESTRAINED]
        done = self.host.run(["apt-get", *options, "--simulate", *arguments])
        if done.code != 0:
            unmet = done.stdout.partition("The following packages have unmet dependencies:")[2]
            raise UnresolvableError(tail(f"{unmet}\n{done.cause()}"))
        return done.stdout

    def erasure(self, packages: List[Installed]) -> Changes:
        changes = {package.key: Change(package.version, "") for package in packages}
        done = self.host.run(self.dpkg.command("--no-act", *self._removal(changes)))
        if done.code != 0:
            raise UnresolvableError(done.cause())
        return changes

    def erase(self, changes: Changes, log: str) -> Output:
        return self.dpkg.transact(log, *self._removal(changes))

    def offered(self, versions: Dict[str, str]) -> Set[str]:
        return {
            key
            for key, policy in self._policies(versions, self.query_options).items()
            for offer in policy.versions
            # dpkg's status file is among the lists of what is installed, or was.
            if offer.version == versions[key] and not all(n.endswith("status") for n in offer.lists)
        }

    def fetch(self, changes: Changes, folder: str) -> Packages:
        wanted = {key: c.new for key, c in changes.items() if c.new and key not in self.downloaded}
        fetched = apt_download.download(self, wanted, folder)
        if set(fetched) != set(wanted):
            raise HostError(f"apt did not deliver {listing(set(wanted) - set(fetched))} as listed.")
        return fetched

    def fetch_installed(self, versions: Dict[str, str], folder: str) -> Packages:
        wanted = {key: versions[key] for key in self.offered(versions)}
        return apt_download.download(self, wanted, folder) if wanted else {}

    def cached(self, versions: Dict[str, str]) -> Packages:
        return apt_download.cached(self.host, self.config.archives_dir, versions, self._native)

    def rebuild(self, versions: Dict[str, str], folder: str) -> Packages:
        return apt_download.rebuild(self, versions, folder)

    def use_files(self, packages: Packages) -> None:
        super().use_files(packages)
        self._restored = settings(*(f"APT::Sources::With::={p.path}" for p in packages.values()))

    def cache_dir(self) -> str:
        return self.config.archives_dir

    def draw_on(self, store: Store, packages: Packages) -> None:
        super().draw_on(store, packages)
        if self.unlisted:
            path = apt_download.write_list(store, self.unlisted)
            self._restored = settings(f"APT::Sources::With::={path}")

    def kept_config_files(self, log_text: str) -> List[str]:
        return apt_output.kept_config_files(log_text)

    @property
    def query_options(self) -> List[str]:
        """The options of every command that only reads."""
        options = UNLOCKED + (self._view if self._refreshed else UNCACHED)
        if self.dpkg.has_journal():
            options += settings(f"Dir::State::status={self.dpkg.merged_status()}") + UNCACHED
        return options

    def apt_cache(self, command: str, names: Sequence[str] = ()) -> str:
        """Return what a command of apt-cache prints."""
        return self.host.output(
            ["apt-cache", *self.query_options, *self._restored, command, "--", *names]
        )

    def _policies(self, keys: Iterable[str], options: List[str]) -> Dict[str, Policy]:
        names = sorted(map(self.qualified, keys))
        text = self.host.output(["apt-cache", *options, "policy", "--", *names]) if names else ""
        return apt_output.parse_policies(text, self._native)

    def _archives(self) -> Dict[str, Archive]:
        archives = apt_output.parse_archives(self.apt_cache("policy"))
        if not archives:
            raise HostError(
                "apt has no package lists: no repository is enabled, or none has been refreshed."
            )
        return archives

    def _sources(self) -> List[Source]:
        if self._known_sources is not None:
            return self._known_sources
        text = self.host.output(
            [
                "apt-get",
                *self.query_options,
                "--no-release-info",
                f"--format={apt_sources.TARGET_FORMAT}",
                "indextargets",
                "Created-By: Packages",
            ]
        )
        self._known_sources = apt_sources.read_sources(text, self.config.lists_dir)
        return self._known_sources

    def _read_lists(self, entries: List[DpkgEntry]) -> Fixes:
        archives, sources = self._archives(), self._sources()
        # apt says nothing about a source without lists, and its updates would go unseen.
        # A third party's is reported among the repositories instead.
        absent = [source for source in sources if not source.fetched]
        missing = set(map(apt_repositories.id_of, filter(self._vendor.may_have_fixes, absent)))
        sources = [source for source in sources if source.fetched]
        if missing:
            raise HostError(f"apt has never fetched {listing(missing)}. Refresh the package lists.")
        installed = [entry.package for entry in entries]
        names = [f"{package.name}:{package.arch}" for package in installed]
        policies = apt_output.parse_policies(self.apt_cache("policy", names), self._native)
        for package in installed:
            if package.key not in policies:
                raise HostError(f"apt does not know the installed package {package.key}.")
        self._reading = Fixes(self._vendor, sources, archives, installed, policies, self._native)
        return self._reading

    def simulate(self, arguments: List[str]) -> Changes:
        """Return the changes of a `simulation`."""
        return apt_output.parse_simulation(self.simulation(arguments), self._native)

    def _removal(self, changes: Changes) -> List[str]:
        return ["--remove", "--", *sorted(changes)]

    def qualified(self, key: str) -> str:
        """Spell out the architecture; else apt may pick a foreign one, or read a pattern."""
        return key if ":" in key else f"{key}:{self._native}"

    def _install_arguments(self, changes: Changes) -> List[str]:
        targets = [
            self.qualified(key) + (f"={change.new}" if change.new else "-")
            for key, change in sorted(changes.items())
        ]
        back = settings("APT::Get::allow-downgrades=true") if self.backwards else []
        return [
            *back,
            "--no-install-recommends",
            "--no-install-suggests",
            "install",
            "--",
            *targets,
        ]

    def _check_pins(self, versions: Dict[str, str]) -> None:
        """Naming a version overrides apt's pins, which many sites use in place of holds."""
        policies = list(self._policies(versions, [*self.query_options, *self._restored]).items())
        # A pin on its origin misses a downloaded version, but shows on the version's successors.
        unlisted = set(versions) & set(self.unlisted)
        for key, policy in self._policies(unlisted, self.query_options).items():
            if any(compare_deb(offer.version, versions[key]) > 0 for offer in policy.versions):
                policies.append((key, policy))
        for key, policy in policies:
            if policy.candidate is None or compare_deb(policy.candidate, versions[key]) < 0:
                raise UnresolvableError(f"apt's preferences keep {key} below {versions[key]}.")
            if self.backwards and apt_pins.forbid(policy, versions[key]):
                raise UnresolvableError(f"apt's preferences keep {key} from {versions[key]}.")

    def transaction_of(self, changes: Changes) -> Transaction:
        """Return changes with the room that they need."""

        def sizes(versions: Dict[str, str]) -> List[Dict[str, int]]:
            names = [f"{self.qualified(key)}={v}" for key, v in versions.items() if v]
            return apt_output.parse_sizes(self.apt_cache("show", names)) if names else []

        new = sizes({key: change.new for key, change in changes.items()})
        old = sizes({key: change.old for key, change in changes.items()})
        unpacked = [size.get("Installed-Size", 0) for size in new]
        growth = sum(unpacked) - sum(size.get("Installed-Size", 0) for size in old)
        space = {
            self.config.archives_dir: sum(size.get("Size", 0) for size in new),
            # dpkg unpacks each package beside its old files before it deletes them.
            self.host.path("/usr"): 1024 * max([growth, *unpacked]),
        }
        return Transaction(changes, space)
