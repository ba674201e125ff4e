"""Red Hat and its relatives: dnf 4. dnf_variants.py has how dnf 5 and yum differ from it."""

import contextlib
import os
import re
import tempfile
from typing import Dict, List, Optional, Sequence, Set, Tuple

from . import dnf_holds, dnf_keys, dnf_offers, dnf_output, dnf_release, dnf_transaction
from .dnf_config import Config, locked_names, settings
from .dnf_output import LOCKED, REPOQUERY, Updates
from .dnf_transaction import SAME_LISTS
from .dnf_withheld import Filters
from .errors import HostError
from .files import glob_in
from .host import Host, Output
from .model import Change, Changes, FixSource
from .rpm_manager import RpmManager, remembered
from .rpm_model import Advisory, Rpm, Steps
from .rpm_pending import Offer
from .rpm_repository import Repository
from .store import Packages


def only(repository: str) -> List[str]:
    """Return the options that narrow a command to a repository, if one is given."""
    return ["--disablerepo=*", f"--enablerepo={repository}"] if repository else []


# By default a repository that does not answer is skipped, and its updates vanish with it.
_STRICT = settings("skip_if_unavailable=False", "*.skip_if_unavailable=False", "exit_on_lock=True")
_NO_CACHE = re.compile(r"""no cache for (?:repository )?["'](.+?)["']""")
# A running system keeps using the old version of these until it boots again.
_CORE = {
    "glibc",
    "systemd",
    "dbus",
    "dbus-broker",
    "dbus-daemon",
    "linux-firmware",
    "microcode_ctl",
}


