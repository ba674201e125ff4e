"""Report what this host needs patched, without changing it."""

from typing import Any, Dict, List, Optional

__salt__: Dict[str, Any]


def __virtual__() -> str:
    """Keep the name when loaded from the lasting copy that patch.setup makes."""
    return "patchreport"


def status(
    known: Optional[List[str]] = None, run: Optional[str] = None, log: bool = False
) -> Dict[str, Any]:
    """Return pending updates, holds, reboot needs, recent runs and installed packages.

    known
        Hashes of inventories and reports that the caller already holds, whole or as their
        first 8 characters. The inventory is left out if its hash is among them. If the
        report's digest is, only that is returned.

    run
        Report only on the run with this id: its state, and how far it is.

    log
        With ``run``, also return the run's output, with secrets masked.

    CLI Example:

    .. code-block:: bash

        salt '*' patchreport.status
    """
    report: Dict[str, Any] = __salt__["saltern_host.call"]("status", known=known, run=run, log=log)
    return report
