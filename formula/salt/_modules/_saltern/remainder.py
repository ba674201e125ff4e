"""What can still be installed of a plan, from the repositories and from what was downloaded."""

from typing import Dict, List, Set, Tuple

from . import planning
from .errors import HostError, RefusedError, UnresolvablePlanError
from .manager import Manager, Transaction
from .model import Change, Changes, Pending
from .request import Request, Scope
from .store import Store
from .tested import TestedSelection


def follow(
    manager: Manager, request: Request, pending: List[Pending]
) -> Tuple[Transaction, Dict[str, str]]:
    """Return the transaction for a request's plan, and why it leaves any of the plan out."""
    plan = request.plan or {}
    if request.downloads:
        store = Store(manager.host, request.downloads)
        manager.draw_on(store, store.intact(plan))
    try:
        return planning.follow_plan(manager, plan), {}
    except UnresolvablePlanError as outdated:
        if not request.partial:
            raise
        remaining = outdated.remaining
        incoming = {key: change.new for key, change in remaining.items() if change.new}
        unlisted = set(incoming) - manager.offered(incoming)
        lost = unlisted - set(manager.downloaded)
        rest = _rest(manager, remaining, lost, pending) if unlisted else {}
        # A downloaded version is as good as gone if the manager will not take it without its list.
        gone = lost or unlisted - set(rest)
        if not rest or not gone:
            raise
    left = {key: "gone" if key in gone else "needs_gone" for key in remaining if key not in rest}
    return planning.follow_plan(manager, rest), left


def _rest(manager: Manager, plan: Changes, gone: Set[str], pending: List[Pending]) -> Changes:
    usable = {key: change for key, change in plan.items() if key not in gone}
    # Additions and removals come only with an update that needs them.
    updates = [u for u in pending if u.replaced_by in usable and u.key in usable]
    updates += [
        Pending(key, key, "", old, new, key, "", "unknown", "installable")
        for key, (old, new) in usable.items()
        if old and new
    ]
    try:
        return _WithinPlan(manager, updates, usable).transaction().changes
    except RefusedError:
        raise
    except HostError:
        return {}


class _WithinPlan(TestedSelection):
    """As many updates as resolve with no change but a plan's own."""

    def __init__(self, manager: Manager, updates: List[Pending], plan: Changes) -> None:
        versions = {key: {change.new} for key, change in plan.items()}
        super().__init__(manager, updates, True, Scope(tested=versions))
        self._plan = plan

    def _untested(self, changes: Changes) -> Dict[str, Change]:
        return {key: change for key, change in changes.items() if self._plan.get(key) != change}
