"""Finish what an interrupted dpkg or rpm transaction left undone."""

import contextlib
from typing import Dict, Iterator, List, Tuple, Union

from . import core_updates, minion_unit, repositories
from .apt import Apt
from .apt_repair import AptRepair
from .errors import HostError
from .manager import Manager
from .model import plain_key
from .refresh import refresh_lists
from .remedy import Remedy, Step
from .request import Request
from .rpm_manager import RpmManager
from .rpm_repair import RpmRepair
from .runs import Run


class Repair(Remedy):
    """The steps are each family's own."""

    def __init__(self, manager: Manager, request: Request) -> None:
        super().__init__(manager, request)
        self._family: Union[AptRepair, RpmRepair]
        if isinstance(manager, Apt):
            self._family = AptRepair(manager)
        else:
            assert isinstance(manager, RpmManager)
            self._family = RpmRepair(manager)

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        # A dead repository must not stand in the way of a repair that takes nothing from any.
        if self._family.needs_lists():
            refresh_lists(self.manager, self.request.without)
            self.failed_repositories = repositories.failures(self.manager)
        with self.manager.locked():
            yield

    def plan(self) -> Tuple[List[Step], Dict[str, str]]:
        # A newer version that has appeared since the review makes no difference.
        reviewed = {s.name: s.version for s in self.request.steps or () if s.action == "install"}
        return self._family.plan(reviewed), {}

    def carry_out(self, steps: List[Step], run: Run) -> Tuple[List[Step], List[str]]:
        manager, log = self.manager, run.open_log()
        before = manager.installed()
        problems: List[str] = []
        run.note_phase("configuring")
        try:
            with minion_unit.kept_running(self.host, problems):
                failed = [done for done in self._family.commands(log) if done.code != 0]
            problems += [done.cause() for done in failed[:1]]
        except (HostError, OSError) as error:
            problems.append(str(error))
        run.note_phase("checking")
        core_updates.take_note(self.host, before, manager.installed())
        reviewed = {step.name for step in steps}
        others = sorted({plain_key(key) for key in manager.changes_since(before)} - reviewed)
        problems += [f"{key} changed, which was not in the plan." for key in others]
        return self._family.taken(steps), problems
