"""patch.apply: the dry run and the real run, which differ only in the last step."""

import contextlib
import os
import time
from typing import Any, Dict, List, Optional

from . import admission, core_updates, disk, minion_unit, planning, remainder, store
from . import request as requests
from .errors import HostError
from .manager import Manager
from .model import Changes, listing, packages
from .outcome import Outcome, attempt, omissions
from .refresh import refresh_lists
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


def apply(manager: Manager, pillar: Any, minion_id: str, test: bool) -> Outcome:
    """Preview or install what the pillar asks for. A real run leaves a record."""
    request = requests.parse(pillar)
    manager.host.hurried = test or request.run_id is not None
    if test:
        return _patch(manager, request, minion_id, None)
    if request.plan is not None:
        request.require_ticket("a real run with a plan")
    run_id = request.run_id or f"local-{int(time.time())}-{os.getpid()}"
    run = Run.claim(manager.host, run_id, "apply")
    return attempt(lambda: _patch(manager, request, minion_id, run)).recorded(run)


def _patch(manager: Manager, request: Request, minion_id: str, run: Optional[Run]) -> Outcome:
    with admission.admitted(manager.host, request, minion_id, run):
        refresh_lists(manager)
        with manager.locked():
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
            changes = transaction.changes
            kept_back = sorted(expected - set(changes))
            # An update that a plan merely does not name is not kept back.
            left = {
                key: why
                for key, why in selection.left(changes).items()
                if why != "kept_back" or key in expected
            }
            disk.check_space(manager.host, manager.still_needed(transaction))

            if not changes:
                outcome = Outcome(True, "There is nothing to install.")
            elif run is None:
                outcome = Outcome(None, f"{packages(len(changes))} would change.", changes)
            else:
                admission.check_time(request)  # the waits above may have outlasted the window
                outcome = _commit(manager, changes, run)
        if run and outcome.result:
            _clean_up(manager, request)
    lines = [outcome.comment, *_note("Kept back", kept_back)]
    for why, label in _LEFT_LABELS.items():
        lines += _note(label, [key for key, found in {**left, **omitted}.items() if found == why])
    outcome = outcome._replace(comment="\n".join(lines), omitted=omissions(omitted))
    return outcome._replace(kept_back=kept_back, left=left)


def _clean_up(manager: Manager, request: Request) -> None:
    """Delete the downloads that have served. Any that stay go once they are stale."""
    store.sweep(manager.host)
    if request.downloads:
        with contextlib.suppress(OSError):
            store.Store(manager.host, request.downloads).discard()


def _commit(manager: Manager, planned: Changes, run: Run) -> Outcome:
    """Run the transaction, and judge it by the package database as well as its exit status."""
    manager.host.hurried = False  # from here on, giving up is no longer harmless
    before, unfinished, log = manager.installed(), manager.half_configured(), run.open_log()
    problems: List[str] = []
    output = ""
    try:
        with minion_unit.kept_running(manager.host, problems):
            done = manager.commit(planned, log)
        output = done.stdout
        if done.code != 0:
            problems.append(f"{manager.name} failed; its full output is in {log}.\n{done.cause()}")
    except (HostError, OSError) as error:
        problems.append(str(error))

    changes = manager.changes_since(before)
    core_updates.take_note(manager.host, before, manager.installed())
    broken = [key for key in manager.half_configured() if key not in unfinished]
    problems += _note("Left half-configured", broken)
    problems += filter(None, [planning.describe_difference(planned, changes)])
    kept, replaced = manager.kept_config_files(output), manager.replaced_config_files(output)
    lines = [
        f"{packages(len(changes))} changed.",
        *problems,
        *_note("Local configuration files were kept in place of new versions", kept),
        *_note("rpm set these local configuration files aside as .rpmsave", replaced),
    ]
    outcome = Outcome(not problems, "\n".join(lines), changes)
    return outcome._replace(kept_configs=sorted(kept), replaced_configs=sorted(replaced))


def _note(label: str, items: List[str]) -> List[str]:
    return [f"{label}: {listing(items)}."] if items else []
