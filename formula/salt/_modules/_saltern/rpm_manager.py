"""What dnf, yum and zypper have in common."""

import contextlib
import functools
import os
import re
from abc import abstractmethod
from typing import Dict, Iterable, Iterator, List, Optional, Sequence, Set, Tuple

from . import locks
from .errors import HostError, UnresolvableError, unreadable
from .host import Output
from .manager import Manager, Transaction
from .model import Change, Changes, Installed, Pending
from .rpm_model import SEVERITIES, Advisory, Rpm, Steps, VersionSets, difference, newest, rpm
from .versions import compare_rpm

_FORMAT = r"%{NAME}\t%{ARCH}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}\t%{SOURCERPM}\t%{INSTALLTIME}\n"
_SIDE_BY_SIDE = re.compile(r"^(?:installonlypkg\(|multiversion\(|kernel\b)", re.MULTILINE)
_SCRIPT_FAILURE = re.compile(r"scriptlet failed|[Ee]rror in \S+ scriptlet|scriptlet failure")


class RpmManager(Manager):
    """A package manager on top of rpm's database."""

    # Files through which other programs show that they are changing packages.
    lock_files: Sequence[str]

    @abstractmethod
    def offers(self) -> List[Rpm]:
        """Return the newest version of each outdated package, held ones included."""

    @abstractmethod
    def installable(self) -> Set[str]:
        """Return the keys that an ordinary upgrade would update."""

    @abstractmethod
    def advisories(self) -> List[Advisory]:
        """Return the advisories that this host has yet to apply."""

    @abstractmethod
    def repository_indexes(self) -> Dict[str, str]:
        """Return the path of each repository's downloaded repomd.xml."""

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
    def cache_dir(self) -> str:
        """Return the folder that downloads go to."""

    def compare(self, left: str, right: str) -> int:
        return compare_rpm(left, right)

    def installed(self) -> List[Installed]:
        return [package for package, _ in self.install_times()]

    def install_times(self) -> List[Tuple[Installed, int]]:
        """Return every installed package and when it was installed."""
        found = parse_installed(self.host.output(["rpm", "--query", "--all", "--qf", _FORMAT]))
        if not found:
            raise HostError("rpm lists no installed packages.")
        return found

    def versions(self) -> Dict[str, str]:
        sets = _version_sets(self.installed())
        named = {f"{key}@{v}": v for key, versions in sets.items() for v in versions}
        return {**named, **{key: newest(versions) for key, versions in sets.items()}}

    def changes_since(self, before: List[Installed]) -> Changes:
        return difference(_version_sets(before), _version_sets(self.installed()))

    def half_configured(self) -> List[str]:
        # An interrupted rpm upgrade leaves the old version registered beside the new one.
        several = [key for key, found in _version_sets(self.installed()).items() if len(found) > 1]
        query = ["rpm", "--query", "--provides", "--"]
        return sorted(
            key
            for key in several
            if not _SIDE_BY_SIDE.search(self.host.output([*query, key.replace(":", ".")]))
        )

    def check_consistent(self) -> None:
        """Pass: sites also install versions side by side on purpose, and rpm carries on."""

    def pending(self) -> List[Pending]:
        installed = {(p.key, p.version): p for p in self.installed()}
        sets = _version_sets(installed.values())
        offers = [
            offer
            for offer in self.offers()
            if offer.key in sets and compare_rpm(offer.version, newest(sets[offer.key])) > 0
        ]
        if not offers:
            return []
        held, installable = self.held(), self.installable()
        advisories, informed = self._advisories_by_name(), self._repositories_with_advisories()

        found = {}
        for offer in offers:
            key, name, arch, version, source = installed[offer.key, newest(sets[offer.key])]
            relevant = [
                advisory
                for advisory in advisories.get(name, [])
                if advisory.fix.arch in ("", arch, offer.arch)
                and compare_rpm(version, advisory.fix.version) < 0
                and compare_rpm(advisory.fix.version, offer.version) <= 0
            ]
            severities = [advisory.severity for advisory in relevant if advisory.security]
            # The tools hide the advisories of held packages, so silence there proves nothing.
            sure = offer.repository in informed and key not in held and not self.advisory_error
            found[key] = Pending(
                key,
                name,
                arch,
                installed=version,
                candidate=offer.version,
                source=source,
                origin=offer.repository,
                security="yes" if severities else "no" if sure else "unknown",
                state="held"
                if key in held
                else "installable"
                if key in installable
                else "kept_back",
                advisories=tuple(sorted({a.name for a in relevant if a.name})),
                severity=max(severities, key=SEVERITIES.index, default=""),
                cves=tuple(sorted({cve for advisory in relevant for cve in advisory.cves})),
            )
        return list(found.values())

    def lists_published(self) -> Optional[float]:
        return max(map(os.path.getmtime, self.repository_indexes().values()), default=None)

    def last_upgrade(self) -> Optional[Tuple[int, str]]:
        return max(moment for _, moment in self.install_times()), "rpmdb"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        # These tools take their own locks and cannot share ours, so all we can do is wait.
        for name in (*self.lock_files, "/var/lib/rpm/.rpm.lock", "/usr/lib/sysimage/rpm/.rpm.lock"):
            self.host.wait_for_lock(functools.partial(locks.is_free, self.host.path(name)), name)
        yield

    def preview(self, full: bool) -> Changes:
        changes = self.changes_of(self.upgrade_steps())
        if not full:
            return changes
        # The tools only remove a package to make way for one that they were given by name.
        versions, held = self.versions(), self.held()
        for offer in self.offers():
            if offer.key in versions and offer.key not in changes and offer.key not in held:
                wanted = {**changes, offer.key: Change(versions[offer.key], offer.version)}
                with contextlib.suppress(UnresolvableError):
                    resolved = self.resolve(wanted, full).changes
                    if all(resolved.get(key) == change for key, change in wanted.items()):
                        changes = resolved
        return changes

    def resolve(self, wanted: Changes, full: bool) -> Transaction:
        steps = self.install_steps(wanted, full)
        # rpm checks the room for the files itself, before it changes anything.
        return Transaction(self.changes_of(steps), {self.cache_dir(): steps.download_bytes})

    def changes_of(self, steps: Steps) -> Changes:
        """Return what the steps would do to this host."""
        return steps.changes(_version_sets(self.installed()))

    def commit(self, changes: Changes, log: str) -> Output:
        done = self.install(changes, log)
        failures = [line for line in done.stdout.splitlines() if _SCRIPT_FAILURE.search(line)]
        if failures:  # to rpm a failed %post is only a warning
            return Output(done.code or 1, done.stdout, "\n".join(failures))
        return done

    def kept_config_files(self, log_text: str) -> List[str]:
        return sorted(set(re.findall(r" created as (/.+)\.rpmnew\b", log_text)))

    def replaced_config_files(self, log_text: str) -> List[str]:
        return sorted(set(re.findall(r" saved as (/.+)\.rpmsave\b", log_text)))

    def _advisories_by_name(self) -> Dict[str, List[Advisory]]:
        self.advisory_error = ""
        by_name: Dict[str, List[Advisory]] = {}
        try:
            for advisory in self.advisories():
                by_name.setdefault(advisory.fix.name, []).append(advisory)
        except HostError as error:
            self.advisory_error = str(error)
        return by_name

    def _repositories_with_advisories(self) -> Set[str]:
        informed = set()
        for repository, index in self.repository_indexes().items():
            with open(index, "rb") as file:
                if b'type="updateinfo' in file.read():
                    informed.add(repository)
        return informed


def parse_installed(text: str) -> List[Tuple[Installed, int]]:
    """Parse `rpm --query --all` into packages and their install times."""
    found = []
    for line in text.splitlines():
        fields = line.split("\t")
        if len(fields) != 5 or not fields[4].isdigit():
            raise unreadable("rpm", line)
        package = rpm(*fields[:3])
        source = package.name if fields[3] == "(none)" else fields[3].rsplit("-", 2)[0]
        if package.name != "gpg-pubkey":
            entry = Installed(package.key, package.name, package.arch, package.version, source)
            found.append((entry, int(fields[4])))
    return found


def _version_sets(installed: Iterable[Installed]) -> VersionSets:
    sets: VersionSets = {}
    for package in installed:
        sets.setdefault(package.key, set()).add(package.version)
    return sets
