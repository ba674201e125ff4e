"""Checks on the "saltern" pillar key. Nothing from pillar is used until it has passed them."""

import re
from typing import Any, Dict, List, NamedTuple, Optional, Pattern, Sequence, Set

from .errors import RefusedError
from .model import Change, Changes

MAX_ENTRIES = 10000

# None of these can start like an option or a path, or hold a wildcard for a package manager.
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,254}(?::[A-Za-z0-9_-]{1,32})?"
_VERSION_TEXT = r"[A-Za-z0-9][A-Za-z0-9_.+~^:-]{0,254}"
_KEY = re.compile(f"{_NAME}(?:@{_VERSION_TEXT})?")
_VERSION = re.compile(f"(?:{_VERSION_TEXT})?")
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}")
# No glob, comma or path: Salt would read each as other SLS files.
_HOOK = re.compile(r"(?=.{1,100}\Z)\w[\w-]*(?:\.\w[\w-]*)*", re.ASCII)
# Scopes are matched here in Python and never reach a command.
_SELECTOR = re.compile(r"\S{1,255}")


class Scope(NamedTuple):
    """What a run without a plan is narrowed to."""

    security_only: bool = False
    packages: Sequence[str] = ()
    exclude: Sequence[str] = ()
    # Packages whose updates count as security ones, whatever this host's lists say.
    also_security: Sequence[str] = ()
    # Unless None, the only versions that each key may get. An empty version allows its removal.
    tested: Optional[Dict[str, Set[str]]] = None


class Request(NamedTuple):
    """A checked request. An empty plan means "change nothing"; None means "no plan"."""

    full: bool
    scope: Scope
    plan: Optional[Changes]
    run_id: Optional[str]
    start_by: Optional[float]
    boot_ids: Optional[Dict[str, str]]
    hook: str = ""
    # The name of the store that has the plan's packages, and when it may go if nobody deletes it.
    downloads: str = ""
    keep_until: float = 0
    # Whether the rest of the plan may be installed when some of its versions are gone.
    partial: bool = False

    def require_ticket(self, what: str) -> None:
        """Refuse unless the request says which run it is, for when, and for which boot."""
        missing = [n for n in ("run_id", "start_by", "boot_ids") if getattr(self, n) is None]
        if missing:
            raise _bad(f"{what} needs {', '.join(missing)}")


def parse(pillar: Any) -> Request:
    """Return the request in a pillar value, or refuse it as bad_request."""
    fields = _mapping(
        pillar, "saltern", "mode scope plan run_id start_by boot_ids downloads partial"
    )
    mode = fields.get("mode", "upgrade")
    if mode not in ("upgrade", "full"):
        raise _bad('mode must be "upgrade" or "full"')
    partial = fields.get("partial", False)
    if not isinstance(partial, bool):
        raise _bad("partial must be true or false")
    if "plan" not in fields and (partial or "downloads" in fields):
        raise _bad("downloads and partial need a plan")
    return Request(
        full=mode == "full",
        scope=_scope(fields.get("scope", {})),
        plan=_plan(fields["plan"]) if "plan" in fields else None,
        run_id=_text(fields["run_id"], "run_id", _RUN_ID) if "run_id" in fields else None,
        start_by=_epoch(fields["start_by"], "start_by") if "start_by" in fields else None,
        boot_ids=_boot_ids(fields["boot_ids"]) if "boot_ids" in fields else None,
        downloads=_text(fields["downloads"], "downloads", _RUN_ID) if "downloads" in fields else "",
        partial=partial,
    )


def parse_hook(pillar: Any) -> Request:
    """Return the request for a hook in a pillar value, or refuse it as bad_request."""
    fields = dict(_mapping(pillar, "saltern", "hook run_id start_by boot_ids"))
    hook = _text(fields.pop("hook", None), "hook", _HOOK)
    return parse(fields)._replace(hook=hook)


def parse_download(pillar: Any) -> Request:
    """Return the request for a download in a pillar value, or refuse it as bad_request."""
    fields = dict(_mapping(pillar, "saltern", "downloads plan start_by keep_until"))
    if "downloads" not in fields:
        raise _bad("a download needs downloads and plan")
    until = _epoch(fields.pop("keep_until", 0), "keep_until")
    return parse(fields)._replace(keep_until=until, partial=True)


def _bad(problem: str) -> RefusedError:
    return RefusedError("bad_request", f"The request is malformed: {problem}.")


def _mapping(value: Any, what: str, allowed: str) -> Dict[str, Any]:
    if not isinstance(value, dict):
        raise _bad(f"{what} must be a mapping")
    # Ignoring a misspelt "plan" or "exclude" would upgrade everything.
    unknown = sorted(set(value) - set(allowed.split()))
    if unknown:
        raise _bad(f"{what} has the unknown key {unknown[0][:80]!r}")
    return value


def _list(value: Any, what: str) -> List[Any]:
    if not isinstance(value, list):
        raise _bad(f"{what} must be a list")
    if len(value) > MAX_ENTRIES:
        raise _bad(f"{what} has more than {MAX_ENTRIES} entries")
    return value


def _text(value: Any, what: str, pattern: Pattern[str]) -> str:
    if not isinstance(value, str):
        raise _bad(f"{what} must be a string")
    if not pattern.fullmatch(value):
        raise _bad(f"{value[:80]!r} is not a valid {what}")
    return value


def _scope(value: Any) -> Scope:
    fields = _mapping(value, "scope", "security_only packages exclude also_security tested")
    security_only = fields.get("security_only", False)
    if not isinstance(security_only, bool):
        raise _bad("scope.security_only must be true or false")

    def selectors(name: str) -> List[str]:
        entries = [] if fields.get(name) is None else _list(fields[name], f"scope.{name}")
        return [_text(entry, f"entry of scope.{name}", _SELECTOR) for entry in entries]

    packages, exclude, also_security = map(selectors, ("packages", "exclude", "also_security"))
    tested = _tested(fields["tested"]) if "tested" in fields else None
    return Scope(security_only, packages, exclude, also_security, tested)


def _tested(value: Any) -> Dict[str, Set[str]]:
    tested: Dict[str, Set[str]] = {}
    for entry in _list(value, "scope.tested"):
        fields = _mapping(entry, "each entry of scope.tested", "package version")
        key = _text(fields.get("package"), "package name", re.compile(_NAME))
        version = _text(fields.get("version"), f"tested version of {key}", _VERSION)
        tested.setdefault(key, set()).add(version)
    return tested


def _plan(value: Any) -> Changes:
    plan: Changes = {}
    for entry in _list(value, "plan"):
        fields = _mapping(entry, "each entry of plan", "package old new")
        key = _text(fields.get("package"), "package name", _KEY)
        old, new = (_text(fields.get(n), f"{n} version of {key}", _VERSION) for n in ("old", "new"))
        if key in plan:
            raise _bad(f"the plan names {key} twice")
        if old == new:
            raise _bad(f"the plan gives {key} the same old and new version")
        if "@" in key and {old, new} != {"", key.partition("@")[2]}:
            raise _bad(f"{key} can only name the removal or addition of that version")
        plan[key] = Change(old, new)
    return plan


def _epoch(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1e11:
        raise _bad(f"{what} must be a time in seconds since 1970")
    return value


def _boot_ids(value: Any) -> Dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(v, str) for v in value.values()):
        raise _bad("boot_ids must map minion ids to boot ids")
    return value
