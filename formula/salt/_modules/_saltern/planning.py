"""Decide exactly what a run will change. Nothing here changes the host."""

from fnmatch import fnmatchcase
from typing import Dict, FrozenSet, List, NamedTuple, Optional, Sequence, Set, Tuple

from .errors import (
    HostError,
    OutdatedPlanError,
    RefusedError,
    UnresolvableError,
    UnresolvablePlanError,
)
from .manager import Manager, Transaction
from .model import Change, Changes, Pending, describe, listing, plain_key
from .request import Scope


class Proposal(NamedTuple):
    """What a run would do, and why it leaves some of what was asked."""

    transaction: Transaction
    kept_back: Sequence[str] = ()
    left: Optional[Dict[str, str]] = None
    omitted: Optional[Dict[str, str]] = None
    remarks: Sequence[str] = ()


def follow_plan(manager: Manager, plan: Changes) -> Transaction:
    """Return what remains of a reviewed plan, if it can be done with nothing more or less."""
    versions, held = manager.versions(), manager.held() | manager.shielded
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
        raise OutdatedPlanError(listing(problems))
    return exactly(manager, remaining)


def exactly(manager: Manager, remaining: Changes) -> Transaction:
    """Return the transaction that makes these changes and no other, or refuse the plan."""
    if not remaining:
        return Transaction({}, {})
    try:
        transaction = manager.resolve(remaining, full=True)
    except UnresolvableError as error:
        reason = f"{manager.name} cannot install it.\n{error}"
        raise UnresolvablePlanError(reason, remaining) from error
    difference = describe_difference(remaining, transaction.changes)
    if difference:
        raise UnresolvablePlanError(f"{manager.name} would do otherwise. {difference}", remaining)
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
        self._held = manager.held() | manager.shielded
        self._sources = {package.key: package.source for package in manager.installed()}
        self._pending = [self._as_told(update) for update in pending]
        # Kept because each answer costs the package manager a second or more.
        self._previewed: Optional[Changes] = None
        self._resolved: Dict[FrozenSet[Tuple[str, Change]], Optional[Transaction]] = {}

    def chosen(self) -> Set[str]:
        """Return the keys of the pending updates that the scope asks for."""
        return {update.key for update in self._chosen()}

    def left(self, changes: Changes) -> Dict[str, str]:
        """Return why each update in the scope will still be missing after these changes."""
        reasons = {}
        for update in sorted(self._pending, key=lambda update: update.state == "held"):
            change = changes.get(update.key)
            done = change and (
                not change.new or self._manager.compare(change.new, update.candidate) >= 0
            )
            if not done and self._is_in_scope(update):
                reasons[update.key] = self._obstacle(update) or self._why_left(update, changes)
        return reasons

    def transaction(self) -> Transaction:
        """Resolve the chosen updates, leaving out those that need something forbidden."""
        self._check_advisories()
        everything = self._preview()
        if not (self._scope.security_only or self._scope.packages) and self._is_allowed(everything):
            whole = self._resolve(everything)
            if whole is not None:
                return whole
        steps = (self._steps(update, everything) for update in sorted(self._chosen()))
        return self._most_of(list(filter(None, steps)))

    def _check_advisories(self) -> None:
        if self._scope.security_only and self._manager.advisory_error:
            raise HostError(
                f"Cannot tell which updates are security updates: {self._manager.advisory_error}"
            )

    def _most_of(self, wanted: List[Changes]) -> Transaction:
        found = self._resolve(_merged(wanted))
        if found is None:
            found = self._resolve(_merged(self._feasible(wanted)))
        if found is None:
            raise HostError("The chosen updates cannot be installed together. Widen the scope.")
        return found

    def _as_told(self, update: Pending) -> Pending:
        """Return the update as a security one if the caller knows that it is."""
        if update.key in self._manager.shielded:
            update = update._replace(state="held")
        told = {update.key, update.name}.intersection(self._scope.also_security)
        return update._replace(security="yes") if told else update

    def _chosen(self) -> List[Pending]:
        return [u for u in self._pending if self._is_in_scope(u) and not self._obstacle(u)]

    def _is_in_scope(self, update: Pending) -> bool:
        """Report whether the update is, or for all that is known may be, one that was asked for."""
        if update.state == "phased" or not any(map(self._is_named, _keys(update))):
            return False
        if update.security != "no":
            return True
        return not self._scope.security_only and (update.due or bool(self._scope.packages))

    def _obstacle(self, update: Pending) -> str:
        """Return why a run does not even try an update in its scope, or ""."""
        if any(self._is_excluded(key, update.candidate) for key in _keys(update)):
            return "excluded"
        if update.state == "held":
            return "held"
        return "unclassified" if self._scope.security_only and update.security != "yes" else ""

    def _why_left(self, update: Pending, changes: Changes) -> str:
        """Return why an update that nothing stands in the way of is not among the changes."""
        return "excluded" if self._needs_excluded(update) else "kept_back"

    def _needs_excluded(self, update: Pending) -> bool:
        """Report whether the update's own transaction is forbidden by exclusions alone."""
        if not self._scope.exclude:
            return False
        try:
            own = self._try(self._steps(update, self._preview()))
        except RefusedError:
            raise
        except HostError:  # what a plan leaves out must not fail it, as a licence would
            return False
        changes = own.changes if own else {}
        rest = {key: c for key, c in changes.items() if not self._is_excluded(key, c.new)}
        return rest != changes and self._is_allowed(rest)

    def _preview(self) -> Changes:
        if self._previewed is None:
            self._previewed = self._manager.preview(self._full)
        return self._previewed

    def _steps(self, update: Pending, everything: Changes) -> Changes:
        """Return the changes that make one update, and stand or fall together."""
        if update.replaced_by:
            arrival = everything.get(update.replaced_by, Change("", update.candidate))
            return {update.replaced_by: arrival, update.key: Change(update.installed, "")}
        change = everything.get(update.key)
        return {update.key: change} if change and change.new else {}

    def _feasible(self, wanted: List[Changes]) -> List[Changes]:
        """Return the part of an infeasible list that works, by halving it."""
        if len(wanted) == 1:
            return []
        kept = []
        for half in (wanted[: len(wanted) // 2], wanted[len(wanted) // 2 :]):
            kept += self._feasible(half) if self._resolve(_merged(half)) is None else half
        return kept

    def _resolve(self, wanted: Changes) -> Optional[Transaction]:
        transaction = self._try(wanted)
        return transaction if transaction and self._is_allowed(transaction.changes) else None

    def _try(self, wanted: Changes) -> Optional[Transaction]:
        """Return all that these changes take, allowed or not, or None if there is no way."""
        if not wanted:
            return Transaction({}, {})
        question = frozenset(wanted.items())
        if question not in self._resolved:
            self._resolved[question] = self._solve(wanted)
        return self._resolved[question]

    def _solve(self, wanted: Changes) -> Optional[Transaction]:
        try:
            return self._manager.resolve(wanted, self._full)
        except UnresolvableError:
            return None

    def _is_allowed(self, changes: Changes) -> bool:
        may_remove = self._full or self._manager.upgrade_may_remove
        return not any(
            key in self._held
            or self._is_excluded(key, change.new)
            or _is_downgrade(self._manager, change)
            or not (may_remove or change.new)
            for key, change in changes.items()
        )

    def _names(self, key: str) -> Set[str]:
        key = plain_key(key)
        return {key, key.partition(":")[0], self._sources.get(key, key)}

    def _is_named(self, key: str) -> bool:
        return not self._scope.packages or not self._names(key).isdisjoint(self._scope.packages)

    def _is_excluded(self, key: str, version: str) -> bool:
        """Report whether a package may not get this version; "" stands for its removal."""
        return any(
            fnmatchcase(name, glob) and (not sign or only == version)
            for glob, sign, only in (entry.partition("=") for entry in self._scope.exclude)
            for name in self._names(key)
        )


def _keys(update: Pending) -> List[str]:
    return [update.key, *filter(None, [update.replaced_by])]


def _merged(parts: List[Changes]) -> Changes:
    return {key: change for part in parts for key, change in part.items()}


def _is_downgrade(manager: Manager, change: Change) -> bool:
    return bool(change.old and change.new) and manager.compare(change.new, change.old) < 0
