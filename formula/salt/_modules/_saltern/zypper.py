"""SUSE Linux Enterprise and openSUSE."""

import glob
import os
import re
import tempfile
from typing import Dict, Iterable, List, Sequence, Set, Tuple

from . import zypper_offers, zypper_output
from .errors import HostError, UnresolvableError, unreadable
from .host import Output, tail
from .manager import Transaction
from .model import Changes, listing
from .rpm_manager import RpmManager, remembered
from .rpm_model import Advisory, Rpm, Steps, target
from .rpm_pending import Offer
from .rpm_repository import Repository
from .zypper_output import Candidate, Patch

_ZYPPER = ["zypper", "--non-interactive"]
_CONFIG = "/etc/zypp/zypp.conf"
_AUTO_INSTALLED = "/var/lib/zypp/AutoInstalled"
# A dry run records no agreement. The real run lacks the option, and so would stop at a licence.
_DRY_RUN = ["--dry-run", "--auto-agree-with-licenses"]
_EXIT_UNRESOLVABLE, _EXIT_LOCKED, _EXIT_NOT_FOUND = 4, 7, 104
# 100 to 103 only say that patches, a reboot or a second run are due.
_EXIT_SUCCESS = (0, 100, 101, 102, 103)


class Zypper(RpmManager):
    """zypper."""

    name = "zypper"
    lock_files = ("/run/zypp.pid",)

    @remembered
    def repositories(self) -> List[Repository]:
        found = []
        for repository in zypper_output.parse_repositories(self._xml("repos")):
            folder = os.path.join(self.cache_dir(), "raw", repository.id.replace("/", "_"))
            # zypper downloads missing lists even when told not to refresh, so look first.
            if repository.enabled and not os.path.isdir(folder):
                raise self.never_fetched([repository.id])
            index = os.path.join(folder, "repodata/repomd.xml")
            found.append(repository._replace(repomd=index if os.path.exists(index) else ""))
        return found

    @remembered
    def offers(self) -> List[Offer]:
        return zypper_offers.find(self)

    def updates(self, *options: str) -> List[Rpm]:
        """Return what `list-updates` lists."""
        return zypper_output.parse_updates(self._xml("list-updates", *options))

    def builds(self, names: Sequence[str]) -> List[Rpm]:
        return [build for build, _ in self.builds_and_locks(names)]

    def builds_and_locks(self, names: Iterable[str]) -> List[Tuple[Rpm, bool]]:
        """Return every build of these packages in a repository, and whether it is locked."""
        search = ["search", "--details", "--match-exact", "--type", "package", "--", *sorted(names)]
        done = self._query(search)
        if done.code == _EXIT_NOT_FOUND:
            return []
        found = zypper_output.parse_builds(_succeed(done))
        located = [(self._located(build), locked) for build, locked in found]
        return [(build, locked) for build, locked in located if build.repository]

    def candidates(self, names: Set[str]) -> Dict[str, Candidate]:
        """Return the build of each package that zypper prefers."""
        text = _succeed(
            self._query(["info", "--obsoletes", "--type", "package", "--", *sorted(names)])
        )
        found = zypper_output.parse_candidates(text)
        if names - set(found):
            raise unreadable("zypper info", f"nothing about {listing(names - set(found))}")
        return {name: c._replace(build=self._located(c.build)) for name, c in found.items()}

    def lock_file(self) -> str:
        """Return the file of locks, or "" if it has none."""
        configured = re.search(r"^locksfile\.path *= *(/\S+)", self.host.read(_CONFIG), re.M)
        name = configured.group(1) if configured else "/etc/zypp/locks"
        return name if self.host.read(name).strip() else ""

    @remembered
    def frozen(self) -> Set[str]:
        if not self.lock_file():
            return set()
        table = _succeed(self._query(["search", "--installed-only", "--type", "package"]))
        locked = zypper_output.parse_locked(table)
        return {key for key, package in self.current().items() if package.name in locked}

    @remembered
    def patches(self) -> List[Patch]:
        """Return the patches that apply to the host, locked ones included."""
        return zypper_output.parse_patches(self._xml("list-patches"))

    def advisories(self) -> List[Advisory]:
        patches = self.patches()
        if not patches:
            return []
        done = self._query(["info", "--type", "patch", "--", *(patch.name for patch in patches)])
        return zypper_output.parse_patch_info(_succeed(done), patches)

    def cache_dir(self) -> str:
        configured = re.search(r"^cachedir *= *(/\S+)", self.host.read(_CONFIG), re.M)
        return self.host.path(configured.group(1) if configured else "/var/cache/zypp")

    def download_lists(self) -> None:
        done = self.host.run_when_unlocked(
            [*_ZYPPER, "refresh"], lambda output: output.code == _EXIT_LOCKED, "zypper's lock"
        )
        if done.code != 0:
            raise HostError(f"zypper failed: {done.cause()}")

    @remembered
    def upgrade_steps(self) -> Steps:
        return _steps(self._query(["--xmlout", "update", *_DRY_RUN]))

    def upgrade_steps_without_locks(self) -> Steps:
        """Resolve the upgrade that there would be if nothing were locked."""
        return _steps(self._query(["--xmlout", "update", *_DRY_RUN], locks=False))

    def install_steps(self, wanted: Changes, full: bool) -> Steps:
        return _steps(self._try_install(wanted, full))

    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        done = self._try_install(wanted, full)
        steps = _steps(done)
        transaction = self.transaction_of(steps)
        gone = {key for key, change in transaction.changes.items() if not change.new}
        unlisted = {key for key in gone if "@" not in key} - {p.key for p in steps.removed}
        if unlisted and not full:
            raise UnresolvableError(f"The update would remove {listing(unlisted)}.")
        licensed = zypper_output.parse_licences(done.stdout)
        # Some licences are only shown, and need no answer.
        unasked = ["--xmlout", "install", "--dry-run", *self._install_arguments(wanted, full)]
        if licensed and self._query(unasked).code not in _EXIT_SUCCESS:
            raise HostError(
                f"The update of {listing(licensed)} needs a licence to be accepted, which Saltern "
                "never does. Install it with zypper on the host, or exclude it."
            )
        return transaction

    def changes_of(self, steps: Steps) -> Changes:
        # An upgrade replaces every architecture of its name, and the summary does not say so.
        names = {package.name for package in steps.upgraded}
        siblings = [Rpm(p.name, p.arch, p.version) for p in self.installed() if p.name in names]
        return super().changes_of(steps._replace(removed=steps.removed + siblings))

    def install(self, changes: Changes, log: str) -> Output:
        before = self.host.read(_AUTO_INSTALLED).splitlines()
        cache = ["--pkg-cache-dir", self.store.packages_dir] if self.store else []
        done = self.host.transact(
            [
                *_ZYPPER,
                "--no-refresh",
                *cache,
                "install",
                *self._install_arguments(changes, full=True),
            ],
            log,
            env={"ZYPP_LOCK_TIMEOUT": str(int(self.host.lock_timeout))},
        )
        # Naming a package makes zypper treat it as chosen by hand, and no command undoes that.
        added = {target(key, change.new).name for key, change in changes.items() if not change.old}
        self._mark_automatic(added | {line for line in before if not line.startswith("#")})
        return done._replace(code=0) if done.code in _EXIT_SUCCESS else done

    def download(self, changes: Changes, folder: str) -> None:
        options = ["--no-refresh", "--pkg-cache-dir", folder, "install", "--download-only"]
        done = self.host.run_when_unlocked(
            [*_ZYPPER, *options, *self._install_arguments(changes, full=True)],
            lambda output: output.code == _EXIT_LOCKED,
            "zypper's lock",
        )
        if done.code not in _EXIT_SUCCESS:
            raise HostError(f"zypper failed: {done.cause()}")

    def _install_arguments(self, changes: Changes, full: bool) -> List[str]:
        """Name the incoming packages; the solver works out the removals, and we check them."""
        files, specs = self.unlisted_files(changes), []
        for key, change in sorted(changes.items()):
            if change.new and key not in files:
                name, arch, version, _ = target(key, change.new)
                specs.append(name + (f".{arch}" if arch else "") + f"={version}")
        # zypper reads a name.rpm as a file.
        if not (specs or files) or any(spec.endswith(".rpm") for spec in specs):
            raise UnresolvableError("The changes name no package from a repository.")
        options = ["--force-resolution" if full else "--no-force-resolution", "--no-recommends"]
        if files:  # they passed their repository's checks, which may have been of its lists alone
            options.append("--allow-unsigned-rpm")
        return [*options, "--name", "--", *specs, *sorted(files.values())]

    def _mark_automatic(self, names: Set[str]) -> None:
        lines = self.host.read(_AUTO_INSTALLED).splitlines()
        lost = (names & {package.name for package in self.installed()}) - set(lines)
        if lost:
            draft = self.host.path(f"{_AUTO_INSTALLED}.saltern")
            with open(draft, "w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in [*lines, *sorted(lost)])
            os.replace(draft, self.host.path(_AUTO_INSTALLED))

    def _located(self, build: Rpm) -> Rpm:
        """Put the repository's alias in place of the title that tables show."""
        enabled = (repository for repository in self.repositories() if repository.enabled)
        alias = next((r.id for r in enabled if build.repository in (r.title, r.id)), "")
        return build._replace(repository=alias)

    def _try_install(self, wanted: Changes, full: bool) -> Output:
        return self._query(
            ["--xmlout", "install", *_DRY_RUN, *self._install_arguments(wanted, full)]
        )

    def _query(self, arguments: Sequence[str], locks: bool = True) -> Output:
        """Run zypper without its lock, and with its log and its index of rpm's database aside."""
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            solv = os.path.join(scratch, "solv")
            os.mkdir(solv)
            for name in glob.glob(os.path.join(glob.escape(self.cache_dir()), "solv", "[!@]*")):
                os.symlink(name, os.path.join(solv, os.path.basename(name)))
            env = {
                "ZYPP_READONLY_HACK": "1",
                "ZYPP_LOGFILE": os.path.join(scratch, "log"),
                "ZYPP_SINGLE_RPMTRANS": "0",  # in that mode a dry run downloads the packages
            }
            if not locks:
                env["ZYPP_CONF"] = os.path.join(scratch, "zypp.conf")
                with open(env["ZYPP_CONF"], "w", encoding="utf-8") as file:
                    file.write(f"{self.host.read(_CONFIG)}\n[main]\nlocksfile.apply = false\n")
            return self.host.run(
                [*_ZYPPER, "--no-refresh", "--no-abbrev", "--solv-cache-dir", solv, *arguments], env
            )

    def _xml(self, *arguments: str) -> str:
        return _succeed(self._query(["--xmlout", *arguments]))


def _succeed(done: Output) -> str:
    if done.code not in _EXIT_SUCCESS:
        raise HostError(f"zypper failed: {_cause(done)}")
    return done.stdout


def _steps(done: Output) -> Steps:
    steps = zypper_output.parse_summary(done.stdout)
    if steps is not None and done.code in _EXIT_SUCCESS:
        return steps
    if steps is None and done.code in (_EXIT_UNRESOLVABLE, _EXIT_NOT_FOUND):
        raise UnresolvableError(_cause(done))
    raise HostError(f"zypper failed: {_cause(done)}")


def _cause(done: Output) -> str:
    return tail(zypper_output.complaints(done.stdout)) or done.cause()
