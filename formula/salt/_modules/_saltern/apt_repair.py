"""What dpkg needs after it was interrupted, or a package's script failed."""

from typing import Dict, Iterator, List, Optional

from . import apt_output, disk, keeping, kernel_packages
from .apt import Apt
from .apt_output import DpkgEntry
from .errors import HostError, UnresolvableError
from .host import Output
from .model import Change, Changes, listing
from .request import Step

# A journal that dpkg has yet to take in belongs to no package.
_JOURNAL = Step("configure", "dpkg")


class AptRepair:
    """dpkg finishes what is on disk. apt is asked only for files that have to be fetched."""

    def __init__(self, apt: Apt) -> None:
        self._apt = apt
        self._removals: List[str] = []
        self._arguments: Optional[List[str]] = None  # for apt-get, if it has anything to do
        self._changes: Changes = {}

    def needs_lists(self) -> bool:
        """Report whether something has to be unpacked, or a dependency is missing."""
        if any(_action(entry) == "reinstall" for entry in self._unfinished()):
            return True
        try:
            self._apt.simulation(["check"])
        except UnresolvableError:
            return True
        return False

    def plan(self, reviewed: Dict[str, str]) -> List[Step]:
        """Return the steps; where a package has to be installed, at its `reviewed` version."""
        unfinished = self._unfinished()
        steps = {
            e.package.key: Step(_action(e), e.package.key, e.package.version) for e in unfinished
        }
        if self.needs_lists():
            self._resolve(steps, reviewed)
        for key, (old, new) in self._changes.items():
            action = "remove" if not new else "reinstall" if new == old else "install"
            steps[key] = Step(action, key, new or old)
        self._removals = [
            f"{package.name}:{package.arch}"
            for package, *_ in unfinished
            if steps[package.key].action == "remove" and package.key not in self._changes
        ]
        going = {key: Change(s.version, "") for key, s in steps.items() if s.action == "remove"}
        running = kernel_packages.running_removed(self._apt, going) if going else set()
        if running:
            raise HostError(f"The repair would remove the running kernel's {listing(running)}.")
        if not steps and self._apt.dpkg.has_journal():
            return [_JOURNAL]
        return sorted(steps.values())

    def commands(self, log: str) -> Iterator[Output]:
        """Take the planned steps, and yield what each command left."""
        dpkg = self._apt.dpkg
        if dpkg.has_journal():  # any command that may write takes it in, and this one does no more
            yield dpkg.transact(log, "--set-selections")
        if self._removals:
            yield dpkg.transact(log, "--force-remove-reinstreq", "--remove", "--", *self._removals)
        if self._arguments:
            added = {key for key, change in self._changes.items() if not change.old}
            yield self._apt.transact(self._arguments, added, log)
        if self._unfinished():  # what can be finished is, even if apt has failed
            yield dpkg.transact(log, "--configure", "--pending")

    def taken(self, steps: List[Step]) -> List[Step]:
        """Return the steps that have had their effect."""
        entries = {entry.package.key: entry for entry in self._apt.dpkg.entries()}

        def worked(step: Step) -> bool:
            if step == _JOURNAL:
                return not self._apt.dpkg.has_journal()
            entry = entries.get(step.name)
            if step.action == "remove" or not entry:
                return step.action == "remove" and not entry
            return entry.configured and entry.package.version == step.version

        return list(filter(worked, steps))

    def _unfinished(self) -> List[DpkgEntry]:
        return [entry for entry in self._apt.dpkg.entries() if not entry.configured]

    def _resolve(self, steps: Dict[str, Step], reviewed: Dict[str, str]) -> None:
        apt = self._apt
        again = {key: step.version for key, step in steps.items() if step.action == "reinstall"}
        gone = keeping.supply(apt, again)
        self._simulate([])
        changes = self._changes.items()
        # apt passes over a half-installed package for which it has an update.
        passed_over = [
            apt.qualified(key) + (f"={version}" if version else "")
            for key in sorted(set(again) - set(self._changes))
            for version in [reviewed.get(key) or ("" if key in gone else again[key])]
        ]
        if passed_over or any(new and reviewed.get(key, new) != new for key, (_, new) in changes):
            # Once it is given one package, apt mends nothing by itself.
            named = {
                key: reviewed.get(key) or new
                for key, (old, new) in changes
                if old or key in reviewed or not reviewed
            }
            targets = [apt.qualified(k) + (f"={v}" if v else "-") for k, v in named.items()]
            self._simulate(targets + passed_over)
        disk.check_space(apt.host, apt.transaction_of(self._changes))

    def _simulate(self, targets: List[str]) -> None:
        self._arguments = ["--fix-broken", "--no-install-recommends", "install"]
        self._arguments += ["--reinstall", "--", *targets] if targets else []
        try:
            text = self._apt.simulation(self._arguments)
        except UnresolvableError as error:
            raise HostError(f"apt finds no way to repair this host.\n{error}") from error
        self._changes = apt_output.parse_actions(text, self._apt.dpkg.native)


def _action(entry: DpkgEntry) -> str:
    wanted, flag, state = entry.status
    if wanted in ("deinstall", "purge"):
        return "remove"
    if flag != "ok" or state == "half-installed":
        return "reinstall"
    return "triggers" if state.startswith("triggers") else "configure"
