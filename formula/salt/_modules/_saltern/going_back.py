"""mode: back. Decide which of a run's changes can be undone. Nothing here changes the host."""

import contextlib
import re
from typing import Dict, List, Optional, Sequence, Set

from . import keeping, kernel_packages, planning
from .errors import OutdatedPlanError, RefusedError, UnresolvableError
from .manager import Manager
from .model import Changes, describe, listing, plain_key
from .planning import Proposal
from .request import Request

# Why a change is left out, by why the one that it needs is.
_INHERITED = {"gone": "needs_gone"}


def propose(manager: Manager, request: Request) -> Proposal:
    """Return the way back: all of the plan or, with `partial`, as much as can be done."""
    plan, versions = request.plan or {}, manager.versions()
    for key, change in plan.items():
        if change.old and change.new and manager.compare(change.new, change.old) > 0:
            raise RefusedError("bad_request", f"Going back would upgrade {describe(key, change)}.")
    plan = {key: change for key, change in plan.items() if versions.get(key, "") != change.new}
    obstacles = _obstacles(manager, plan)
    omitted: Dict[str, str] = {}
    remarks: List[str] = []
    if request.partial:
        manager.check_consistent(going_back=plan)
        search = _Search(manager, plan, obstacles)
        plan = search.most_of(_asked_for(manager, plan, request.scope.packages))
        omitted, remarks = search.omitted, search.remarks[:3]
    elif obstacles:
        found = listing(f"{key} ({why.replace('_', ' ')})" for key, why in obstacles.items())
        raise OutdatedPlanError(f"cannot go back on {found}.")
    if plan:
        manager.check_consistent(going_back=plan)
    return Proposal(planning.exactly(manager, plan), omitted=omitted, remarks=remarks)


def _obstacles(manager: Manager, plan: Changes) -> Dict[str, str]:
    """Return why some changes cannot be made whatever else is, having looked for the files."""
    versions, holds = manager.versions(), manager.holds()
    incoming = {
        key: new
        for key, (_, new) in plan.items()
        if new and f"{plain_key(key)}@{new}" not in versions  # an old kernel is still there
    }
    gone = keeping.supply(manager, incoming)
    running = kernel_packages.running_removed(manager, plan)
    found = {}
    for key, change in plan.items():
        if versions.get(key, "") != change.old:
            found[key] = "changed"
        elif key in running:
            found[key] = "running_kernel"
        elif plain_key(key) in holds:
            found[key] = "held"
        elif key in gone:
            found[key] = "gone"
    return found


def _asked_for(manager: Manager, plan: Changes, names: Sequence[str]) -> Set[str]:
    if not names:
        return set(plan)
    sources = {package.key: package.source for package in manager.installed()}
    named = set()
    for key in plan:
        plain = plain_key(key)
        if {key, plain, plain.partition(":")[0], sources.get(plain)}.intersection(names):
            named.add(key)
    if any(not plan[key].new for key in named):
        named |= _restored(plan)
    # The package manager would otherwise finish installing these, which nobody has reviewed.
    return named | set(manager.half_configured()).intersection(plan)


def _restored(plan: Changes) -> Set[str]:
    """Return the packages that the run removed, for which its additions may stand in."""
    return {key for key, change in plan.items() if not change.old and "@" not in key}


class _Search:
    """Finds the part of a plan that resolves with no change outside the plan."""

    def __init__(self, manager: Manager, plan: Changes, obstacles: Dict[str, str]) -> None:
        self._manager, self._plan, self._obstacles = manager, plan, obstacles
        self._found: Changes = {}
        self.omitted: Dict[str, str] = {}
        self.remarks: List[str] = []

    def most_of(self, asked: Set[str]) -> Changes:
        """Return the changes for as many of these keys as possible."""
        self.omitted = {key: self._obstacles[key] for key in asked if key in self._obstacles}
        keys = sorted(asked - set(self.omitted))
        if not self.omitted:
            with contextlib.suppress(UnresolvableError):
                return self._closure(keys, set())
        self._add([key for key in keys if self._plan[key].new])
        removals = [key for key in keys if not self._plan[key].new and key not in self._found]
        # What a run added stays if what it replaced cannot return, or if nothing else goes back.
        lost = sorted(_restored(self._plan).intersection(self.omitted))
        if not self._found:
            lost = lost or sorted(key for key in self.omitted if self._plan[key].new)
        if lost:
            why = self.omitted[lost[0]]
            self.omitted.update(dict.fromkeys(removals, _INHERITED.get(why, why)))
        else:
            self._add(removals)
        self.omitted = {key: why for key, why in self.omitted.items() if key not in self._found}
        return self._found

    def _add(self, keys: List[str]) -> None:
        """Add those of the keys that work, by halving them."""
        keys = [key for key in keys if key not in self._found]
        if not keys:
            return
        met: Set[str] = set()
        try:
            self._found = self._closure(keys, met)
        except UnresolvableError as error:
            if len(keys) > 1:
                self._add(keys[: len(keys) // 2])
                self._add(keys[len(keys) // 2 :])
                return
            why = self._obstacle_among(met)
            self.omitted[keys[0]] = _INHERITED.get(why, why) if why else "blocked"
            if not why:
                self.remarks.append(f"{keys[0]} cannot go back: {error}")

    def _obstacle_among(self, keys: Set[str]) -> Optional[str]:
        found = {self._obstacles[key] for key in keys if key in self._obstacles}
        return next((w for w in ("running_kernel", "gone", "held", "changed") if w in found), None)

    def _closure(self, keys: List[str], met: Set[str]) -> Changes:
        """Resolve keys with what else of the plan they need. `met` gets the keys in the way."""
        wanted = {**self._found, **{key: self._plan[key] for key in keys}}
        while wanted:
            try:
                changes = self._manager.resolve(wanted, full=True).changes
                if changes == wanted:
                    break
                complaint = planning.describe_difference(wanted, changes)
                astray = set(changes)
            except UnresolvableError as error:
                # No solver reaches for an older version, but each names what does not fit.
                complaint = str(error)
                astray = {key for key in self._plan if _mentions(complaint, key)}
            met |= astray
            more = astray.intersection(self._plan) - set(wanted) - set(self._obstacles)
            if not more:
                raise UnresolvableError(complaint)
            wanted.update({key: self._plan[key] for key in more})
        return wanted


def _mentions(text: str, key: str) -> bool:
    name = re.escape(re.split("[:@]", key)[0])
    return bool(re.search(rf"(?<![\w.+-]){name}(?![\w+]|[.-][a-z]|\.\d)", text))
