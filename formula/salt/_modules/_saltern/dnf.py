"""Red Hat, Fedora and their relatives: dnf 4, and how dnf 5 and yum differ from it."""

import contextlib
import glob
import os
import re
import tempfile
from typing import Dict, List, Optional, Sequence, Set, Tuple

from . import dnf_output
from .errors import HostError, UnresolvableError
from .host import Host, Output
from .model import Changes
from .rpm_manager import RpmManager
from .rpm_model import Advisory, Rpm, Steps, target


def _settings(*settings: str) -> List[str]:
    return [f"--setopt={setting}" for setting in settings]


# By default a repository that does not answer is skipped, and its updates vanish with it.
_STRICT = _settings("skip_if_unavailable=False", "*.skip_if_unavailable=False", "exit_on_lock=True")
_SAME_LISTS = _settings("metadata_expire=never", "*.metadata_expire=never")
_LOCKED = re.compile(r"already locked by|holding the yum lock|Failed to obtain .*lock")
_UNRESOLVABLE = re.compile(
    r"Problem|No packages marked|No match for argument|Failed to resolve|Requires: |conflicts with"
)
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
    lock_files: Sequence[str] = ("/var/lib/dnf/rpmdb_lock.pid", "/var/cache/dnf/download_lock.pid")
    config_file = "/etc/dnf/dnf.conf"
    default_cache = "/var/cache/dnf"
    quiet: Sequence[str] = ("--quiet",)
    without_holds: Sequence[str] = ("--disableexcludes=main", "--disableplugin=versionlock")

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._checked: Optional[Tuple[List[Rpm], List[Rpm]]] = None

    def offers(self) -> List[Rpm]:
        allowed, withheld = self._check_update()
        return allowed + withheld

    def held(self) -> Set[str]:
        return {offer.key for offer in self._check_update()[1]}

    def installable(self) -> Set[str]:
        try:
            return set(self.changes_of(self.upgrade_steps()))
        except UnresolvableError:
            return set()

    def advisories(self) -> List[Advisory]:
        found = self.list_advisories(cves=False)
        with contextlib.suppress(HostError):  # older versions cannot list CVEs
            found += self.list_advisories(cves=True)
        return found

    def list_advisories(self, cves: bool) -> List[Advisory]:
        """Return the pending advisories, or the CVEs in them."""
        arguments = ["updateinfo", "list", *(["--with-cve"] if cves else [])]
        return dnf_output.parse_updateinfo(self.listing(arguments))

    def cache_dir(self) -> str:
        configured = re.search(r"^cachedir *= *(/[^$\n]*)", self.host.read(self.config_file), re.M)
        return self.host.path(configured.group(1).strip() if configured else self.default_cache)

    def repository_indexes(self) -> Dict[str, str]:
        names = glob.glob(os.path.join(glob.escape(self.cache_dir()), "*-*/repodata/repomd.xml"))
        # Folders are named repository-hash; one that is out of use gives way to its successor.
        names.sort(key=os.path.getmtime)
        return {name.split("/")[-3].rpartition("-")[0]: name for name in names}

    def fetch_lists(self) -> None:
        self._checked = None
        self.succeed(self.run(["--assumeyes", "--refresh", "makecache"]))

    def upgrade_steps(self) -> Steps:
        return self._steps(self.upgrade_arguments())

    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        return self._steps(self.install_arguments(_specs(wanted), full))

    def install(self, changes: Changes, log: str) -> Output:
        arguments = self.install_arguments(_specs(changes), full=True)
        return self.host.transact(
            [self.name, *_STRICT, *_SAME_LISTS, "--assumeyes", *arguments], log
        )

    def upgrade_arguments(self) -> List[str]:
        """Return the command that upgrades whatever can be upgraded."""
        return [*_settings("best=False"), "upgrade"]

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        """Return the command that upgrades to exact versions.

        `install` would mark dependencies as chosen by hand. `upgrade` passes over a package
        that is not installed, which then comes in as a dependency, or the plan is refused.
        """
        return [*_settings("best=True"), "upgrade", *(["--allowerasing"] if full else []), *specs]

    def core_updates_since_boot(self) -> List[str]:
        booted = self.host.boot_time()
        if booted is None or self.host.in_container():
            return []
        return sorted(
            {p.name for p, when in self.install_times() if p.name in _CORE and when > booted}
        )

    def run(self, arguments: Sequence[str]) -> Output:
        """Run the tool, with a bounded wait for its lock."""
        return self.host.run_when_unlocked(
            [self.name, *_STRICT, *arguments],
            lambda done: done.code != 0 and bool(_LOCKED.search(done.stderr)),
            f"{self.name}'s lock",
        )

    def query(self, arguments: Sequence[str]) -> Output:
        """Run the tool on the lists at hand.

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
            return self.run([*_settings(*folders), *offline, *arguments])

    def listing(self, arguments: Sequence[str]) -> str:
        """Return what a query prints; it must succeed."""
        return self.succeed(self.query([*self.quiet, *arguments])).stdout

    def succeed(self, done: Output, *codes: int) -> Output:
        """Raise HostError unless the exit status is 0 or one of `codes`."""
        if done.code not in (0, *codes):
            raise HostError(f"{self.name} failed: {done.cause()}")
        return done

    def _check_update(self) -> Tuple[List[Rpm], List[Rpm]]:
        """Return the updates on offer, and those that only an exclusion or a lock hides."""

        def check(*options: str) -> List[Rpm]:
            done = self.succeed(self.query([*self.quiet, *options, "check-update"]), 100)
            return dnf_output.parse_offers(done.code, done.stdout)

        if self._checked is None:
            allowed = check()
            keys = {offer.key for offer in allowed}
            self._checked = allowed, [o for o in check(*self.without_holds) if o.key not in keys]
        return self._checked

    def _steps(self, arguments: List[str]) -> Steps:
        done = self.query(["--assumeno", *arguments])
        if done.code != 0 and "Transaction Summary" not in done.stdout:
            if _UNRESOLVABLE.search(done.stderr):
                raise UnresolvableError(done.cause())
            self.succeed(done)
        return dnf_output.parse_transaction(done.stdout if done.code else done.stdout + done.stderr)


class Dnf5(Dnf):
    """dnf 5."""

    name = "dnf5"
    lock_files = (
        "/run/dnf/rpmtransaction.lock",
        "/var/lib/dnf/system-repo.lock",
        "/usr/lib/sysimage/libdnf5/system-repo.lock",
    )
    default_cache = "/var/cache/libdnf5"
    without_holds = _settings("disable_excludes=main")

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        # Only later versions lock the system in order to read it, and know this option.
        locks_to_read = "--skip-file-locks" in host.output([self.name, "--help"])
        self._unlocked = ["--skip-file-locks"] if locks_to_read else []

    def offers(self) -> List[Rpm]:
        if not self.listing(["repo", "list", "--enabled"]).strip():
            raise HostError("dnf5 has no enabled repositories.")
        return super().offers()

    def held(self) -> Set[str]:
        # No option turns version locks off, so a locked package's updates cannot be seen.
        locked = re.findall(r'^name *= *"(.+)"', self.host.read("/etc/dnf/versionlock.toml"), re.M)
        free = {offer.key for offer in self._check_update()[0]}
        return super().held() | ({p.key for p in self.installed() if p.name in locked} - free)

    def list_advisories(self, cves: bool) -> List[Advisory]:
        arguments = ["advisory", "list", "--json", *(["--with-cve"] if cves else [])]
        return dnf_output.parse_advisory_json(self.listing(arguments))

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        return super().install_arguments(["--skip-unavailable", *specs], full)

    def query(self, arguments: Sequence[str]) -> Output:
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            return self.run(
                [*_settings(f"logdir={scratch}"), *self._unlocked, "--cacheonly", *arguments]
            )


class Yum(Dnf):
    """yum 3, as on CentOS 7 and Amazon Linux 2."""

    name = "yum"
    lock_files = ("/var/run/yum.pid",)
    config_file = "/etc/yum.conf"
    default_cache = "/var/cache/yum"
    quiet = ("--debuglevel=0",)  # with --quiet, some builds of check-update list nothing

    def list_advisories(self, cves: bool) -> List[Advisory]:
        arguments = ["updateinfo", "list", *(["cves"] if cves else [])]
        return dnf_output.parse_updateinfo(self.listing(arguments))

    def repository_indexes(self) -> Dict[str, str]:
        names = glob.glob(os.path.join(glob.escape(self.cache_dir()), "*/*/*/repomd.xml"))
        return {name.split("/")[-2]: name for name in sorted(names, key=os.path.getmtime)}

    def fetch_lists(self) -> None:
        self._checked = None
        self.succeed(self.run(["clean", "expire-cache"]))
        done = self.succeed(self.run(["--assumeyes", "makecache"]))
        if "No more mirrors to try" in done.stdout + done.stderr:  # it fell back on the old lists
            raise HostError(done.cause())

    def upgrade_arguments(self) -> List[str]:
        return ["--skip-broken", "update"]

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        return ["update-to", *specs]

    def query(self, arguments: Sequence[str]) -> Output:
        return self.run([*_settings("autosavets=False"), "--cacheonly", *arguments])


def _specs(changes: Changes) -> List[str]:
    """Name the incoming packages; the solver works out the removals, and we check them."""
    specs = []
    for key, change in sorted(changes.items()):
        if change.new:
            name, arch, version, _ = target(key, change.new)
            # yum only reads an epoch together with an architecture, and keys often have none.
            specs.append(f"{name}-{version.rpartition(':')[2]}" + (f".{arch}" if arch else ""))
    # With no package the command would upgrade everything, and a name.rpm is read as a file.
    if not specs or any(spec.endswith(".rpm") for spec in specs):
        raise UnresolvableError("The changes name no package from a repository.")
    return specs
