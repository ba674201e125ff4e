"""Run the program in _saltern/ on behalf of Saltern's module and states.

The work happens in a process of its own so that it can outlive the minion, and so that a
long-running minion never mixes freshly synced code with code it imported earlier.
"""

import json
import os
import shutil
import subprocess
import sys
from typing import Any, Dict, List

from salt.exceptions import CommandExecutionError

__grains__: Dict[str, Any]
__opts__: Dict[str, Any]

# Appended, not prepended: a site's own modules share that folder and may shadow Python's.
_BOOTSTRAP = "import sys; sys.path.append(sys.argv[1]); from _saltern.cli import main; main()"


def __virtual__() -> str:
    """Keep the name when loaded from the lasting copy that patch.setup makes."""
    return "saltern_host"


def call(
    action: str,
    known: Any = None,
    pillar: Any = None,
    test: bool = True,
    returned: Any = None,
    run: Any = None,
    log: Any = False,
) -> Dict[str, Any]:
    """Run one action and return its reply. Use patchreport.status and the patch states instead.

    CLI Example:

    .. code-block:: bash

        salt '*' saltern_host.call setup
    """
    detach = action in ("apply", "remedy") and not test
    message = {
        "action": action,
        "known": known,
        "run": run,
        "log": log,
        "pillar": pillar,
        "test": test,
        "detach": detach,
        "returned": returned,
        "owner": os.getpid(),
        "minion_id": __opts__["id"],
        "os_family": __grains__.get("os_family"),
        "provider": (__opts__.get("providers") or {}).get("pkg"),
    }
    argv = [sys.executable, "-B", "-c", _BOOTSTRAP, os.path.dirname(os.path.abspath(__file__))]
    try:
        done = subprocess.run(
            _own_cgroup() + argv if detach else argv,
            input=json.dumps(message, default=repr, skipkeys=True).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd="/",
            check=False,
        )
    except OSError as error:
        raise CommandExecutionError(f"Could not start Saltern's host program: {error}") from error
    try:
        reply = json.loads(done.stdout.decode())
    except ValueError:
        detail = done.stderr.decode(errors="replace").strip()[-2000:] or "it was probably killed"
        reply = {"error": f"Saltern's host program ended without an answer: {detail}"}
    if "error" in reply:
        raise CommandExecutionError(reply["error"])
    value: Dict[str, Any] = reply["value"]
    return value


def _own_cgroup() -> List[str]:
    """Return a command prefix that leaves the minion's unit, which systemd kills as a whole."""
    wanted = __opts__.get("systemd.scope", True) and os.path.isdir("/run/systemd/system")
    systemd_run = shutil.which("systemd-run") if wanted else None
    if not systemd_run:
        return []
    return [systemd_run, "--scope", "--quiet", "--description=Saltern package transaction"]
