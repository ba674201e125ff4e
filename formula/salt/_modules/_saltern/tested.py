"""Choose updates among the versions that were tested elsewhere, even where newer ones exist."""

import functools
import re
from typing import Dict, Iterable, List, Optional, Set

from .errors import UnresolvableError
from .manager import Manager, Transaction
from .model import Change, Changes, Pending, plain_key
from .planning import Selection
from .request import Scope


class TestedSelection(Selection):
    """Every tested update that the host lacks. The rest of the scope says what counts as left."""

    def __init__(self, manager: Manager, pending: List[Pending], full: bool, scope: Scope) -> None:
        super().__init__(manager, pending, full, scope)
        self._tested = scope.tested or {}
        self._versions = manager.versions()
        self._offered = {u.key: u.candidate for u in pending if u.due and not u.replaced_by}

    def chosen(self) -> Set[str]:
        return {u.key for u in self._chosen() if self._is_kept_back(u)}

    def transaction(self) -> Transaction:
        self._check_advisories()
        steps = [self._steps(update, {}) for update in sorted(self._pending) if update.due]
        return self._most_of([step for step in steps if step and self._is_allowed(step)])

    def _why_left(self, update: Pending, changes: Changes) -> str:
        made = changes.get(update.key)
        if made or (not self._steps(update, {}) and self._is_tested(update.key, update.installed)):
            return "newer_untested"
        if self._needs_excluded(update):
            return "excluded"
        return "kept_back" if self._is_kept_back(update) else "untested"

    def _is_kept_back(self, update: Pending) -> bool:
        return update.state == "kept_back" and self._is_tested(update.key, update.candidate)

    def _preview(self) -> Changes:
        return {}  # an ordinary upgrade would take the newest versions

    def _steps(self, update: Pending, everything: Changes) -> Changes:
        own = self._pins([update.key])
        arrival = {} if own or not update.replaced_by else self._pins([update.replaced_by])
        return {**arrival, update.key: Change(update.installed, "")} if arrival else own

    def _pins(self, keys: Iterable[str]) -> Changes:
        """Return the step to the newest tested version, for those keys that have one to take."""
        compare, pins = self._manager.compare, {}
        for key in keys:
            old, limit = self._versions.get(key, ""), self._offered.get(key)
            versions = [
                version
                for version in self._tested.get(key, ())
                if version
                and (not old or compare(version, old) > 0)
                and (not limit or compare(version, limit) <= 0)
            ]
            if versions:
                pins[key] = Change(old, max(versions, key=functools.cmp_to_key(compare)))
        return pins

    def _solve(self, wanted: Changes) -> Optional[Transaction]:
        """Name the tested version of each dependency for which the solver reaches for another."""
        while True:
            found: Optional[Transaction] = None
            try:
                found = self._manager.resolve(wanted, self._full)
                astray = set(self._untested(found.changes))
            except UnresolvableError as error:
                # apt tries no version but the newest, and names the package that then does not fit.
                astray = {word.rstrip(":") for word in re.findall(r"[\w.+:-]+", str(error))}
            pins = self._pins(astray - set(wanted))
            if not pins:
                return found
            wanted = {**wanted, **pins}

    def _is_allowed(self, changes: Changes) -> bool:
        return super()._is_allowed(changes) and not self._untested(changes)

    def _untested(self, changes: Changes) -> Dict[str, Change]:
        # Which old kernel makes way for a new one differs from host to host.
        return {
            key: change
            for key, change in changes.items()
            if (change.new or "@" not in key) and not self._is_tested(key, change.new)
        }

    def _is_tested(self, key: str, version: str) -> bool:
        return version in self._tested.get(plain_key(key), ())
