"""What rpm needs after it was interrupted, and has two versions of each package that it began."""

import re
from typing import Dict, Iterator, List, Set

from . import disk, kernel_packages
from .errors import HostError, UnresolvableError
from .host import Output
from .model import Change, Changes, Installed, listing, plain_key
from .request import Step
from .rpm_database import judged_by_scripts
from .rpm_manager import RpmManager
from .rpm_model import Rpm, build_of, by_version, parse_nevra


class RpmRepair:
    """Upgrade what still needs a leftover, remove the leftovers, and run the new scripts again."""

    def __init__(self, manager: RpmManager) -> None:
        self._manager = manager
        self._leftovers: List[Installed] = []
        self._upgrades: Changes = {}
        self._again: List[Rpm] = []
        self._reinstalled = False

    def needs_lists(self) -> bool:
        """Report whether there is anything to repair, and so perhaps to download."""
        return bool(self._manager.half_configured())

    def plan(self, reviewed: Dict[str, str]) -> List[Step]:
        """Return the steps; where a package has to be installed, at its `reviewed` version."""
        manager = self._manager
        twice = manager.half_configured()
        if not twice:
            return []
        # The files on disk are those of the version that came last, even if it is the lower.
        ordered = sorted(manager.install_times(), key=lambda p: (p[1], by_version(p[0].version)))
        staying = {package.key: package for package, _ in ordered if package.key in twice}
        self._leftovers = [p for p, _ in ordered if p.key in twice and p != staying[p.key]]
        self._upgrades = self._dependants(reviewed)
        offered = manager.offered({key: package.version for key, package in staying.items()})
        again = [staying[key] for key in sorted(offered - set(self._upgrades))]
        self._again = list(map(build_of, again))
        steps = {
            *(Step("remove", package.key, package.version) for package in self._leftovers),
            *(Step("reinstall", package.key, package.version) for package in again),
            *(
                Step("install" if new else "remove", plain_key(key), new or old)
                for key, (old, new) in self._upgrades.items()
            ),
        }
        return sorted(steps)

    def commands(self, log: str) -> Iterator[Output]:
        """Take the planned steps, and yield what each command left."""
        manager = self._manager
        if self._upgrades:
            done = manager.commit(self._upgrades, log)
            yield done
            if done.code != 0:
                return
        left = set(manager.installed()).intersection(self._leftovers)
        if left:
            yield manager.erase({f"{p.key}@{p.version}": Change(p.version, "") for p in left}, log)
        if self._again:  # its last script may never have run
            done = judged_by_scripts(manager.reinstall(self._again, log))
            self._reinstalled = done.code == 0
            yield done

    def taken(self, steps: List[Step]) -> List[Step]:
        """Return the steps that have had their effect."""
        installed = {(package.key, package.version) for package in self._manager.installed()}
        return [
            step
            for step in steps
            if ((step.name, step.version) in installed) == (step.action != "remove")
            and (step.action != "reinstall" or self._reinstalled)
        ]

    def _dependants(self, reviewed: Dict[str, str]) -> Changes:
        """Return the upgrades that the transaction never got to, and the leftovers wait for."""
        manager = self._manager
        try:
            manager.erasure(self._leftovers)
            return {}
        except UnresolvableError as error:
            complaint = str(error)
        needing = map(parse_nevra, re.findall(r"is needed by \(installed\) (\S+)", complaint))
        keys: Set[str] = {build.key for build in needing if build}
        wanted = {
            update.key: Change(update.installed, reviewed.get(update.key, update.candidate))
            for update in manager.pending()
            if update.key in keys and update.due and not update.replaced_by
        }
        if not keys or keys - set(wanted):
            raise HostError(f"An old version is needed by what has no update.\n{complaint[-1500:]}")
        transaction = manager.resolve(wanted, full=True)
        running = kernel_packages.running_removed(manager, transaction.changes)
        if running:
            raise HostError(f"{manager.name} would remove the running kernel's {listing(running)}.")
        disk.check_space(manager.host, transaction)
        return transaction.changes
