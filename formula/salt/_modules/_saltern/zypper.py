"""SUSE Linux Enterprise and openSUSE."""

import contextlib
import os
import re
import tempfile
from fnmatch import fnmatchcase
from typing import Dict, Iterable, Iterator, List, Sequence, Set, Tuple

from . import zypper_offers, zypper_output
from .errors import HostError, UnresolvableError, unreadable
from .files import glob_in, write_whole
from .host import Output, tail
from .manager import Transaction
from .model import Changes, listing
from .rpm_manager import RpmManager, remembered
from .rpm_model import Advisory, Rpm, Steps, build_of, names_of, target
from .rpm_pending import Offer
from .rpm_repository import Repository
from .zypper_output import Candidate, Patch

_ZYPPER = ["zypper", "--non-interactive"]
_CONFIG = "/etc/zypp/zypp.conf"
_AUTO_INSTALLED = "/var/lib/zypp/AutoInstalled"
# A dry run records no agreement. The real run lacks the option, and so would stop at a licence.
_DRY_RUN = ["--dry-run", "--auto-agree-with-licenses"]
_AGAIN = ["install", "--force", "--no-force-resolution", "--no-recommends", "--name"]
_EXIT_UNRESOLVABLE, _EXIT_LOCKED, _EXIT_NOT_FOUND = 4, 7, 104
# 100 to 103 only say that patches, a reboot or a second run are due.
_EXIT_SUCCESS = (0, 100, 101, 102, 103)


