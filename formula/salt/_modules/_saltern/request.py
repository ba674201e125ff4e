"""Checks on the "saltern" pillar key. Nothing from pillar is used until it has passed them."""

import re
from typing import Any, Dict, List, NamedTuple, Optional, Pattern, Sequence, Set

from .errors import OutdatedPlanError, RefusedError
from .model import Change, Changes, listing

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
# So are repositories and steps: each only picks from what the host itself has found.
_REPOSITORY = re.compile(r"[^\x00-\x1f\x7f]{1,300}")
_WORD = re.compile(r"[a-z]{1,20}")
_MODES = ("upgrade", "full", "back", "kernels")


class Scope(NamedTuple):
    """What a run without a plan is narrowed to."""

    security_only: bool = False
    packages: Sequence[str] = ()
    exclude: Sequence[str] = ()
    # Packages whose updates count as security ones, whatever this host's lists say.
    also_security: Sequence[str] = ()
    # Unless None, the only versions that each key may get. An empty version allows its removal.
    tested: Optional[Dict[str, Set[str]]] = None


class Step(NamedTuple):
    """One thing that a remedy does to a unit or a package."""

    action: str
    name: str
    version: str = ""


class Request(NamedTuple):
    """A checked request. An empty plan means "change nothing"; None means "no plan"."""

    mode: str  # one of _MODES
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
    # Whether to keep the packages that the run replaces, for going back.
    keep: bool = False
    # The repositories that need not answer, and from which nothing is taken.
    without: Sequence[str] = ()
    remedy: str = ""
    # The packages to hold or release, and globs of the units that must not be restarted.
    names: Sequence[str] = ()
    never: Sequence[str] = ()
    # What was reviewed of a remedy, or None in its first dry run.
    steps: Optional[List[Step]] = None

    @property
    def full(self) -> bool:
        """Whether an upgrade may remove packages."""
        return self.mode == "full"

    def require_reviewed(self, steps: List[Step]) -> None:
        """Refuse unless each of the steps is among the request's."""
        reviewed = set(self.steps or ())
        more = [" ".join(filter(None, step)) for step in steps if step not in reviewed]
        if more:
            raise OutdatedPlanError(f"it would also have to {listing(more)}.")

    def require_ticket(self, what: str, *more: str) -> None:
        """Refuse unless the request says which run it is, for when, and for which boot."""
        needed = ("run_id", "start_by", "boot_ids", *more)
        missing = [name for name in needed if getattr(self, name) is None]
        if missing:
            raise malformed(f"{what} needs {', '.join(missing)}")


def parse(pillar: Any) -> Request:
    """Return the request in a pillar value, or refuse it as bad_request."""
    fields = _mapping(
        pillar, "saltern", "mode scope plan run_id start_by boot_ids downloads partial keep without"
    )
    mode = fields.get("mode", "upgrade")
    if mode not in _MODES:
        raise malformed(f"mode must be one of {', '.join(_MODES)}")
    partial = _flag(fields.get("partial", False), "partial")
    if "plan" not in fields and mode == "back":
        raise malformed("going back needs a plan")
    if "plan" not in fields and (partial or "downloads" in fields):
        raise malformed("downloads and partial need a plan")
    return Request(
        mode=mode,
        scope=_scope(fields.get("scope", {})),
        plan=_plan(fields["plan"]) if "plan" in fields else None,
        run_id=_text(fields["run_id"], "run_id", _RUN_ID) if "run_id" in fields else None,
        start_by=_epoch(fields["start_by"], "start_by") if "start_by" in fields else None,
        boot_ids=_boot_ids(fields["boot_ids"]) if "boot_ids" in fields else None,
        downloads=_text(fields["downloads"], "downloads", _RUN_ID) if "downloads" in fields else "",
        partial=partial,
        keep=_flag(fields.get("keep", False), "keep"),
        without=_texts(fields.get("without"), "without", _REPOSITORY),
    )


def parse_run_id(value: Any) -> str:
    """Return a run id that is given alone. Salt's command line makes a number of a job id."""
    return _text(str(value) if type(value) is int else value, "run", _RUN_ID)


def parse_hook(pillar: Any) -> Request:
    """Return the request for a hook in a pillar value, or refuse it as bad_request."""
    fields = dict(_mapping(pillar, "saltern", "hook run_id start_by boot_ids"))
    hook = _text(fields.pop("hook", None), "hook", _HOOK)
    return parse(fields)._replace(hook=hook)


