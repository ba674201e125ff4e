"""Hold and release packages, with the mechanism that each manager has for it."""

import contextlib
from typing import Dict, Iterator, List, Set, Tuple

from .errors import HostError
from .model import Installed
from .remedy import Remedy, Step
from .runs import Run


class Hold(Remedy):
    """Keep packages at their installed versions."""

    disturbs_services = False
    action = "hold"

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        with self.manager.locked():
            yield

    def plan(self) -> Tuple[List[Step], Dict[str, str]]:
        installed, versions = self.manager.installed(), self.manager.versions()
        keys: Set[str] = set()
        spared = {}
        for name in self.request.names:
            found = self._named(name, installed)
            keys |= found
            if not found:
                spared[name] = "not_installed"
        spared.update(self.spared(keys))
        steps = [Step(self.action, key, versions[key]) for key in sorted(keys - set(spared))]
        if self.request.steps is None:
            return steps, spared
        # A package that is now at another version makes the plan outdated.
        reviewed = {step.name for step in self.request.steps}
        return [step for step in steps if step.name in reviewed], spared

    def spared(self, keys: Set[str]) -> Dict[str, str]:
        """Return why some of the installed packages need no step."""
        already = keys & self.manager.holds()
        if keys - already:
            self.manager.check_can_hold()
        return dict.fromkeys(already, "already")

    def carry_out(self, steps: List[Step], run: Run) -> Tuple[List[Step], List[str]]:
        holding, problems = self.action == "hold", []
        try:
            run.log(self.manager.set_holds([step.name for step in steps], holding))
        except HostError as error:
            run.log(str(error))
            problems.append(str(error))
        holds = self.manager.holds()
        return [step for step in steps if (step.name in holds) == holding], problems

    def _named(self, name: str, installed: List[Installed]) -> Set[str]:
        found = [p for p in installed if name in (p.key, p.name, f"{p.name}:{p.arch}")]
        if self.manager.holds_go_by_name:
            found = [p for p in installed if any(p.name == other.name for other in found)]
        return {package.key for package in found}


class Release(Hold):
    """Let held packages be updated again."""

    action = "release"

    def spared(self, keys: Set[str]) -> Dict[str, str]:
        holds, by_rule = self.manager.holds(), self.manager.frozen_by_rule()
        return {
            key: "other_rule" if key in by_rule else "already"
            for key in keys
            if key in by_rule or key not in holds
        }

    def plan(self) -> Tuple[List[Step], Dict[str, str]]:
        steps, spared = super().plan()
        # To release a package does the same at any version.
        reviewed = {
            step.name: step for step in self.request.steps or () if step.action == "release"
        }
        return [reviewed.get(step.name, step) for step in steps], spared