class Zypper(RpmManager):
    """zypper."""

    name = "zypper"
    lock_files = ("/run/zypp.pid",)

    @remembered
    def configured(self) -> List[Repository]:
        found, missing = [], set()
        for repository in self._listed():
            folder = os.path.join(self.cache_dir(), "raw", repository.id.replace("/", "_"))
            # zypper downloads missing lists even when told not to refresh, so look first.
            # A refresh that failed leaves an empty folder.
            if repository.enabled and not glob_in(folder, "*"):
                missing.add(repository.id)
            index = os.path.join(folder, "repodata/repomd.xml")
            found.append(repository._replace(repomd=index if os.path.exists(index) else ""))
        if missing:
            self.do_without(missing, found)
        return found

    def enabled_ids(self) -> List[str]:
        return [repository.id for repository in self._listed() if repository.enabled]

    def _listed(self) -> List[Repository]:
        return zypper_output.parse_repositories(self._xml("repos"))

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
        name = self._path_setting("locksfile.path", "/etc/zypp/locks")
        return name if self.host.read(name).strip() else ""

    @remembered
    def frozen(self) -> Set[str]:
        if not self.lock_file():
            return set()
        self.configured()  # it finds the missing lists, which the search would download
        table = _succeed(self._query(["search", "--installed-only", "--type", "package"]))
        locked = zypper_output.parse_locked(table)
        return {key for key, package in self.current().items() if package.name in locked}

    def holds(self) -> Set[str]:
        return self.frozen()

    def frozen_by_rule(self) -> Set[str]:
        rules = zypper_output.parse_locks(self.host.read(self.lock_file())) if self.holds() else []
        plain = {name for name, is_plain in rules if is_plain}
        others = [name for name, is_plain in rules if not is_plain]
        names = {key: self.current()[key].name for key in self.holds()}
        return {
            key
            for key, name in names.items()
            if name not in plain or any(fnmatchcase(name, pattern) for pattern in others)
        }

    def set_holds(self, keys: List[str], held: bool) -> str:
        names = names_of(keys)
        self.answers.clear()
        # It needs no repository, and would fetch those that have no lists.
        options = ["--disable-repositories", "addlock" if held else "removelock"]
        return self._run([*options, "--type", "package", "--", *names])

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
        return self.host.path(self._path_setting("cachedir", "/var/cache/zypp"))

    def download_lists(self, repository: str = "") -> None:
        self._run(["refresh", *(["--", repository] if repository else [])])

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
        siblings = [build_of(p) for p in self.installed() if p.name in names]
        return super().changes_of(steps._replace(removed=steps.removed + siblings))

    def install(self, changes: Changes, log: str) -> Output:
        automatic = self._automatic()
        cache = ["--pkg-cache-dir", self.store.packages_dir] if self.store else []
        done = self._transact(
            [*cache, "install", *self._install_arguments(changes, full=True)], log
        )
        # Naming a package makes zypper treat it as chosen by hand, and no command undoes that.
        added = {target(key, change.new).name for key, change in changes.items() if not change.old}
        self._mark_automatic(automatic if self.backwards else automatic | added)
        return done

    def reinstall(self, builds: List[Rpm], log: str) -> Output:
        automatic = self._automatic()
        done = self._transact([*_AGAIN, "--", *map(_spec, builds)], log)
        self._mark_automatic(automatic)
        return done

    def _transact(self, arguments: List[str], log: str) -> Output:
        with self._zypper() as zypper:
            env = {"ZYPP_LOCK_TIMEOUT": str(int(self.host.lock_timeout))}
            done = self.host.transact([*zypper, "--no-refresh", *arguments], log, env=env)
        return done._replace(code=0) if done.code in _EXIT_SUCCESS else done

    def download(self, changes: Changes, folder: str) -> None:
        options = ["--no-refresh", "--pkg-cache-dir", folder, "install", "--download-only"]
        self._run([*options, *self._install_arguments(changes, full=True)])

    def download_again(self, builds: List[Rpm], folder: str) -> None:
        options = ["--no-refresh", "--pkg-cache-dir", folder, *_AGAIN, "--download-only"]
        self._run([*options, "--", *map(_spec, builds)])

    def _run(self, arguments: List[str]) -> str:
        """Run a command that takes zypper's lock, and changes no package."""
        with self._zypper() as zypper:
            done = self.host.run_when_unlocked(
                [*zypper, *arguments], lambda output: output.code == _EXIT_LOCKED, "zypper's lock"
            )
        if done.code not in _EXIT_SUCCESS:
            raise HostError(f"zypper failed: {done.cause()}")
        return done.stdout

    @contextlib.contextmanager
    def _zypper(self) -> Iterator[List[str]]:
        """Yield the start of a command. No option disables a repository, so a copy of each does."""
        if not self.skipped():
            yield _ZYPPER
            return
        folder = self._path_setting("reposdir", "/etc/zypp/repos.d")
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            for path in glob_in(self.host.path(folder), "*.repo"):
                text = self.host.read(f"{folder}/{os.path.basename(path)}")
                with open(f"{scratch}/{os.path.basename(path)}", "w", encoding="utf-8") as file:
                    file.write(_disabled(text, self.skipped()))
            yield [*_ZYPPER, "--reposd-dir", scratch]

    def _install_arguments(self, changes: Changes, full: bool) -> List[str]:
        """Name the incoming packages; an upgrade's solver works out the removals, and we check."""
        coming, going = self.comings_and_goings(changes) if self.backwards else (changes, [])
        files = self.unlisted_files(coming)
        specs = [
            _spec(target(k, c.new)) for k, c in sorted(coming.items()) if c.new and k not in files
        ]
        specs += [f"!{_spec(build)}" for build in going]
        # zypper reads a name.rpm as a file.
        if not (specs or files) or any(spec.endswith(".rpm") for spec in specs):
            raise UnresolvableError("The changes name no package from a repository.")
        options = ["--force-resolution" if full else "--no-force-resolution", "--no-recommends"]
        if self.backwards:
            options.append("--oldpackage")
        if files:  # they passed their repository's checks, which may have been of its lists alone
            options.append("--allow-unsigned-rpm")
        return [*options, "--name", "--", *specs, *sorted(files.values())]

    def _path_setting(self, name: str, default: str) -> str:
        configured = re.search(rf"^{re.escape(name)} *= *(/\S+)", self.host.read(_CONFIG), re.M)
        return configured.group(1) if configured else default

    def _automatic(self) -> Set[str]:
        lines = self.host.read(_AUTO_INSTALLED).splitlines()
        return {line for line in lines if not line.startswith("#")}

    def _mark_automatic(self, names: Set[str]) -> None:
        lines = self.host.read(_AUTO_INSTALLED).splitlines()
        lost = (names & {package.name for package in self.installed()}) - set(lines)
        if lost:
            text = "".join(f"{line}\n" for line in [*lines, *sorted(lost)])
            write_whole(self.host.path(_AUTO_INSTALLED), text, draft_suffix="saltern")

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
            for name in glob_in(self.cache_dir(), "solv/[!@]*"):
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
            options = ["--no-refresh", "--no-abbrev", "--solv-cache-dir", solv]
            with self._zypper() as zypper:
                return self.host.run([*zypper, *options, *arguments], env)

    def _xml(self, *arguments: str) -> str:
        return _succeed(self._query(["--xmlout", *arguments]))


def _spec(build: Rpm) -> str:
    return build.name + (build.arch and f".{build.arch}") + f"={build.version}"


def _disabled(text: str, aliases: Set[str]) -> str:
    """Return a file of repositories with some of them turned off."""
    sections = re.findall(r"(?ms)^\[(.+?)\](.*?)(?=^\[|\Z)", text)
    off = r"(?m)^\s*enabled\s*=.*"
    return "".join(
        f"[{alias}]\nenabled=0{re.sub(off, '', body)}" if alias in aliases else f"[{alias}]{body}"
        for alias, body in sections
    )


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