def parse_download(pillar: Any) -> Request:
    """Return the request for a download in a pillar value, or refuse it as bad_request."""
    fields = dict(_mapping(pillar, "saltern", "downloads plan start_by keep_until without"))
    if "downloads" not in fields:
        raise malformed("a download needs downloads and plan")
    until = _epoch(fields.pop("keep_until", 0), "keep_until")
    return parse(fields)._replace(keep_until=until, partial=True)


def parse_remedy(pillar: Any) -> Request:
    """Return the request for a remedy in a pillar value, or refuse it as bad_request."""
    allowed = "remedy names never steps without run_id start_by boot_ids"
    fields = dict(_mapping(pillar, "saltern", allowed))
    remedy = _text(fields.pop("remedy", None), "remedy", _WORD)
    names = _texts(fields.pop("names", None), "names", re.compile(_NAME))
    never = _texts(fields.pop("never", None), "never", _SELECTOR)
    steps = _steps(fields.pop("steps")) if "steps" in fields else None
    if remedy in ("hold", "release") and not names:
        raise malformed(f"a {remedy} needs names")
    # Ignoring them would restart or repair more than was meant.
    if remedy in ("restart", "repair") and names:
        raise malformed(f"a {remedy} takes no names")
    return parse(fields)._replace(remedy=remedy, names=names, never=never, steps=steps)


def malformed(problem: str) -> RefusedError:
    """Return the refusal of a request that makes no sense."""
    return RefusedError("bad_request", f"The request is malformed: {problem}.")


def _mapping(value: Any, what: str, allowed: str) -> Dict[str, Any]:
    if not isinstance(value, dict):
        raise malformed(f"{what} must be a mapping")
    # Ignoring a misspelt "plan" or "exclude" would upgrade everything.
    unknown = sorted(set(value) - set(allowed.split()))
    if unknown:
        raise malformed(f"{what} has the unknown key {unknown[0][:80]!r}")
    return value


def _list(value: Any, what: str) -> List[Any]:
    if not isinstance(value, list):
        raise malformed(f"{what} must be a list")
    if len(value) > MAX_ENTRIES:
        raise malformed(f"{what} has more than {MAX_ENTRIES} entries")
    return value


def _text(value: Any, what: str, pattern: Pattern[str]) -> str:
    if not isinstance(value, str):
        raise malformed(f"{what} must be a string")
    if not pattern.fullmatch(value):
        raise malformed(f"{value[:80]!r} is not a valid {what}")
    return value


def _texts(value: Any, what: str, pattern: Pattern[str]) -> List[str]:
    entries = [] if value is None else _list(value, what)
    return [_text(entry, f"entry of {what}", pattern) for entry in entries]


def _flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise malformed(f"{what} must be true or false")
    return value


def _steps(value: Any) -> List[Step]:
    steps = []
    for entry in _list(value, "steps"):
        fields = _mapping(entry, "each entry of steps", "action name version")
        action = _text(fields.get("action"), "action", _WORD)
        name = _text(fields.get("name"), f"name to {action}", _SELECTOR)
        version = _text(fields.get("version", ""), f"version of {name}", _VERSION)
        steps.append(Step(action, name, version))
    return steps


def _scope(value: Any) -> Scope:
    fields = _mapping(value, "scope", "security_only packages exclude also_security tested")
    security_only = _flag(fields.get("security_only", False), "scope.security_only")
    packages, exclude, also_security = (
        _texts(fields.get(name), f"scope.{name}", _SELECTOR)
        for name in ("packages", "exclude", "also_security")
    )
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
            raise malformed(f"the plan names {key} twice")
        if old == new:
            raise malformed(f"the plan gives {key} the same old and new version")
        if "@" in key and {old, new} != {"", key.partition("@")[2]}:
            raise malformed(f"{key} can only name the removal or addition of that version")
        plan[key] = Change(old, new)
    return plan


def _epoch(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1e11:
        raise malformed(f"{what} must be a time in seconds since 1970")
    return value


def _boot_ids(value: Any) -> Dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(v, str) for v in value.values()):
        raise malformed("boot_ids must map minion ids to boot ids")
    return value
