"""Debian, Ubuntu and their derivatives."""

import contextlib
import functools
import glob
import gzip
import os
import re
import time
from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from . import apt_output, locks
from .apt_output import Archive, DpkgEntry, Policy, Version
from .errors import HostError, UnresolvableError, unreadable
from .host import Host, Output, tail
from .manager import Manager, Transaction
from .model import Changes, Installed, Pending, listing
from .versions import compare_deb


def _options(*settings: str) -> List[str]:
    return [word for setting in settings for word in ("-o", setting)]


_UNLOCKED = _options("Debug::NoLocking=true", "Dir::Log::Planner=")
# Even a query rewrites apt's binary caches unless it is told to build them in memory.
_UNCACHED = _options("Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=")
# Whatever a site's apt.conf says, these stay as the promises in docs/formula.md need them.
_RESTRAINED = _options(
    "APT::Ignore-Hold=false",
    "APT::Get::allow-change-held-packages=false",
    "APT::Get::allow-downgrades=false",
    "APT::Get::force-yes=false",
    "APT::Get::AutomaticRemove=false",
    "APT::Get::Fix-Broken=false",
    "APT::Get::Fix-Missing=false",
    "APT::Get::Purge=false",
    "APT::Get::Upgrade-Allow-New=false",
    "quiet=1",
)
_UNATTENDED = _options(
    "Debug::NoLocking=true",  # Apt.locked holds the locks
    "Dpkg::Use-Pty=false",
    "Dpkg::Options::=--force-confdef",
    "Dpkg::Options::=--force-confold",
)
_SETTINGS = {
    "native": "APT::Architecture",
    "status": "Dir::State::status/f",
    "lists": "Dir::State::lists/d",
    "archives": "Dir::Cache::archives/d",
}


