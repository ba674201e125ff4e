"""SUSE Linux Enterprise and openSUSE."""

import glob
import os
import re
import tempfile
from typing import Dict, List, Sequence, Set

from . import zypper_output
from .errors import HostError, UnresolvableError
from .host import Output, tail
from .model import Changes, listing
from .rpm_manager import RpmManager
from .rpm_model import Advisory, Rpm, Steps, target

_ZYPPER = ["zypper", "--non-interactive"]
_AUTO_INSTALLED = "/var/lib/zypp/AutoInstalled"
_EXIT_UNRESOLVABLE, _EXIT_LOCKED, _EXIT_NOT_FOUND = 4, 7, 104
# 100 to 103 only say that patches, a reboot or a second run are due.
_EXIT_SUCCESS = (0, 100, 101, 102, 103)


class Zypper(RpmManager):
    """zypper."""

    name = "zypper"
    lock_files = ("/run/zypp.pid",)

    def offers(self) -> List[Rpm]:
        self._check_lists()
        return zypper_output.parse_updates(self._xml("list-updates", "--all"))

    def installable(self) -> Set[str]:
        return {offer.key for offer in zypper_output.parse_updates(self._xml("list-updates"))}

    def held(self) -> Set[str]:
        if not self.host.read("/etc/zypp/locks").strip():
            return set()
        table = self._listing("search", "--installed-only", "--type", "package")
        locked = zypper_output.parse_locked(table)
        return {package.key for package in self.installed() if package.name in locked}

    def advisories(self) -> List[Advisory]:
        patches = zypper_output.parse_patches(self._xml("list-patches"))
        if not patches:
            return []
        text = self._listing("info", "--type", "patch", "--", *(patch.name for patch in patches))
        return zypper_output.parse_patch_info(text, patches)

    def cache_dir(self) -> str:
        configured = re.search(r"^cachedir *= *(/\S+)", self.host.read("/etc/zypp/zypp.conf"), re.M)
        return self.host.path(configured.group(1) if configured else "/var/cache/zypp")

    def repository_indexes(self) -> Dict[str, str]:
        names = glob.glob(os.path.join(glob.escape(self.cache_dir()), "raw/*/repodata/repomd.xml"))
        return {name.split("/")[-3]: name for name in names}

    def fetch_lists(self) -> None:
        done = self.host.run_when_unlocked(
            [*_ZYPPER, "refresh"], lambda output: output.code == _EXIT_LOCKED, "zypper's lock"
        )
        if done.code != 0:
            raise HostError(f"zypper failed: {done.cause()}")

    def upgrade_steps(self) -> Steps:
        return self._steps(["update", "--dry-run"])

    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        return self._steps(["install", "--dry-run", *_install_arguments(wanted, full)])

    def changes_of(self, steps: Steps) -> Changes:
        # An upgrade replaces every architecture of its name, and the summary does not say so.
        names = {package.name for package in steps.upgraded}
        siblings = [Rpm(p.name, p.arch, p.version) for p in self.installed() if p.name in names]
        return super().changes_of(steps._replace(removed=steps.removed + siblings))

    def install(self, changes: Changes, log: str) -> Output:
        before = self.host.read(_AUTO_INSTALLED).splitlines()
        done = self.host.transact(
            [*_ZYPPER, "--no-refresh", "install", *_install_arguments(changes, full=True)],
            log,
            env={"ZYPP_LOCK_TIMEOUT": str(int(self.host.lock_timeout))},
        )
        # Naming a package makes zypper treat it as chosen by hand, and no command undoes that.
        added = {target(key, change.new).name for key, change in changes.items() if not change.old}
        self._mark_automatic(added | {line for line in before if not line.startswith("#")})
        return done._replace(code=0) if done.code in _EXIT_SUCCESS else done

    def _mark_automatic(self, names: Set[str]) -> None:
        lines = self.host.read(_AUTO_INSTALLED).splitlines()
        lost = (names & {package.name for package in self.installed()}) - set(lines)
        if lost:
            draft = self.host.path(f"{_AUTO_INSTALLED}.saltern")
            with open(draft, "w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in [*lines, *sorted(lost)])
            os.replace(draft, self.host.path(_AUTO_INSTALLED))

    def _check_lists(self) -> None:
        """zypper downloads missing lists even when told not to refresh, so look first."""
        enabled = zypper_output.parse_repositories(self._xml("repos"))
        if not enabled:
            raise HostError("zypper has no enabled repositories.")
        raw = os.path.join(self.cache_dir(), "raw")
        missing = [a for a in enabled if not os.path.isdir(os.path.join(raw, a.replace("/", "_")))]
        if missing:
            raise HostError(
                f"zypper has never fetched {listing(missing)}. Refresh the package lists."
            )

    def _query(self, arguments: Sequence[str]) -> Output:
        """Run zypper without its lock, and with its log and its index of rpm's database aside."""
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            solv = os.path.join(scratch, "solv")
            os.mkdir(solv)
            for name in glob.glob(os.path.join(glob.escape(self.cache_dir()), "solv", "[!@]*")):
                os.symlink(name, os.path.join(solv, os.path.basename(name)))
            return self.host.run(
                [*_ZYPPER, "--no-refresh", "--no-abbrev", "--solv-cache-dir", solv, *arguments],
                env={"ZYPP_READONLY_HACK": "1", "ZYPP_LOGFILE": os.path.join(scratch, "log")},
            )

    def _listing(self, *arguments: str) -> str:
        done = self._query(arguments)
        if done.code not in _EXIT_SUCCESS:
            raise HostError(f"zypper failed: {_cause(done)}")
        return done.stdout

    def _xml(self, *arguments: str) -> str:
        return self._listing("--xmlout", *arguments)

    def _steps(self, arguments: List[str]) -> Steps:
        done = self._query(["--xmlout", *arguments])
        steps = zypper_output.parse_summary(done.stdout)
        if steps is not None and done.code in _EXIT_SUCCESS:
            return steps
        if steps is None and done.code in (_EXIT_UNRESOLVABLE, _EXIT_NOT_FOUND):
            raise UnresolvableError(_cause(done))
        raise HostError(f"zypper failed: {_cause(done)}")


def _cause(done: Output) -> str:
    return tail(zypper_output.complaints(done.stdout)) or done.cause()


def _install_arguments(changes: Changes, full: bool) -> List[str]:
    """Name the incoming packages; the solver works out the removals, and we check them."""
    specs = []
    for key, change in sorted(changes.items()):
        if change.new:
            name, arch, version, _ = target(key, change.new)
            specs.append(name + (f".{arch}" if arch else "") + f"={version}")
    if not specs or any(spec.endswith(".rpm") for spec in specs):  # zypper reads that as a file
        raise UnresolvableError("The changes name no package from a repository.")
    resolution = "--force-resolution" if full else "--no-force-resolution"
    return [resolution, "--no-recommends", "--name", "--", *specs]
