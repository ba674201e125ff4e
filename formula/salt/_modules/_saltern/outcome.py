"""How an action ended, as a Salt state reports it and as the host records it."""

from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence

from . import CONTRACT
from .errors import BootFullError, HostError, RefreshError, RefusedError
from .host import Host
from .model import Changes, changes_as_json
from .runs import NOTES, Run
from .units import describe


class Outcome(NamedTuple):
    """A state's result: None is a dry run that found something to do."""

    result: Optional[bool]
    comment: str
    changes: Optional[Changes] = None
    kept_back: Sequence[str] = ()
    refused: str = ""
    hook_states: int = 0
    busy_with: str = ""
    left: Optional[Dict[str, str]] = None
    failed: str = ""
    kept_configs: Sequence[str] = ()
    replaced_configs: Sequence[str] = ()
    # Of a plan that was installed in part: what was left out, and whether `gone` or `needs_gone`.
    omitted: Optional[List[Dict[str, str]]] = None
    downloaded: Optional[Dict[str, int]] = None
    # Of a remedy: [{action, name, version}] and [{name, why}].
    steps: Sequence[Dict[str, str]] = ()
    spared: Sequence[Dict[str, str]] = ()
    stopped_units: Sequence[str] = ()
    would_restart: Sequence[str] = ()
    not_kept: Sequence[str] = ()
    failed_repositories: Sequence[Dict[str, str]] = ()  # [{id, problem}]

    def with_stopped(self, units: Sequence[str]) -> "Outcome":
        """Return this outcome as a failure if the change stopped any services."""
        if not units:
            return self
        return self._replace(
            result=False,
            comment=f"{describe(units)}\n{self.comment}",
            failed=self.failed or "units",
            stopped_units=sorted(units),
        )

    def notes(self) -> Dict[str, Any]:
        """Return those of the optional fields that are set."""
        return {name: getattr(self, name) for name in NOTES if getattr(self, name)}

    def as_state(self, host: Host) -> Dict[str, Any]:
        """Return the state's reply, less its name."""
        steps = {step["name"]: step["action"] for step in self.steps}
        return {
            "result": self.result,
            "comment": self.comment,
            "changes": changes_as_json(self.changes or {}) or steps,
            "saltern": {
                "contract": CONTRACT,
                "boot_id": host.boot_id(),
                "kept_back": sorted(self.kept_back),
                "left": omissions(self.left or {}),
                "refused": self.refused,
                "busy_with": self.busy_with,
                **({"hook_states": self.hook_states} if self.hook_states else {}),
                **({"downloaded": self.downloaded} if self.downloaded else {}),
                **self.notes(),
            },
        }

    def recorded(self, run: Run) -> "Outcome":
        """Close the run's record with this outcome, and say so if that fails."""
        state = "refused" if self.refused else "succeeded" if self.result else "failed"
        fields = dict(self.notes(), refused=self.refused, busy_with=self.busy_with)
        try:
            run.finish(state, self.comment, self.changes, **fields)
        except OSError as error:
            return self._replace(comment=f"{self.comment}\nThe result was not recorded: {error}.")
        return self


def omissions(reasons: Dict[str, str]) -> List[Dict[str, str]]:
    """Return why each of some packages is left out, as a reply lists that."""
    return [{"package": key, "why": why} for key, why in sorted(reasons.items())]


def attempt(action: Callable[[], Outcome]) -> Outcome:
    """Run an action, turning a refusal or a failure into an outcome."""
    try:
        return action()
    except RefusedError as refusal:
        return Outcome(
            False, f"Refused: {refusal}", refused=refusal.code, busy_with=refusal.busy_with
        )
    except RefreshError as error:
        return Outcome(False, str(error), failed="refresh", failed_repositories=error.repositories)
    except BootFullError as error:
        return Outcome(False, str(error), failed="boot")
    except (HostError, OSError) as error:
        return Outcome(False, str(error))
