"""patch.apply: the dry run and the real run, which differ only in the last step."""

import contextlib
import os
import time
from typing import Any, Dict, List, Optional

from . import (
    admission,
    core_updates,
    disk,
    going_back,
    keeping,
    minion_unit,
    old_kernels,
    planning,
    remainder,
    repositories,
    restart,
    store,
    units,
)
from . import request as requests
from .errors import HostError
from .manager import Manager, NeedsRepairError
from .model import Changes, listing, packages
from .outcome import Outcome, attempt, omissions
from .planning import Proposal
from .refresh import refresh_lists, refresh_what_answers
from .request import Request
from .runs import Run
from .tested import TestedSelection

_LEFT_LABELS = {
    "held": "Withheld by this host's settings",
    "excluded": "Excluded",
    "unclassified": "Left out, not known to be security updates",
    "untested": "Left out, never tested",
    "newer_untested": "Left out, newer than what was tested",
    "gone": "Planned, but no longer to be had",
    "needs_gone": "Planned, but left out with what is no longer to be had",
}
_NOT_BACK_LABELS = {
    "gone": "The earlier version is no longer to be had",
    "needs_gone": "Cannot go back without what is no longer to be had",
    "running_kernel": "Stays for the running kernel",
    "held": "Held, or cannot go back without what is",
    "changed": "Changed since, or cannot go back without what has",
    "blocked": "Cannot go back",
}


def apply(manager: Manager, pillar: Any, minion_id: str, test: bool) -> Outcome:
    """Preview or install what the pillar asks for. A real run leaves a record."""
    request = requests.parse(pillar)
    manager.host.hurried = test or request.run_id is not None
    if test:
        return _attempt(manager, request, minion_id, None)
    if request.plan is not None:
        request.require_ticket("a real run with a plan")
    run_id = request.run_id or f"local-{int(time.time())}-{os.getpid()}"
    run = Run.claim(manager.host, run_id, "apply")
    return _attempt(manager, request, minion_id, run).recorded(run)


def _attempt(manager: Manager, request: Request, minion_id: str, run: Optional[Run]) -> Outcome:
    def patch() -> Outcome:
        try:
            with admission.admitted(manager.host, request, minion_id, run):
                return _patch(manager, request, run)
        except NeedsRepairError as error:
            return Outcome(False, str(error), failed="interrupted")

    return attempt(patch)._replace(failed_repositories=repositories.failures(manager))


def _patch(manager: Manager, request: Request, run: Optional[Run]) -> Outcome:
    manager.backwards = request.mode == "back"
    if request.mode != "kernels":
        _note_phase(run, "refreshing")
        if manager.backwards:
            refresh_what_answers(manager)
        else:
            refresh_lists(manager, request.without)
    with manager.locked():
        _note_phase(run, "resolving")
        propose = {"back": going_back.propose, "kernels": old_kernels.propose}
        proposal = propose.get(request.mode, _upgrade)(manager, request)
        changes = proposal.transaction.changes
        if request.mode != "kernels":
            disk.check_space(manager.host, manager.still_needed(proposal.transaction))

        if not changes:
            verb = {"back": "undo", "kernels": "remove"}.get(request.mode, "install")
            outcome = Outcome(True, f"There is nothing to {verb}.")
        elif run is None:
            outcome = Outcome(None, f"{packages(len(changes))} would change.", changes)
            if request.mode != "kernels":
                outcome = outcome._replace(would_restart=restart.would_restart(manager, changes))
        else:
            admission.check_time(request)  # the waits above may have outlasted the window
            outcome = _carry_out(manager, request, proposal, run)
    if run and outcome.result:
        _clean_up(manager, request)
    return _explained(outcome, proposal, _NOT_BACK_LABELS if manager.backwards else _LEFT_LABELS)


