"""The program that saltern_host.call starts: one JSON message in, one JSON reply out.

Every import is made at the start, because the transaction may replace this very Python.
"""

import contextlib
import json
import os
import sys
from typing import Any, Dict

from . import CONTRACT, hook, minion_unit, status
from .apply import apply
from .detect import find_manager
from .download import download
from .errors import HostError, UnsupportedError
from .holds import Hold, Release
from .host import Host
from .outcome import Outcome, attempt
from .reboot import reboot
from .refresh import refresh
from .remedy import Remedies, remedy
from .repair import Repair
from .restart import Restart

_REMEDIES: Remedies = {"restart": Restart, "repair": Repair, "hold": Hold, "release": Release}


def main(root: str = "/") -> None:
    """Answer the message on standard input."""
    message = json.load(sys.stdin)
    host = Host(os.environ, root)
    with contextlib.ExitStack() as stack:
        if message["detach"]:
            _detach()
            stack.enter_context(minion_unit.free_to_stop(host, message["owner"]))
        _reply(host, message)


def _reply(host: Host, message: Dict[str, Any]) -> None:
    try:
        reply: Dict[str, Any] = {"value": answer(host, message)}
    except (HostError, OSError) as error:
        reply = {"error": str(error)}
    # If the minion has gone, the run's record is the answer.
    with contextlib.suppress(BrokenPipeError), open(
        sys.stdout.fileno(), "wb", closefd=False
    ) as out:
        out.write(json.dumps(reply).encode())


def answer(host: Host, message: Dict[str, Any]) -> Dict[str, Any]:
    """Return a status report, or the reply of a state."""
    if message["action"] != "status":
        return attempt(lambda: _run_state(host, message)).as_state(host)
    if message.get("run") is not None or message.get("log"):
        return status.report_run(host, message["run"], message["log"])
    try:
        manager = find_manager(host, message["os_family"], message["provider"])
    except UnsupportedError as error:
        return {"contract": CONTRACT, "unsupported": str(error)}
    return status.report(manager, message["known"])


def _run_state(host: Host, message: Dict[str, Any]) -> Outcome:
    action, test = message["action"], message["test"]
    if action == "setup":
        return Outcome(True, f"Saltern's modules are loaded (contract {CONTRACT}).")
    if action == "begin_hook":
        return hook.begin(host, message["pillar"], message["minion_id"], test, message["owner"])
    if action == "finish_hook":
        return hook.finish(host, message["pillar"], test, message["owner"], message["returned"])
    manager = find_manager(host, message["os_family"], message["provider"])
    if action == "refresh":
        return refresh(manager, test)
    if action == "apply":
        return apply(manager, message["pillar"], message["minion_id"], test)
    if action == "download":
        return download(manager, message["pillar"], message["minion_id"], test)
    if action == "remedy":
        return remedy(_REMEDIES, manager, message["pillar"], message["minion_id"], test)
    if action == "reboot":
        return reboot(manager, message["pillar"], message["minion_id"], test)
    raise HostError(f"There is no action {action!r}.")


def _detach() -> None:
    """Stop being the minion's descendant, so that killing a job or the minion spares us."""
    if os.fork():
        os._exit(0)
    os.setsid()
    os.umask(0o022)
