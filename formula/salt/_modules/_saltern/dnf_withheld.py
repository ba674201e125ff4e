"""Name the setting through which dnf or yum passes over a newer build."""

from fnmatch import fnmatchcase
from typing import Dict, List, NamedTuple, Optional

from .dnf_config import Config, excludes
from .rpm_model import Rpm
from .rpm_pending import Offer


class Filters(NamedTuple):
    """Everything in a host's configuration that can hide a build, other than modules."""

    config: Config
    lock_file: str
    locked: List[str]  # globs
    priorities: Dict[str, int]

    def explain(self, key: str, build: Rpm, rivals: List[Rpm]) -> Optional[Offer]:
        """Return a hidden build with its cause; `rivals` are all builds of its name."""
        config, repository = self.config, build.repository
        others = [
            rival
            for rival in rivals
            if rival.repository != repository
            and not excludes(config.repository(rival.repository), rival)
        ]
        if excludes(config.repository(repository), build):
            return Offer(key, build, False, "exclude", repository, outranked=bool(others))
        first = min(others, key=self._priority, default=build)
        if self._priority(first) < self._priority(build):
            return Offer(key, build, False, "priority", first.repository, outranked=True)
        if config.excluding_file(build):
            return Offer(key, build, False, "exclude", config.excluding_file(build))
        if self.is_locked(build.name) or self.is_locked(key.partition(":")[0]):
            return Offer(key, build, False, "version_lock", self.lock_file)
        return None

    def is_locked(self, name: str) -> bool:
        """Report whether a version lock names a package."""
        return any(fnmatchcase(name, pattern) for pattern in self.locked)

    def _priority(self, build: Rpm) -> int:
        return self.priorities.get(build.repository, 99)
