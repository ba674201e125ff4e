"""patch.remedy: what restarting, repairing, holding and releasing have in common."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any, Callable, Dict, Iterator, List, Mapping, Optional, Tuple

from . import admission, units
from . import request as requests
from .manager import Manager
from .model import listing
from .outcome import Outcome, attempt
from .request import Request, Step
from .runs import Run

__all__ = ["Remedy", "Step", "remedy"]


class Remedy(ABC):
    """One way to mend a host, as steps that can be reviewed before they are taken."""

    # Whether its steps can stop a service, which then fails the run.
    disturbs_services = True

    def __init__(self, manager: Manager, request: Request) -> None:
        self.manager = manager
        self.host = manager.host
        self.request = request
        # For `prepared` to fill, if it refreshes: [{id, problem}].
        self.failed_repositories: List[Dict[str, str]] = []
        # For `plan` to fill: the services that are down, and that its steps are to bring up.
        self.starting: List[str] = []

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        """Enclose `plan` and `carry_out`, with whatever refresh and lock they need."""
        yield

    @abstractmethod
    def plan(self) -> Tuple[List[Step], Dict[str, str]]:
        """Return the steps to take, of `request.steps` if it has any, and why others are spared."""

    @abstractmethod
    def carry_out(self, steps: List[Step], run: Run) -> Tuple[List[Step], List[str]]:
        """Take the steps, read the host back, and return those that worked and the problems."""


Remedies = Mapping[str, Callable[[Manager, Request], Remedy]]


def remedy(
    remedies: Remedies, manager: Manager, pillar: Any, minion_id: str, test: bool
) -> Outcome:
    """Preview or carry out the remedy that the pillar names. A real run leaves a record."""
    request = requests.parse_remedy(pillar)
    if request.remedy not in remedies:
        raise requests.malformed(f"remedy must be one of {listing(remedies)}")
    manager.host.hurried = True
    chosen = remedies[request.remedy](manager, request)
    if test:
        return _mend(chosen, minion_id, None)
    request.require_ticket("a real remedy", "steps")
    run = Run.claim(manager.host, str(request.run_id), "remedy")
    return attempt(lambda: _mend(chosen, minion_id, run)).recorded(run)


def _mend(chosen: Remedy, minion_id: str, run: Optional[Run]) -> Outcome:
    request = chosen.request
    with admission.admitted(chosen.host, request, minion_id, run), chosen.prepared():
        steps, spared = chosen.plan()
        if request.steps is not None:
            request.require_reviewed(steps)
        if not steps:
            outcome = Outcome(True, "There is nothing to do.")
        elif run is None:
            outcome = Outcome(None, f"Would {_phrase(steps)}.", steps=_as_json(steps))
        else:
            admission.check_time(request)  # the waits above may have outlasted the window
            outcome = _carry_out(chosen, steps, run)
    left = [f"{name} ({why.replace('_', ' ')})" for name, why in spared.items()]
    return outcome._replace(
        comment=outcome.comment + (f"\nLeft alone: {listing(left)}." if left else ""),
        spared=[{"name": name, "why": why} for name, why in sorted(spared.items())],
        failed_repositories=chosen.failed_repositories,
    )


def _carry_out(chosen: Remedy, steps: List[Step], run: Run) -> Outcome:
    chosen.host.hurried = False  # from here on, giving up is no longer harmless
    stopped: List[str] = []
    with contextlib.ExitStack() as stack:
        if chosen.disturbs_services:
            stopped = stack.enter_context(units.watched(chosen.host, run, chosen.starting))
        done, problems = chosen.carry_out(steps, run)
    missed = [step for step in steps if step not in done]
    if missed:
        problems = [f"Could not {_phrase(missed)}.", *problems]
    lines = [*problems, *([f"Done: {_phrase(done)}."] if done else [])]
    return Outcome(not problems, "\n".join(lines), steps=_as_json(done)).with_stopped(stopped)


def _phrase(steps: List[Step]) -> str:
    names: Dict[str, List[str]] = {}
    for step in steps:
        names.setdefault(step.action, []).append(step.name)
    verbs = {"triggers": "run the triggers of"}
    return "; ".join(f"{verbs.get(verb, verb)} {listing(own)}" for verb, own in names.items())


def _as_json(steps: List[Step]) -> List[Dict[str, str]]:
    return [dict(step._asdict()) for step in steps]
