"""Restart the services that run old code, and those that an earlier run left stopped."""

import fnmatch
import time
from typing import Dict, Iterable, List, Set, Tuple

from . import minion_unit, restart_needs, runs, systemd, units
from .errors import HostError
from .host import Host
from .manager import Manager
from .model import Changes, listing, plain_key
from .remedy import Remedy, Step
from .runs import Run


class Restart(Remedy):
    """One service at a time, and the minion last. The first failure ends it."""

    def plan(self) -> Tuple[List[Step], Dict[str, str]]:
        stale = restart_needs.stale_services(self.host)
        if stale is None:
            raise HostError("Services can be restarted only under systemd, and by root.")
        down = left_stopped(self.host)

        def turn(name: str) -> Tuple[bool, bool, bool, str]:
            # What failed once may fail again, and must not keep the others from their restart.
            return name in minion_unit.UNITS, name in down, name != systemd.MANAGER, name

        chosen: Set[str] = set()
        spared = {}
        reviewed = self.request.steps
        for name in {*stale, *down}:
            if name not in down and stale[name].needs_reboot:
                spared[name] = "needs_reboot"
                continue
            together = _restarting_with(self.host, [name])
            if any(self._is_listed(unit.related("Id", "Names")) for unit in together.values()):
                spared[name] = "never_restart"
            elif reviewed is None or all(
                Step("restart", each) in reviewed for each in {name, *_services(together)}
            ):
                chosen |= {name, *_services(together)}
            elif Step("restart", name) in reviewed:  # it would now take another along
                spared[name] = "stale"
        steps = [Step("restart", name) for name in sorted(chosen, key=turn)]
        self.starting = [step.name for step in steps if step.name in down]
        return steps, spared

    def carry_out(self, steps: List[Step], run: Run) -> Tuple[List[Step], List[str]]:
        before = units.watch(self.host, self.starting)
        done: List[Step] = []
        try:
            for step in steps:
                if step.name in minion_unit.UNITS:
                    # What broke one service could break the minion, which is the way back.
                    run.note_phase("checking")
                    if units.await_verdict(self.host, before):
                        return done, ["The minion was left running, as a service has stopped."]
                self._restart(step.name, run)
                done.append(step)
        except HostError as error:
            return done, [str(error)]
        return done, []

    def _restart(self, name: str, run: Run) -> None:
        if name in self.starting:
            self.host.run(["systemctl", "reset-failed", "--", name])  # it may be over its limit
        elif not self._old_code(name):
            run.log(f"{name} restarts with a unit that it depends on.")
            return
        run.note_phase("restarting", name)
        run.log(f"Restarting {name}")
        verb = ["daemon-reexec"] if name == systemd.MANAGER else ["restart", "--", name]
        answer = self.host.run(["systemctl", *verb])
        if answer.code != 0:
            raise HostError(f"{name} did not restart: {answer.cause()}")
        left = self._old_code(name)
        if left:
            raise HostError(f"{name} was restarted, but still runs the old {listing(left)}.")

    def _old_code(self, name: str) -> Set[str]:
        """Return the deleted files that a restart of the unit should have put out of use."""
        stale = (restart_needs.stale_services(self.host) or {}).get(name)
        return stale.files if stale and not stale.needs_reboot else set()

    def _is_listed(self, names: Iterable[str]) -> bool:
        return any(
            fnmatch.fnmatchcase(name, pattern + suffix)
            for name in names
            for pattern in self.request.never
            for suffix in ("", ".service")
        )


def _restarting_with(host: Host, names: Iterable[str]) -> Dict[str, systemd.Unit]:
    """Return some units, and the active ones that systemd would restart along with them."""
    found: Dict[str, systemd.Unit] = {}
    own = set(names)
    seen, wave = set(own), own
    while wave:
        shown = systemd.show(host, sorted(wave))
        up = {name: unit for name, unit in shown.items() if unit.active or name in own}
        found.update(up)
        wave = {n for u in up.values() for n in u.related("RequiredBy", "BoundBy", "ConsistsOf")}
        wave -= seen
        seen |= wave
    return found


def _services(names: Iterable[str]) -> Set[str]:
    return {name for name in names if name.endswith(".service")}


def would_restart(manager: Manager, changes: Changes) -> List[str]:
    """Return the services that run old code now, or would after some changes.

    Going back does not start what the update stopped, so then those are among them.
    """
    replaced = {plain_key(key).partition(":")[0] for key in changes if changes[key].old}
    stale = restart_needs.stale_services(manager.host) or {}
    down = left_stopped(manager.host) if manager.backwards else []
    names = {*stale, *down, *restart_needs.services_using(manager, replaced)}
    return sorted(names | _services(_restarting_with(manager.host, names)))


def left_stopped(host: Host) -> List[str]:
    """Return the services that a recent run stopped, and that have not been up since."""
    stopped_at = {
        name: record["finished_epoch"]
        for record in reversed(runs.recent(host))
        for name in record.get("stopped_units", ())
    }
    return [
        name
        for name, unit in systemd.show(host, sorted(stopped_at)).items()
        if unit["LoadState"] == "loaded"
        and unit["ActiveState"] in ("failed", "inactive")
        and time.time() - unit.seconds_since("InactiveEnter") <= stopped_at[name] + 1
    ]
