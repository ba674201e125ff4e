"""The host's repositories: which of them fail, and how a run goes on without some."""

import contextlib
import json
import os
import re
from typing import Any, Dict, List, Sequence, Set

from .errors import HostError, RefusedError
from .files import write_whole
from .host import Host, tail
from .manager import Manager
from .masking import mask_tokens
from .model import listing

_NOTE = "repositories.json"
_NEVER_FETCHED = "Its package lists have never been fetched."
_LONGEST_ID = 300


def masked(text: str) -> str:
    """Return text without the credentials in its addresses."""
    return mask_tokens(tail(text))


def identifier(text: str) -> str:
    """Return a repository's id."""
    return re.sub(r"[^ -~]", "?", masked(text))[:_LONGEST_ID]


def report(manager: Manager) -> List[Dict[str, Any]]:
    """Describe the enabled repositories for the status."""
    problems = _noted(manager.host)
    return [
        {
            "id": origin.id,
            "name": origin.name,
            "url": masked(origin.url),
            "vendor": origin.vendor,
            "problem": problems.get(origin.id, "" if origin.fetched else _NEVER_FETCHED),
            "key_expires_epoch": manager.key_expiry(origin.id),
        }
        for origin in sorted({origin.id: origin for origin in manager.origins()}.values())
    ]


def failures(manager: Manager) -> List[Dict[str, str]]:
    """Return the repositories that did not answer this run, as a reply lists them."""
    return [{"id": name, "problem": why} for name, why in sorted(manager.unanswered.items())]


def note_failures(manager: Manager) -> None:
    """Write down how a refresh went, for the scans."""
    manager.host.make_state_dir()
    path = manager.host.state_path(_NOTE)
    write_whole(path, json.dumps(manager.unanswered), draft_suffix=str(os.getpid()))


def vendors(manager: Manager) -> Set[str]:
    """Return the ids of the sources of the vendor's fixes; none if the lists cannot be read."""
    with contextlib.suppress(HostError):
        return {origin.id for origin in manager.origins() if origin.vendor}
    return set()


def leave_out(manager: Manager, ids: Sequence[str]) -> None:
    """Take nothing from those of these repositories that failed, nor from others in their place."""
    origins = [origin for origin in manager.origins() if origin.id in ids]
    needed = {origin.id for origin in origins if origin.vendor}
    if needed:
        raise RefusedError(
            "bad_request", f"No run goes on without {listing(needed)}: it has the vendor's fixes."
        )
    # One that answers may have fixes, and its host must not end well without them.
    origins = [origin for origin in origins if origin.id in manager.unanswered]
    if not origins:
        return
    due = {update.key for update in manager.pending() if update.due}
    manager.leave_out({origin.id for origin in origins})
    # A pin or a priority no longer protects their packages from another repository's builds.
    manager.shielded = {update.key for update in manager.pending() if update.due} - due


def _noted(host: Host) -> Dict[str, str]:
    try:
        with open(host.state_path(_NOTE), encoding="utf-8") as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}