class Apt(Manager):
    """apt-get and dpkg."""

    name = "apt"
    upgrade_may_add = False

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        query = [word for pair in _SETTINGS.items() for word in pair]
        text = host.output(["apt-config", "shell", *query])
        settings = dict(re.findall(r"^(\w+)='(.*)'$", text, re.MULTILINE))
        if set(settings) != set(_SETTINGS):
            raise unreadable("apt-config", text)
        self._native: str = settings["native"]
        self._dpkg_dir: str = os.path.dirname(settings["status"])
        self._lists_dir: str = settings["lists"]
        self._archives_dir: str = settings["archives"]
        self._query = _UNLOCKED + _UNCACHED

    def compare(self, left: str, right: str) -> int:
        return compare_deb(left, right)

    def installed(self) -> List[Installed]:
        return [entry.package for entry in self._dpkg()]

    def held(self) -> Set[str]:
        return {entry.package.key for entry in self._dpkg() if entry.held}

    def half_configured(self) -> List[str]:
        return sorted(entry.package.key for entry in self._dpkg() if not entry.configured)

    def check_consistent(self) -> None:
        unfinished = self.half_configured()
        journal = glob.glob(os.path.join(glob.escape(self._dpkg_dir), "updates", "[0-9]*"))
        if unfinished or journal:
            names = f" and left these half-configured: {listing(unfinished)}" if unfinished else ""
            raise HostError(
                f"dpkg was interrupted or failed earlier{names}. "
                "Run `dpkg --configure -a` on the host."
            )

    def pending(self) -> List[Pending]:
        archives = self._archives()
        self._check_every_source_fetched()
        entries = self._dpkg()
        names = [f"{entry.package.name}:{entry.package.arch}" for entry in entries]
        policies = apt_output.parse_policies(self._apt_cache("policy", names), self._native)
        outdated = []
        for entry in entries:
            if entry.package.key not in policies:
                raise HostError(f"apt does not know the installed package {entry.package.key}.")
            newer = _newer_versions(entry.package.version, policies[entry.package.key])
            if newer:
                outdated.append((entry, newer))
        if not outdated:
            return []

        try:
            installable = self._simulate(["upgrade"])
        except UnresolvableError:  # broken dependencies: updates are due, but none can go in
            installable = {}
        phasing = any(newer[0].phased for _, newer in outdated)
        phased = self._deferred_by_phasing() if phasing else set()

        found = []
        for (package, held, _), newer in outdated:
            if held:
                state = "held"
            elif package.key in installable:
                state = "installable"
            else:
                state = "phased" if package.key in phased else "kept_back"
            security, origin = _classify(newer, archives)
            key, name, arch, version, source = package
            found.append(
                Pending(key, name, arch, version, newer[0].version, source, origin, security, state)
            )
        return found

    def lists_published(self) -> Optional[float]:
        # apt dates each file as the server does, so this never flatters the lists.
        releases = glob.glob(os.path.join(glob.escape(self._lists_dir), "*Release"))
        times = [os.path.getmtime(name) for name in releases if os.path.exists(name)]
        return min(max(times), time.time()) if times else None

    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        logs = glob.glob(glob.escape(self.host.path("/var/log/dpkg.log")) + "*")
        for name in sorted(logs, key=os.path.getmtime, reverse=True):
            try:
                with gzip.open(name) if name.endswith(".gz") else open(name, "rb") as file:
                    stamps = re.findall(rb"^([-\d]{10} [:\d]{8}) upgrade ", file.read(), re.M)
            except (OSError, EOFError):
                continue
            if stamps:
                moment = time.strptime(stamps[-1].decode(), "%Y-%m-%d %H:%M:%S")
                return int(time.mktime(moment)), "dpkg.log"
        return None

    def fetch_lists(self) -> None:
        done = self.host.run_when_unlocked(
            ["apt-get", *_options("APT::Update::Error-Mode=any", "quiet=1"), "update"],
            lambda output: "Could not get lock" in output.stderr,
            "apt's package lists",
        )
        problems = apt_output.refresh_problems(done.stderr)
        if done.code != 0 or problems:
            raise HostError(tail("\n".join(problems)) or done.cause())
        self._query = _UNLOCKED  # an action that refreshes may write, and the caches save seconds
        self._archives()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        # Taking apt's locks ourselves keeps the host still from the simulation to the transaction.
        with contextlib.ExitStack() as stack:
            for name in (
                os.path.join(self._dpkg_dir, "lock-frontend"),
                os.path.join(self._archives_dir, "lock"),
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
        return self._simulate(["dist-upgrade" if full else "upgrade"])

    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        changes = self._simulate(self._install_arguments(wanted))
        self._check_pins({key: change.new for key, change in changes.items() if change.new})
        return Transaction(changes, self._space(changes))

    def commit(self, changes: Changes, log: str) -> Output:
        automatic = self._automatic()
        done = self.host.transact(
            ["apt-get", *_RESTRAINED, *_UNATTENDED, "--yes", *self._install_arguments(changes)],
            log,
            env={"DPKG_FRONTEND_LOCKED": "1"},
        )
        # Naming a package makes apt treat it as chosen by hand, so that autoremove would never
        # clear old kernels and libraries. Additions are only ever dependencies.
        self._restore_marks(automatic | {key for key, change in changes.items() if not change.old})
        return done

    def kept_config_files(self, log_text: str) -> List[str]:
        return apt_output.kept_config_files(log_text)

    def _dpkg(self) -> List[DpkgEntry]:
        text = self.host.output(
            [
                "dpkg-query",
                f"--admindir={self._dpkg_dir}",
                "--show",
                f"--showformat={apt_output.DPKG_FORMAT}",
            ]
        )
        entries = apt_output.parse_dpkg(text, self._native)
        if not entries:
            raise HostError("dpkg lists no installed packages.")
        return entries

    def _apt_cache(self, command: str, names: Sequence[str] = ()) -> str:
        return self.host.output(["apt-cache", *self._query, command, "--", *names])

    def _archives(self) -> Dict[str, Archive]:
        archives = apt_output.parse_archives(self._apt_cache("policy"))
        if not archives:
            raise HostError(
                "apt has no package lists: no repository is enabled, or none has been refreshed."
            )
        return archives

    def _check_every_source_fetched(self) -> None:
        """apt says nothing about a source without lists, and its updates would go unseen."""
        text = self.host.output(
            [
                "apt-get",
                *self._query,
                "--no-release-info",
                "--format=$(FILENAME)\t$(METAKEY)\t$(SITE) $(RELEASE)",
                "indextargets",
                "Created-By: Packages",
            ]
        )
        present = os.listdir(self._lists_dir)
        missing = {
            source
            for source, prefix in apt_output.parse_list_prefixes(text).items()
            if not any(name.startswith(prefix) for name in present)
        }
        if missing:
            raise HostError(f"apt has never fetched {listing(missing)}. Refresh the package lists.")

    def _simulate(self, arguments: List[str]) -> Changes:
        done = self.host.run(["apt-get", *self._query, *_RESTRAINED, "--simulate", *arguments])
        if done.code != 0:
            unmet = done.stdout.partition("The following packages have unmet dependencies:")[2]
            raise UnresolvableError(tail(f"{unmet}\n{done.cause()}"))
        return apt_output.parse_simulation(done.stdout, self._native)

    def _deferred_by_phasing(self) -> Set[str]:
        """Ask apt twice, because many versions of it call these packages "kept back"."""
        everything = _options("APT::Get::Always-Include-Phased-Updates=true")
        try:
            return set(self._simulate([*everything, "dist-upgrade"])) - set(self.preview(full=True))
        except UnresolvableError:
            return set()

    def _qualified(self, key: str) -> str:
        """Spell out the architecture; else apt may pick a foreign one, or read a pattern."""
        return key if ":" in key else f"{key}:{self._native}"

    def _install_arguments(self, changes: Changes) -> List[str]:
        targets = [
            self._qualified(key) + (f"={change.new}" if change.new else "-")
            for key, change in sorted(changes.items())
        ]
        return ["--no-install-recommends", "--no-install-suggests", "install", "--", *targets]

    def _check_pins(self, versions: Dict[str, str]) -> None:
        """Naming a version overrides apt's pins, which many sites use in place of holds."""
        if not versions:
            return
        text = self._apt_cache("policy", sorted(map(self._qualified, versions)))
        for key, policy in apt_output.parse_policies(text, self._native).items():
            if policy.candidate is None or compare_deb(policy.candidate, versions[key]) < 0:
                raise UnresolvableError(f"apt's preferences keep {key} below {versions[key]}.")

    def _space(self, changes: Changes) -> Dict[str, int]:
        def sizes(versions: Dict[str, str]) -> List[Dict[str, int]]:
            names = [f"{self._qualified(key)}={v}" for key, v in versions.items() if v]
            return apt_output.parse_sizes(self._apt_cache("show", names)) if names else []

        new = sizes({key: change.new for key, change in changes.items()})
        old = sizes({key: change.old for key, change in changes.items()})
        unpacked = [size.get("Installed-Size", 0) for size in new]
        growth = sum(unpacked) - sum(size.get("Installed-Size", 0) for size in old)
        return {
            self._archives_dir: sum(size.get("Size", 0) for size in new),
            # dpkg unpacks each package beside its old files before it deletes them.
            self.host.path("/usr"): 1024 * max([growth, *unpacked]),
        }

    def _automatic(self) -> Set[str]:
        names = self.host.output(["apt-mark", *self._query, "showauto"]).split()
        return {apt_output.package_key(name, self._native) for name in names}

    def _restore_marks(self, automatic: Set[str]) -> None:
        wanted, actual = automatic & set(self.versions()), self._automatic()
        for mark, keys in (("auto", wanted - actual), ("manual", actual - wanted)):
            if keys:
                names = sorted(map(self._qualified, keys))
                self.host.output(["apt-mark", *self._query, mark, "--", *names])


def _newer_versions(installed: str, policy: Policy) -> List[Version]:
    """Return the versions after the installed one, from the candidate down."""
    candidate = policy.candidate
    if candidate is None or candidate == installed:
        return []
    return [
        offer
        for offer in policy.versions
        if compare_deb(installed, offer.version) < 0 <= compare_deb(candidate, offer.version)
    ]


def _classify(newer: List[Version], archives: Dict[str, Archive]) -> Tuple[str, str]:
    """Return whether an update is a security update, and the candidate's origin.

    It is one if it brings in any version from a security archive, even a superseded one.
    Only a vendor that keeps such an archive tells us anything by publishing elsewhere.
    """
    offers = [[archives[name] for name in offer.lists if name in archives] for offer in newer]
    ranked = sorted(offers[0], key=lambda archive: not archive.is_security)
    origin = str(ranked[0]) if ranked else ""
    if any(archive.is_security for offer in offers for archive in offer):
        return "yes", origin
    vendors = {archive.origin for archive in archives.values() if archive.is_security} - {""}
    return "no" if any(archive.origin in vendors for archive in ranked) else "unknown", origin