def _upgrade(manager: Manager, request: Request) -> Proposal:
    manager.check_consistent()
    pending = manager.pending()
    select = planning.Selection if request.scope.tested is None else TestedSelection
    selection = select(manager, pending, request.full, request.scope)
    omitted: Dict[str, str] = {}
    if request.plan is None:
        # Resolved again as a plan, so that a preview is one that an apply will accept.
        transaction = planning.follow_plan(manager, selection.transaction().changes)
        expected = selection.chosen()
    else:
        transaction, omitted = remainder.follow(manager, request, pending)
        expected = {update.key for update in pending if update.state == "kept_back"}
    # An update that a plan merely does not name is not kept back.
    left = {
        key: why
        for key, why in selection.left(transaction.changes).items()
        if why != "kept_back" or key in expected
    }
    return Proposal(transaction, sorted(expected - set(transaction.changes)), left, omitted)


def _explained(outcome: Outcome, proposal: Proposal, labels: Dict[str, str]) -> Outcome:
    left, omitted = proposal.left or {}, proposal.omitted or {}
    lines = [outcome.comment, *_note("Kept back", list(proposal.kept_back))]
    for why, label in labels.items():
        lines += _note(label, [key for key, found in {**left, **omitted}.items() if found == why])
    lines += [*_note("Not kept for going back", list(outcome.not_kept)), *proposal.remarks]
    outcome = outcome._replace(comment="\n".join(lines), omitted=omissions(omitted))
    return outcome._replace(kept_back=proposal.kept_back, left=left)


def _carry_out(manager: Manager, request: Request, proposal: Proposal, run: Run) -> Outcome:
    not_kept: List[str] = []
    if request.keep and request.mode in ("upgrade", "full"):
        run.note_phase("keeping")
        not_kept = keeping.keep(manager, proposal.transaction, run.run_id)
        admission.check_time(request)  # keeping can take many minutes
    erasing = request.mode == "kernels"
    with units.watched(manager.host, run) as stopped:
        run.note_phase("removing" if erasing else "downloading")
        outcome = _commit(manager, proposal.transaction.changes, run, erasing)
    return outcome._replace(not_kept=not_kept).with_stopped(stopped)


def _clean_up(manager: Manager, request: Request) -> None:
    """Delete the downloads that have served. Any that stay go once they are stale."""
    store.sweep(manager.host)
    if request.downloads:
        with contextlib.suppress(OSError):
            store.Store(manager.host, request.downloads).discard()


def _commit(manager: Manager, planned: Changes, run: Run, erasing: bool) -> Outcome:
    """Run the transaction, and judge it by the package database as well as its exit status."""
    manager.host.hurried = False  # from here on, giving up is no longer harmless
    before, unfinished, log = manager.installed(), manager.half_configured(), run.open_log()
    problems: List[str] = []
    output = ""
    try:
        with minion_unit.kept_running(manager.host, problems):
            done = (manager.erase if erasing else manager.commit)(planned, log)
        output = done.stdout
        if done.code != 0:
            problems.append(f"{manager.name} failed:\n{done.cause()}")
    except (HostError, OSError) as error:
        problems.append(str(error))

    run.note_phase("checking")
    changes = manager.changes_since(before)
    core_updates.take_note(manager.host, before, manager.installed())
    broken = [key for key in manager.half_configured() if key not in unfinished or key in planned]
    problems += _note("Left half-configured", broken)
    problems += filter(None, [planning.describe_difference(planned, changes)])
    kept, replaced = manager.kept_config_files(output), manager.replaced_config_files(output)
    lines = [
        f"{packages(len(changes))} changed.",
        *problems,
        *_note("Local configuration files were kept in place of new versions", kept),
        *_note("rpm set these local configuration files aside as .rpmsave", replaced),
    ]
    failed = "boot" if problems and disk.blames_boot(output) else ""
    outcome = Outcome(not problems, "\n".join(lines), changes, failed=failed)
    return outcome._replace(kept_configs=sorted(kept), replaced_configs=sorted(replaced))


def _note_phase(run: Optional[Run], phase: str) -> None:
    if run:
        run.note_phase(phase)


def _note(label: str, items: List[str]) -> List[str]:
    return [f"{label}: {listing(items)}."] if items else []
