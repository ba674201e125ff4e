"""The ways an action can end badly. Each message is a sentence fit to show to an operator."""

from typing import Dict, Sequence

from .model import Changes


class HostError(Exception):
    """Something on this host failed or could not be understood."""


class UnsupportedError(HostError):
    """This host has no package manager that Saltern can drive."""


class RefreshError(HostError):
    """The package lists could not be refreshed; `repositories` is [{id, problem}]."""

    def __init__(self, message: str, repositories: Sequence[Dict[str, str]] = ()) -> None:
        super().__init__(message)
        self.repositories = repositories


class NoRoomError(HostError):
    """A file system is too full."""


class BootFullError(NoRoomError):
    """/boot is too full, which removing old kernels may cure."""


class UnresolvableError(HostError):
    """The package manager finds no way to make the changes asked of it."""


class RefusedError(HostError):
    """The request was turned down before anything changed; `code` says why."""

    def __init__(self, code: str, message: str, busy_with: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.busy_with = busy_with


class OutdatedPlanError(RefusedError):
    """What was reviewed is no longer what a run would do."""

    def __init__(self, reason: str) -> None:
        super().__init__("plan_outdated", f"The plan is outdated: {reason}")


class UnresolvablePlanError(OutdatedPlanError):
    """The host is as a plan expects, but the package manager cannot do just what `remaining` is."""

    def __init__(self, reason: str, remaining: Changes) -> None:
        super().__init__(reason)
        self.remaining = remaining


def unreadable(tool: str, line: str) -> HostError:
    """Return the error for output that a parser does not recognise."""
    return HostError(f"Cannot understand the output of {tool}: {line.strip()[:200]!r}")
