"""patchreport.status."""

import hashlib
import json
from typing import Any, Dict, List, Optional

from . import CONTRACT, package_facts, restart, restart_needs, runs, transcript
from .errors import HostError
from .host import Host
from .manager import Manager
from .release import read_release
from .request import parse_run_id
from .scan_limits import check_installed_count, check_update_count

# A caller may shorten a hash to so many characters, as Salt repeats the list in every return.
_SHORT_HASH = 8


def report_run(host: Host, run: Any, log: Any) -> Dict[str, Any]:
    """Describe one run, without asking the package manager anything."""
    run_id = parse_run_id(run)
    if not isinstance(log, bool):
        raise HostError("log must be True or False.")
    found = transcript.report(host, run_id, log) if runs.is_used(host, run_id) else None
    return {"contract": CONTRACT, "run": found}


def report(manager: Manager, known: Any) -> Dict[str, Any]:
    """Describe the host without changing it; docs/formula.md lists the fields."""
    if known is not None and not isinstance(known, list):
        raise HostError("known must be a list of hashes.")
    host = manager.host
    # Runs come first: once one reads as finished, everything after it shows its effect.
    recent = runs.recent(host)
    installed = manager.installed()
    check_installed_count(len(installed))
    # Of a package's two updates, the withheld one is reported: no run will make it go away.
    updates = sorted(manager.pending(), key=lambda u: (u.state == "held", u.security == "yes"))
    pending = sorted({update.key: update for update in updates}.values())
    check_update_count(len(pending))
    due = {update.key: update.candidate for update in pending if update.due}
    reboot = restart_needs.reboot_need(manager, installed)
    stale = restart_needs.stale_services(host)
    upgraded, upgrade_source = manager.last_upgrade() or (None, None)
    inventory = sorted(package.as_row() for package in installed)
    installed_hash = _hash([manager.name, inventory])
    fields = {
        "pending_upgrades": due,
        "pending_count": len(due),
        "kept_back": [update.key for update in pending if update.state == "kept_back"],
        "held": sorted(manager.held() | {u.key for u in pending if u.state == "held"}),
        "kernelpkg_needs_reboot": reboot.kernel.wanted,
        "kernel_running": reboot.kernel.running,
        "kernel_pin": reboot.kernel.pin,
        "reboot_required_file": reboot.flagged,
        "last_upgrade_epoch": upgraded,
        "last_upgrade_source": upgrade_source,
        "contract": CONTRACT,
        "manager": manager.name,
        "packages": [update._asdict() for update in pending],
        "fix_source": manager.fix_source()._asdict(),
        "release": read_release(host).as_json(),
        "half_configured": manager.half_configured(),
        **package_facts.report(manager),
        "lists_updated_epoch": manager.lists_updated(),
        "reboot_reasons": reboot.reasons,
        "boot_id": host.boot_id(),
        "stale_services": None if stale is None else sorted(stale),
        "reboot_only_services": sorted(
            n for n, found in (stale or {}).items() if found.needs_reboot
        ),
        "stopped_services": [] if stale is None else restart.left_stopped(host),
        "stale_packages": None if stale is None else restart_needs.stale_packages(manager, stale),
        "runs": recent,
        "running": any(run["state"] == "running" for run in recent),
        "installed_hash": installed_hash,
    }
    digest = _hash(fields)
    if _is_known(digest, known):
        return {"contract": CONTRACT, "unchanged": digest}
    installed_rows = None if _is_known(installed_hash, known) else inventory
    return {**fields, "digest": digest, "installed": installed_rows}


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _is_known(digest: str, known: Optional[List[str]]) -> bool:
    return known is not None and (digest in known or digest[:_SHORT_HASH] in known)
