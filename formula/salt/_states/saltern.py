"""The states behind Saltern's SLS files in patch/."""

from typing import Any, Dict

from salt.exceptions import CommandExecutionError

__env__: str
__salt__: Dict[str, Any]
__opts__: Dict[str, Any]
__pillar__: Dict[str, Any]


def __virtual__() -> str:
    """Keep the name when loaded from the lasting copy that patch.setup makes."""
    return "saltern"


def ready(name: str) -> Dict[str, Any]:
    """Prove that Saltern's modules are on this minion and run."""
    if "patchreport.status" not in __salt__:
        return _failed(name, "patchreport.status did not load; see the minion's log.")
    return _visible(_run(name, "setup"))


def refreshed(name: str) -> Dict[str, Any]:
    """Refresh the package lists, and fail unless every repository answered."""
    return _visible(_run(name, "refresh"))


def patched(name: str) -> Dict[str, Any]:
    """Install updates as the "saltern" pillar key directs: all of them if it is absent."""
    return _visible(_run(name, "apply"))


def downloaded(name: str) -> Dict[str, Any]:
    """Download the packages of the plan in the "saltern" pillar key, or delete them."""
    return _visible(_run(name, "download"))


def remedied(name: str) -> Dict[str, Any]:
    """Restart services, repair, hold or release packages, as the "saltern" pillar key directs."""
    return _visible(_run(name, "remedy"))


def rebooted(name: str) -> Dict[str, Any]:
    """Reboot in a minute, if the "saltern" pillar key names a new run for this boot."""
    return _visible(_run(name, "reboot"))


def hooked(name: str) -> Dict[str, Any]:
    """Run the SLS patch.hooks.NAME, if the "saltern" pillar key names a new run for this boot.

    The hook is a state run of its own, so that not even its templates run before it is admitted.
    """
    admitted = _run(name, "begin_hook")
    if not admitted["result"]:
        return admitted
    try:
        returned = _run_hook(__pillar__["saltern"])
    except Exception as error:  # whatever happened, the record must be closed
        returned = f"{type(error).__name__}: {error}"
    reply = _run(name, "finish_hook", returned)
    for key, state in returned.items() if isinstance(returned, dict) else ():
        if isinstance(state, dict) and state.get("changes"):
            reply["changes"][key] = state["changes"]
    return _visible(reply)


def _run_hook(settings: Dict[str, Any]) -> Any:
    sls = "patch.hooks." + settings["hook"]
    options = {
        "saltenv": __env__,  # noqa: F821
        "test": bool(__opts__.get("test")),
        # A patch state that the hook includes refuses this pillar, but would run without one.
        "pillar": {"saltern": settings},
        # The run that it would wait for is this one.
        "concurrent": True,
        "queue": False,
    }
    if not _terse():
        return __salt__["state.sls"](sls, **options)
    # state.sls would leave out what passed, so that a healthy hook looked like an empty one.
    high = __salt__["state.show_sls"](sls, **options)
    return __salt__["state.high"](high, **options) if high and isinstance(high, dict) else high


def _terse() -> bool:
    return bool(__salt__["config.option"]("state_data", "") == "terse")


def _visible(reply: Dict[str, Any]) -> Dict[str, Any]:
    """Keep a reply in the return: "state_data: terse" drops one that passed with no changes."""
    if reply["result"] and not reply["changes"] and _terse():
        reply["changes"] = {"saltern": "unchanged"}
    return reply


def _run(name: str, action: str, returned: Any = None) -> Dict[str, Any]:
    if "saltern_host.call" not in __salt__:
        return _failed(name, "'saltern_host.call' is not available. Apply patch.setup first.")
    try:
        outcome = __salt__["saltern_host.call"](
            action,
            pillar=__pillar__.get("saltern", {}),
            test=bool(__opts__.get("test")),
            returned=returned,
        )
    except CommandExecutionError as error:
        return _failed(name, str(error))
    return dict(outcome, name=name)


def _failed(name: str, comment: str) -> Dict[str, Any]:
    return {"name": name, "result": False, "changes": {}, "comment": comment}
