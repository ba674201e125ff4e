"""Decide exactly what a run will change. Nothing here changes the host."""

from fnmatch import fnmatchcase
from typing import List, Optional, Set

from .errors import HostError, RefusedError, UnresolvableError
from .manager import Manager, Transaction
from .model import Change, Changes, Pending, describe, listing
from .request import Scope


def follow_plan(manager: Manager, plan: Changes) -> Transaction:
    """Return what remains of a reviewed plan, if it can be done with nothing more or less."""
    versions, held = manager.versions(), manager.held()
    remaining = {key: c for key, c in plan.items() if versions.get(key, "") != c.new}
    problems = []
    for key, change in remaining.items():
        if _is_downgrade(manager, change):
            raise RefusedError("bad_request", f"The plan would downgrade {describe(key, change)}.")
        if versions.get(key, "") != change.old:
            found, planned = (v or "absent" for v in (versions.get(key), change.old))
            problems.append(f"{key} is now {found}, not {planned}")
        elif key in held:
            problems.append(f"{key} is held")
    if problems:
        raise _outdated(listing(problems))
    if not remaining:
        return Transaction({}, {})

    try:
        transaction = manager.resolve(remaining, full=True)
    except UnresolvableError as error:
        raise _outdated(f"{manager.name} cannot install it.\n{error}") from error
    difference = describe_difference(remaining, transaction.changes)
    if difference:
        raise _outdated(f"{manager.name} would do otherwise. {difference}")
    return transaction


def describe_difference(planned: Changes, actual: Changes) -> str:
    """Return how two sets of changes differ, or "" if they do not."""
    extra = [describe(key, c) for key, c in actual.items() if planned.get(key) != c]
    missing = [describe(key, c) for key, c in planned.items() if actual.get(key) != c]
    parts = (("Not in the plan", extra), ("Left undone", missing))
    return " ".join(f"{label}: {listing(items)}." for label, items in parts if items)


class Selection:
    """The updates that a mode and a scope choose, with whatever they depend on."""

    def __init__(self, manager: Manager, pending: List[Pending], full: bool, scope: Scope) -> None:
        self._manager = manager
        self._full = full
        self._scope = scope
        self._held = manager.held()
        self._sources = {package.key: package.source for package in manager.installed()}
        self._due = [update for update in pending if update.due]
        if scope.security_only and manager.advisory_error:
            raise HostError(
                f"Cannot tell which updates are security updates: {manager.advisory_error}"
            )

    def chosen(self) -> Set[str]:
        """Return the keys of the pending updates that the scope asks for."""
        return {
            update.key
            for update in self._due
            if self._is_named(update.key)
            and not self._is_excluded(update.key)
            and (update.security == "yes" or not self._scope.security_only)
        }

    def unclassified(self) -> List[str]:
        """Return the updates that security_only leaves out for want of information."""
        if not self._scope.security_only:
            return []
        return [u.key for u in self._due if u.security == "unknown" and self._is_named(u.key)]

    def transaction(self) -> Transaction:
        """Resolve the chosen updates, leaving out those that need something forbidden."""
        everything = self._manager.preview(self._full)
        if not (self._scope.security_only or self._scope.packages) and self._is_allowed(everything):
            whole = self._resolve(everything)
            if whole is not None:
                return whole
        chosen = self.chosen()
        wanted = {key: change for key, change in everything.items() if key in chosen and change.new}
        found = self._resolve(wanted)
        if found is None:
            found = self._resolve(self._feasible(wanted))
        if found is None:
            raise HostError("The chosen updates cannot be installed together. Widen the scope.")
        return found

    def _feasible(self, wanted: Changes) -> Changes:
        """Return the part of an infeasible set that works, by halving it."""
        keys = sorted(wanted)
        if len(keys) == 1:
            return {}
        kept: Changes = {}
        for half in (keys[: len(keys) // 2], keys[len(keys) // 2 :]):
            part = {key: wanted[key] for key in half}
            kept.update(self._feasible(part) if self._resolve(part) is None else part)
        return kept

    def _resolve(self, wanted: Changes) -> Optional[Transaction]:
        if not wanted:
            return Transaction({}, {})
        try:
            transaction = self._manager.resolve(wanted, self._full)
        except UnresolvableError:
            return None
        return transaction if self._is_allowed(transaction.changes) else None

    def _is_allowed(self, changes: Changes) -> bool:
        may_add = self._full or self._manager.upgrade_may_add
        return not any(
            key in self._held
            or self._is_excluded(key)
            or _is_downgrade(self._manager, change)
            or not (may_add or (change.old and change.new))
            for key, change in changes.items()
        )

    def _names(self, key: str) -> Set[str]:
        key = key.partition("@")[0]
        return {key, key.partition(":")[0], self._sources.get(key, key)}

    def _is_named(self, key: str) -> bool:
        return not self._scope.packages or not self._names(key).isdisjoint(self._scope.packages)

    def _is_excluded(self, key: str) -> bool:
        return any(fnmatchcase(n, glob) for n in self._names(key) for glob in self._scope.exclude)


def _is_downgrade(manager: Manager, change: Change) -> bool:
    return bool(change.old and change.new) and manager.compare(change.new, change.old) < 0


def _outdated(reason: str) -> RefusedError:
    return RefusedError("plan_outdated", f"The plan is outdated: {reason}")