class Dnf(RpmManager):
    """dnf 4."""

    name = "dnf"
    lock_files: Sequence[str] = (
        "/var/lib/dnf/rpmdb_lock.pid",
        "/var/cache/dnf/download_lock.pid",
        "/var/cache/dnf/metadata_lock.pid",
    )
    config_files: Sequence[str] = ("/etc/dnf/dnf.conf",)
    lock_plugin = "/etc/dnf/plugins/versionlock.conf"
    lock_package = "python3-dnf-plugin-versionlock"
    default_cache = "/var/cache/dnf"
    download_option = "--downloaddir"
    checks_downloaded_signatures = True
    quiet: Sequence[str] = ("--quiet",)
    list_repositories: Sequence[str] = ("repolist", "--all")
    list_installed: Sequence[str] = ("list", "--installed")
    # Lifts every filter but that of the module streams.
    unfiltered: Sequence[str] = (
        "--disableexcludes=all",
        "--disableplugin=versionlock",
        *settings("obsoletes=True", "*.priority=99"),
    )

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        # The options that install_steps needed for some packages, and so their transaction does.
        self.hiding: Dict[Tuple[str, ...], List[str]] = {}

    @remembered
    def config(self) -> Config:
        """Return the configuration as its files have it."""
        return Config(self.host, self.config_files)

    @remembered
    def configured(self) -> List[Repository]:
        # The tool is asked because plugins add repositories of their own.
        listed = dnf_output.parse_repositories(self.listing(self.list_repositories))
        indexes, release, found = self.repository_indexes(), self.config().release(), []
        for name, enabled in listed.items():
            section = self.config().repository(name)
            urls = [section.get(option, "") for option in ("metalink", "mirrorlist", "baseurl")]
            url = " ".join(filter(None, urls))
            if re.fullmatch(r"\d+\.\d+", release):  # a minor release, which may be frozen
                url = re.sub(r"\$releasever\b|\$\{releasever\}", release, url)
            priority = section.get("priority", "")
            rank = int(priority) if re.fullmatch(r"-?\d+", priority) else 99
            title = section.get("name", "")
            found.append(Repository(name, enabled, url, rank, indexes.get(name, ""), title))
        return found

    @remembered
    def filters(self) -> Filters:
        """Return what can hide a build."""
        lock_file = self.lock_list()
        locked = locked_names(self.host.read(lock_file)) if lock_file else []
        priorities = {repository.id: repository.priority for repository in self.repositories()}
        return Filters(self.config(), lock_file, locked, priorities)

    def lock_list(self) -> str:
        """Return the file of version locks, if any."""
        return self.config().lock_list(self.lock_plugin)

    @remembered
    def offers(self) -> List[Offer]:
        return dnf_offers.find(self)

    def frozen(self) -> Set[str]:
        return {key for key, p in self.current().items() if p.name in self.filters().locked}

    def holds(self) -> Set[str]:
        return dnf_holds.holds(self)

    def frozen_by_rule(self) -> Set[str]:
        return dnf_holds.frozen_by_rule(self)

    def check_can_hold(self) -> None:
        dnf_holds.check_plugin(self)

    def set_holds(self, keys: List[str], held: bool) -> str:
        return dnf_holds.set_holds(self, keys, held)

    def key_expiry(self, repository: str) -> Optional[int]:
        return dnf_keys.expiry(self, repository) or super().key_expiry(repository)

    @remembered
    def installed_from(self) -> Dict[str, Set[str]]:
        """Return the names of the installed packages, by the repository that they came from."""
        found: Dict[str, Set[str]] = {}
        with contextlib.suppress(HostError):  # a key's date is not worth a scan
            for build in dnf_output.parse_list(self.listing(self.list_installed)):
                found.setdefault(build.repository, set()).add(build.name)
        return found

    def check_update(self, unfiltered: bool) -> Updates:
        """Return the updates that the configuration allows, or those that exist."""
        options = [*self.quiet, *(self.unfiltered if unfiltered else ())]
        done = self.succeed(self.query([*options, "check-update"]), 100)
        return dnf_output.parse_updates(done.code, done.stdout)

    def builds(self, names: Sequence[str]) -> List[Rpm]:
        options = ["--disable-modular-filtering"] if self.has_modules() else []
        return self.repoquery([*options, *sorted(names)])

    def repoquery(self, arguments: Sequence[str]) -> List[Rpm]:
        """Return the builds that an unfiltered query finds."""
        return dnf_output.parse_list(self.listing([*self.unfiltered, *REPOQUERY, *arguments]))

    def obsoletes(self, name: str) -> Set[str]:
        """Return the names that the newest build of a package obsoletes."""
        query = ["repoquery", "--latest-limit=1", "--obsoletes", name]
        return set(re.findall(r"^\S+", self.listing([*self.unfiltered, *query]), re.MULTILINE))

    def has_modules(self) -> bool:
        """Report whether module streams may be hiding packages."""
        return any(repository.has_modules for repository in self.repositories())

    def fix_source(self) -> FixSource:
        found, lock = super().fix_source(), dnf_release.locked_to(self)
        newer = dnf_release.newer_than(self.host, lock) if lock and found.state == "ok" else None
        return found if newer is None else found._replace(state="release_locked", subject=newer)

    def lists_published(self) -> Optional[float]:
        published = super().lists_published()
        if published is None or not dnf_release.locked_to(self):
            return published
        return min(published, dnf_release.noted_at(self.host) or published)

    def is_frozen_by_design(self) -> bool:
        return bool(dnf_release.locked_to(self))

    def fetch_lists(self) -> Dict[str, str]:
        failed = super().fetch_lists()
        if self.host.os_release().get("ID") == "amzn" and dnf_release.locked_to(self):
            dnf_release.note(self.host, dnf_release.newest_release(self))
        return failed

    def advisories(self) -> List[Advisory]:
        found = self.list_advisories(cves=False)
        with contextlib.suppress(HostError):  # older versions cannot list CVEs
            found += self.list_advisories(cves=True)
        return found

    def list_advisories(self, cves: bool) -> List[Advisory]:
        """Return the pending advisories, or the CVEs in them."""
        arguments = ["updateinfo", "list", *(["--with-cve"] if cves else [])]
        return dnf_output.parse_updateinfo(self.listing([*self.unfiltered, *arguments]))

    def cache_dir(self) -> str:
        configured = self.config().main.get("cachedir", "").partition("$")[0]
        return self.host.path(configured if configured.startswith("/") else self.default_cache)

    def repository_indexes(self) -> Dict[str, str]:
        """Return the path of each repository's downloaded repomd.xml."""
        names = glob_in(self.cache_dir(), "*-*/repodata/repomd.xml")
        # Folders are named repository-hash; one that is out of use gives way to its successor.
        names.sort(key=os.path.getmtime)
        return {name.split("/")[-3].rpartition("-")[0]: name for name in names}

    def download_lists(self, repository: str = "") -> None:
        self.succeed(self.run([*only(repository), "--assumeyes", "--refresh", "makecache"]))

    @remembered
    def upgrade_steps(self) -> Steps:
        return dnf_transaction.resolve(self, self.upgrade_arguments())

    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        return dnf_transaction.install_steps(self, wanted, full)

    def back_verb(self, key: str, change: Change) -> str:
        """Return the command that brings an earlier version back."""
        return "install"

    def together(self, commands: Dict[str, List[str]]) -> List[str]:
        """Return the arguments that make one transaction of several commands."""
        script = self.host.state_path("transaction")
        with open(script, "w", encoding="utf-8") as file:
            file.writelines(f"{verb} {' '.join(own)}\n" for verb, own in commands.items())
            file.write("run\n")
        return ["shell", script]

    def download_again(self, builds: List[Rpm], folder: str) -> None:
        options = ["--assumeyes", "--downloadonly", f"{self.download_option}={folder}"]
        self.succeed(self.run([*SAME_LISTS, *options, "reinstall", *(b.spec for b in builds)]))

    def reinstall(self, builds: List[Rpm], log: str) -> Output:
        arguments = [*SAME_LISTS, "--assumeyes", "reinstall", *(build.spec for build in builds)]
        return self.host.transact(self.command(arguments), log)

    def fetch_installed(self, versions: Dict[str, str], folder: str) -> Packages:
        found = super().fetch_installed(versions, folder)
        return found if self.checks_downloaded_signatures else dnf_keys.unchecked(self, found)

    def cached(self, versions: Dict[str, str]) -> Packages:
        # A file stays there if its check failed.
        return dnf_keys.unchecked(self, super().cached(versions))

    def download(self, changes: Changes, folder: str) -> None:
        options = ["--downloadonly", f"{self.download_option}={folder}"]
        self.succeed(self.run([*dnf_transaction.arguments_for(self, changes), *options]))

    def fetch(self, changes: Changes, folder: str) -> Packages:
        fetched = super().fetch(changes, folder)
        if self.checks_downloaded_signatures:
            return fetched
        return dnf_keys.unchecked_in(self, fetched, self.install_steps(changes, full=True))

    def packages_dir(self, index: str) -> str:
        """Return where the tool caches the packages of the repository that has this repomd.xml."""
        return os.path.join(os.path.dirname(os.path.dirname(index)), "packages")

    def install(self, changes: Changes, log: str) -> Output:
        return dnf_transaction.install(self, changes, log)

    def upgrade_arguments(self) -> List[str]:
        """Return the command that upgrades whatever can be upgraded."""
        return [*settings("best=False"), "upgrade"]

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        """Return the command that upgrades to exact versions.

        `install` would mark dependencies as chosen by hand. `upgrade` passes over a package
        that is not installed, which then comes in as a dependency, or the plan is refused.
        """
        return [*settings("best=True"), "upgrade", *(["--allowerasing"] if full else []), *specs]

    def core_updates_since_boot(self) -> List[str]:
        booted = self.host.boot_time()
        if booted is None or self.host.in_container():
            return []
        return sorted(
            {p.name for p, when in self.install_times() if p.name in _CORE and when > booted}
        )

    def command(self, arguments: Sequence[str]) -> List[str]:
        """Return a command of the tool, less the repositories that are passed over."""
        skipped = [f"--disablerepo={name}" for name in sorted(self.skipped())]
        return [self.name, *_STRICT, *skipped, *arguments]

    def run(self, arguments: Sequence[str]) -> Output:
        """Run the tool, with a bounded wait for its lock."""
        return self.host.run_when_unlocked(
            self.command(arguments),
            lambda done: done.code != 0 and bool(LOCKED.search(done.stderr)),
            f"{self.name}'s lock",
        )

    def query(self, arguments: Sequence[str]) -> Output:
        """Run the tool on the lists at hand, less those of third parties that have none."""
        while True:
            done = self.read_lists(arguments)
            missing = set(_NO_CACHE.findall(done.stderr)) - self.skipped()
            if done.code == 0 or not missing:
                return done
            self.unfetched |= missing  # to list the repositories is a query too
            self.do_without(missing, self.configured())

    def read_lists(self, arguments: Sequence[str]) -> Output:
        """Run the tool without the network.

        dnf locks and writes its cache folder even to read it, so it gets a folder of links.
        """
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            for name in glob_in(self.cache_dir(), "*"):
                if os.path.isdir(name) or name.endswith((".solv", ".solvx")):
                    os.symlink(name, os.path.join(scratch, os.path.basename(name)))
            folders = [
                f"{option}={scratch}" for option in ("cachedir", "system_cachedir", "logdir")
            ]
            # These two plugins call Red Hat's servers and rewrite the repository files.
            offline = ["--cacheonly", "--disableplugin=subscription-manager,product-id"]
            return self.run([*settings(*folders), *offline, *arguments])

    def listing(self, arguments: Sequence[str]) -> str:
        """Return what a query prints; it must succeed."""
        return self.succeed(self.query([*self.quiet, *arguments])).stdout

    def succeed(self, done: Output, *codes: int) -> Output:
        """Raise HostError unless the exit status is 0 or one of `codes`."""
        if done.code not in (0, *codes):
            raise HostError(f"{self.name} failed: {done.cause()}")
        return done
