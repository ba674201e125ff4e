"""patch.hook. Salt runs the hook's states itself, between begin and finish."""

from typing import Any, Dict, List, Optional

from . import admission, runs
from . import request as requests
from .host import Host
from .outcome import Outcome, attempt
from .request import Request

PREFIX = "patch.hooks."
_MAX_DETAIL = 4000


def begin(host: Host, pillar: Any, minion_id: str, test: bool, owner: int) -> Outcome:
    """Admit a hook. Its record stays open, and the host busy, while the process `owner` lives."""
    request = requests.parse_hook(pillar)
    if test:
        return _admit(host, request, minion_id, None)
    request.require_ticket("a hook")
    run = runs.Run.claim(host, str(request.run_id), "hook", owner)
    outcome = attempt(lambda: _admit(host, request, minion_id, run))
    return outcome if outcome.result else outcome.recorded(run)


def finish(host: Host, pillar: Any, test: bool, owner: int, returned: Any) -> Outcome:
    """Judge what state.sls returned for the hook, and record it."""
    request = requests.parse_hook(pillar)
    outcome = _judge(PREFIX + request.hook, returned, test)
    return outcome if test else outcome.recorded(runs.Run.reopen(host, str(request.run_id), owner))


def _admit(host: Host, request: Request, minion_id: str, run: Optional[runs.Run]) -> Outcome:
    with admission.admitted(host, request, minion_id, run):
        return Outcome(True, "The hook may run.")


def _judge(sls: str, returned: Any, test: bool) -> Outcome:
    if not isinstance(returned, dict) or not all(isinstance(s, dict) for s in returned.values()):
        return Outcome(False, f"The hook {sls} did not run: {_text(returned)[:_MAX_DETAIL]}")
    if not returned:
        return Outcome(False, f"The hook {sls} has no states for this host.")
    count = len(returned)
    # In a real run, None is a state that only said what it would do.
    failures = [
        _failure(key, state)
        for key, state in sorted(returned.items(), key=lambda item: item[1].get("__run_num__", 0))
        if state.get("result") is not True and not (test and state.get("result") is None)
    ]
    if failures:
        detail = "\n".join(failures)[:_MAX_DETAIL]
        return Outcome(False, f"The hook {sls} failed.\n{detail}", hook_states=count)
    states = "1 state" if count == 1 else f"{count} states"
    if test:
        return Outcome(None, f"The hook {sls} would run {states}.", hook_states=count)
    return Outcome(True, f"The hook {sls} ran {states}.", hook_states=count)


def _failure(key: str, state: Dict[str, Any]) -> str:
    lines: List[Any] = [f"{state.get('__id__') or key}: {_text(state.get('comment', ''))}"]
    changes = state.get("changes")
    if isinstance(changes, dict):  # a command's comment says only that it ran
        lines.append(str(changes.get("stderr") or changes.get("stdout") or "")[-1000:])
    return "\n".join(lines).strip()


def _text(value: Any) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)
