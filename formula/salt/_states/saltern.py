"""The states behind Saltern's patch.setup, patch.refresh, patch.apply and patch.reboot."""

from typing import Any, Dict

from salt.exceptions import CommandExecutionError

__salt__: Dict[str, Any]
__opts__: Dict[str, Any]
__pillar__: Dict[str, Any]


def ready(name: str) -> Dict[str, Any]:
    """Prove that Saltern's modules are on this minion and run."""
    if "patchreport.status" not in __salt__:
        return _failed(name, "patchreport.status did not load; see the minion's log.")
    return _run(name, "setup")


def refreshed(name: str) -> Dict[str, Any]:
    """Refresh the package lists, and fail unless every repository answered."""
    return _run(name, "refresh")


def patched(name: str) -> Dict[str, Any]:
    """Install updates as the "saltern" pillar key directs: all of them if it is absent."""
    return _run(name, "apply")


def rebooted(name: str) -> Dict[str, Any]:
    """Reboot in a minute, if the "saltern" pillar key names a new run for this boot."""
    return _run(name, "reboot")


def _run(name: str, action: str) -> Dict[str, Any]:
    if "saltern_host.call" not in __salt__:
        return _failed(name, "'saltern_host.call' is not available. Apply patch.setup first.")
    try:
        outcome = __salt__["saltern_host.call"](
            action, pillar=__pillar__.get("saltern", {}), test=bool(__opts__.get("test"))
        )
    except CommandExecutionError as error:
        return _failed(name, str(error))
    return dict(outcome, name=name)


def _failed(name: str, comment: str) -> Dict[str, Any]:
    return {"name": name, "result": False, "changes": {}, "comment": comment}
