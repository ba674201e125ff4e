"""Red Hat and its relatives: dnf 4. dnf_variants.py has how dnf 5 and yum differ from it."""

import contextlib
import glob
import os
import re
import tempfile
from typing import Dict, Iterator, List, Optional, Sequence, Set, Tuple

from . import dnf_holds, dnf_keys, dnf_offers, dnf_output, dnf_release, locks
from .dnf_config import Config, locked_names
from .dnf_output import Updates
from .dnf_withheld import Filters
from .errors import HostError, UnresolvableError
from .host import Host, Output, tail
from .model import Change, Changes, FixSource
from .rpm_manager import RpmManager, remembered
from .rpm_model import Advisory, Rpm, Steps, newest, target
from .rpm_pending import Offer
from .rpm_repository import Repository
from .store import Packages


def settings(*values: str) -> List[str]:
    """Return the options that override settings."""
    return [f"--setopt={value}" for value in values]


def only(repository: str) -> List[str]:
    """Return the options that narrow a command to a repository, if one is given."""
    return ["--disablerepo=*", f"--enablerepo={repository}"] if repository else []


# By default a repository that does not answer is skipped, and its updates vanish with it.
_STRICT = settings("skip_if_unavailable=False", "*.skip_if_unavailable=False", "exit_on_lock=True")
_SAME_LISTS = settings("metadata_expire=never", "*.metadata_expire=never")
_LOCKED = re.compile(
    r"already locked by|holding the yum lock|Failed to obtain .*lock|create transaction lock"
)
# The first thing that each tool prints once rpm is at work.
_STARTED = re.compile(
    r"^ +(?:Preparing|Running scriptlet|Installing|Updating) *: +[^\d\s]|^ +Preparing +:"
    r"|Verify package files|Prepare transaction|^>>> Running",
    re.MULTILINE,
)
_NO_CACHE = re.compile(r"""no cache for (?:repository )?["'](.+?)["']""")
_UNRESOLVABLE = re.compile(
    r"Problem|No packages marked|No match for argument|Failed to resolve|Requires: |conflicts with"
    r"|Unable to find a match|protected packages"
)
_REPOQUERY = ("repoquery", "--qf", "%{name}.%{arch} %{epoch}:%{version}-%{release} %{repoid}\n")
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
        self._hiding: Dict[Tuple[str, ...], List[str]] = {}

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
        return dnf_output.parse_list(self.listing([*self.unfiltered, *_REPOQUERY, *arguments]))

    def obsoletes(self, name: str) -> Set[str]:
        """Return the names that the newest build of a package obsoletes."""
        query = ["repoquery", "--latest-limit=1", "--obsoletes", name]
        return set(re.findall(r"^\S+", self.listing([*self.unfiltered, *query]), re.MULTILINE))

    def has_modules(self) -> bool:
        """Report whether module streams may be hiding packages."""
        return any(repository.has_modules for repository in self.repositories())

    def changes_vendor(self, build: Rpm) -> bool:
        """Report whether a build's vendor is not that of the installed package."""
        form = ["--qf", "vendor=%{vendor}\n"]
        spec = f"{build.name}-{build.version}.{build.arch}"
        texts = (
            self.listing(["repoquery", *form, spec]),
            self.host.output(["rpm", "-q", *form, build.name]),
        )
        offered, installed = (set(re.findall(r"^vendor=(.*)", text, re.M)) for text in texts)
        return offered.isdisjoint(installed)

    def fix_source(self) -> FixSource:
        found, lock = super().fix_source(), self._release_lock()
        newer = dnf_release.newer_than(self.host, lock) if lock and found.state == "ok" else None
        return found if newer is None else found._replace(state="release_locked", subject=newer)

    def lists_published(self) -> Optional[float]:
        published = super().lists_published()
        if published is None or not self._release_lock():
            return published
        return min(published, dnf_release.noted_at(self.host) or published)

    def is_frozen_by_design(self) -> bool:
        return bool(self._release_lock())

    def fetch_lists(self) -> Dict[str, str]:
        failed = super().fetch_lists()
        if self.host.os_release().get("ID") == "amzn" and self._release_lock():
            dnf_release.note(self.host, self._newest_release())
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
        names = glob.glob(os.path.join(glob.escape(self.cache_dir()), "*-*/repodata/repomd.xml"))
        # Folders are named repository-hash; one that is out of use gives way to its successor.
        names.sort(key=os.path.getmtime)
        return {name.split("/")[-3].rpartition("-")[0]: name for name in names}

    def download_lists(self, repository: str = "") -> None:
        self.succeed(self.run([*only(repository), "--assumeyes", "--refresh", "makecache"]))

    @remembered
    def upgrade_steps(self) -> Steps:
        return self._steps(self.upgrade_arguments())

    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        if self.backwards:
            return self._steps(self._back_arguments(wanted))
        arguments = self.install_arguments(self._targets(wanted), full)
        steps = self._steps(arguments)
        hiding = self._hiding[tuple(self._targets(wanted))] = self._hide_newer(wanted, steps)
        return self._steps([*hiding, *arguments]) if hiding else steps

    def _hide_newer(self, wanted: Changes, steps: Steps) -> List[str]:
        """Return the options that stop added dependencies from coming at their newest."""
        added = {key: change.new for key, change in wanted.items() if not change.old}

        def overshoots(build: Rpm) -> bool:
            return build.key in added and self.compare(build.version, added[build.key]) > 0

        if not any(map(overshoots, (*steps.added, *steps.upgraded))):
            return []
        newer = filter(overshoots, self.builds([target(key, "").name for key in added]))
        return sorted({f"--exclude={b.name}-{b.version}.{b.arch}" for b in newer})

    def _targets(self, changes: Changes) -> List[str]:
        files = self.unlisted_files(changes)
        listed = _specs({key: change for key, change in changes.items() if key not in files})
        if not listed and not files:  # the command would upgrade everything
            raise UnresolvableError("The changes name no package from a repository.")
        return [*listed, *sorted(files.values())]

    def _transaction(self, changes: Changes) -> List[str]:
        due = any(
            self.unlisted[k].entry == dnf_keys.SIGNATURE_DUE for k in self.unlisted_files(changes)
        )
        options = [*_SAME_LISTS, *(settings("localpkg_gpgcheck=True") if due else ())]
        if self.backwards:
            return [*options, "--assumeyes", *self._back_arguments(changes)]
        targets = self._targets(changes)
        hiding = self._hiding.get(tuple(targets), [])
        return [*options, "--assumeyes", *hiding, *self.install_arguments(targets, full=True)]

    def _back_arguments(self, changes: Changes) -> List[str]:
        coming, going = self.comings_and_goings(changes)
        commands: Dict[str, List[str]] = {}
        for key, change in coming.items():
            commands.setdefault(self.back_verb(key, change), []).extend(
                self._targets({key: change})
            )
        if going:
            commands["remove"] = [build.spec for build in going]
        # A package that was renamed must come back under its old name, and nothing else may go.
        options = settings("obsoletes=False", "clean_requirements_on_remove=False")
        if len(commands) > 1:
            return [*options, *self.together(commands)]
        return [*options, *(word for verb, own in commands.items() for word in (verb, *own))]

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
        self.succeed(self.run([*_SAME_LISTS, *options, "reinstall", *(b.spec for b in builds)]))

    def reinstall(self, builds: List[Rpm], log: str) -> Output:
        arguments = [*_SAME_LISTS, "--assumeyes", "reinstall", *(build.spec for build in builds)]
        return self.host.transact(self._command(arguments), log)

    def fetch_installed(self, versions: Dict[str, str], folder: str) -> Packages:
        found = super().fetch_installed(versions, folder)
        return found if self.checks_downloaded_signatures else dnf_keys.unchecked(self, found)

    def cached(self, versions: Dict[str, str]) -> Packages:
        return dnf_keys.unchecked(
            self, super().cached(versions)
        )  # a file stays there if its check failed

    def download(self, changes: Changes, folder: str) -> None:
        options = ["--downloadonly", f"{self.download_option}={folder}"]
        self.succeed(self.run([*self._transaction(changes), *options]))

    def fetch(self, changes: Changes, folder: str) -> Packages:
        fetched = super().fetch(changes, folder)
        if self.checks_downloaded_signatures:
            return fetched
        steps = self.install_steps(changes, full=True)
        exempt = {
            (build.key, build.version)
            for build in (*steps.added, *steps.upgraded)
            if not dnf_keys.checks_signatures(self, build.repository)
        }
        return {
            key: p if (key, p.version) in exempt else p._replace(entry=dnf_keys.SIGNATURE_DUE)
            for key, p in fetched.items()
        }

    def packages_dir(self, index: str) -> str:
        """Return where the tool caches the packages of the repository that has this repomd.xml."""
        return os.path.join(os.path.dirname(os.path.dirname(index)), "packages")

    @contextlib.contextmanager
    def _cache_seeded(self, changes: Changes) -> Iterator[None]:
        """Link the downloads into the tool's cache, where it verifies them again like its own."""
        listed = {(key, p.version): p.path for key, p in self.downloaded.items()}
        steps = self.install_steps(changes, full=True) if listed else Steps([], [], [], 0)
        indexes, links = self.repository_indexes(), []
        try:
            for build in (*steps.added, *steps.upgraded):
                path = listed.get((build.key, build.version))
                if path and build.repository in indexes:
                    folder = self.packages_dir(indexes[build.repository])
                    link = os.path.join(folder, os.path.basename(path))
                    with contextlib.suppress(OSError):  # the tool then downloads it
                        os.makedirs(folder, exist_ok=True)
                        os.symlink(path, link)
                        links.append(link)
            yield
        finally:
            for link in filter(os.path.islink, links):
                os.remove(link)

    def install(self, changes: Changes, log: str) -> Output:
        argv = self._command(self._transaction(changes))
        before = sorted(self.installed())
        attempts: List[Output] = []

        def attempt() -> bool:
            if attempts and sorted(self.installed()) != before:
                raise HostError(f"Another program changed packages while {self.name} waited.")
            done = self.host.transact(argv, log)
            attempts.append(done)
            locked = done.code != 0 and _LOCKED.search(done.stdout)
            return not locked or bool(_STARTED.search(done.stdout))

        with self._cache_seeded(changes):
            self.host.wait_for_lock(
                attempt, f"{self.name}'s lock", lambda: locks.holder_named_in(attempts[-1].stdout)
            )
        return attempts[-1]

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

    def _command(self, arguments: Sequence[str]) -> List[str]:
        skipped = [f"--disablerepo={name}" for name in sorted(self.skipped())]
        return [self.name, *_STRICT, *skipped, *arguments]

    def run(self, arguments: Sequence[str]) -> Output:
        """Run the tool, with a bounded wait for its lock."""
        return self.host.run_when_unlocked(
            self._command(arguments),
            lambda done: done.code != 0 and bool(_LOCKED.search(done.stderr)),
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
            for name in glob.glob(os.path.join(glob.escape(self.cache_dir()), "*")):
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

    def _release_lock(self) -> str:
        follows = any("releasever" in repository.url for repository in self.judged()[1])
        installed = list(self.current().values())
        return (
            dnf_release.locked_to(self.host, self.config().release(), installed) if follows else ""
        )

    def _newest_release(self) -> str:
        """Ask the repositories; "" if they cannot say, which must not stop the host's patching."""
        # A cache of its own keeps these lists from passing for the host's.
        cache = self.host.path("/var/cache/saltern-patch")
        options = [
            *settings(f"cachedir={cache}", f"system_cachedir={cache}"),
            *(f"--repo={repository.id}" for repository in self.judged()[1]),
            *("--releasever=latest", "--refresh", "--assumeyes"),
        ]
        try:
            argv = [*self.quiet, *options, *self.unfiltered, *_REPOQUERY, "system-release"]
            found = dnf_output.parse_list(self.succeed(self.run(argv)).stdout)
        except HostError:
            return ""
        return newest(build.version for build in found).partition("-")[0]

    def _steps(self, arguments: List[str]) -> Steps:
        done = self.query(["--assumeno", *arguments])
        if "shell" in arguments and _UNRESOLVABLE.search(done.stdout + done.stderr):
            raise UnresolvableError(tail(done.stdout + done.stderr))  # it exits 0 whatever happens
        if done.code != 0 and "Transaction Summary" not in done.stdout:
            if _UNRESOLVABLE.search(done.stderr):
                raise UnresolvableError(done.cause())
            self.succeed(done)
        return dnf_output.parse_transaction(done.stdout if done.code else done.stdout + done.stderr)


def _specs(changes: Changes) -> List[str]:
    """Name the incoming packages; the solver works out the removals, and we check them."""
    specs = [target(key, change.new).spec for key, change in sorted(changes.items()) if change.new]
    if any(spec.endswith(".rpm") for spec in specs):  # that is read as a file
        raise UnresolvableError("The changes name no package from a repository.")
    return specs
