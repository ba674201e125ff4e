"""The host's record of its runs: one file each, kept for good so that no id runs twice."""

import contextlib
import json
import os
import tempfile
import time
from typing import Any, Callable, Dict, List, Optional

from . import systemd, units
from .errors import HostError, RefusedError
from .files import file_size, glob_in
from .host import Host
from .model import Changes, changes_as_json

REPORTED = 10
LOGS_KEPT = 30
REBOOT_TIMEOUT = 900
_REBOOTED = "The host rebooted."
_PUBLIC = ("run_id", "kind", "state", "started_epoch", "finished_epoch", "changes", "message")
# A record may lack these, and they then read as empty.
_REFUSAL = ("refused", "busy_with")
# These are reported only where they are set.
NOTES = (
    "failed",
    "kept_configs",
    "replaced_configs",
    "omitted",
    "steps",
    "spared",
    "stopped_units",
    "would_restart",
    "not_kept",
    "failed_repositories",
)


class Run:
    """The record of a run that has been claimed."""

    def __init__(self, host: Host, record: Dict[str, Any]) -> None:
        self._host = host
        self._record = record
        self.run_id: str = record["run_id"]

    @classmethod
    def claim(cls, host: Host, run_id: str, kind: str, owner: Optional[int] = None) -> "Run":
        """Claim the id on disk, for this process or for `owner`, or refuse it as a repeat."""
        pid = owner or os.getpid()
        record: Dict[str, Any] = {
            "run_id": run_id,
            "kind": kind,
            "state": "running",
            "started_epoch": int(time.time()),
            "finished_epoch": None,
            "changes": {},
            "message": "",
            "boot_id": host.boot_id(),
            "pid": pid,
            "pid_started": _process_start(pid),
        }
        run = cls(host, record)
        host.make_state_dir()
        os.makedirs(host.state_path("runs"), exist_ok=True)
        try:
            run._save(os.link)  # unlike a rename, it fails if the name is taken
        except FileExistsError:
            raise repeat_refusal(host, run_id) from None
        return run

    @classmethod
    def reopen(cls, host: Host, run_id: str, owner: int) -> "Run":
        """Return the open run that was claimed for the process `owner`."""
        record = load(host, run_id)
        if (record["state"], record["pid"]) != ("running", owner):
            raise HostError(f"Run {run_id} is not this process's to finish.")
        return cls(host, record)

    def open_log(self) -> str:
        """Return the path to which output is added. A new log displaces the oldest."""
        path = log_path(self._host, self.run_id)
        if not os.path.exists(path):
            for name in _newest_first(self._host, "log")[LOGS_KEPT - 1 :]:
                os.remove(name)
        return path

    def log(self, text: str) -> None:
        """Add lines to the log. A full disk must not fail the run."""
        with contextlib.suppress(OSError), open(self.open_log(), "ab") as file:
            file.write(text.rstrip("\n").encode(errors="replace") + b"\n")

    def note_phase(self, phase: str, subject: str = "") -> None:
        """Say what the run is doing, and to which package or unit if the log will not tell."""
        logged = file_size(log_path(self._host, self.run_id))
        self._record.update(phase=phase, subject=subject, phase_from=logged)
        with contextlib.suppress(OSError):
            self._save(os.replace)

    def await_reboot(self, message: str, services: units.Watch) -> None:
        """Leave the run open: only a new boot id can tell that it succeeded."""
        self._record.update(reboot_by=time.time() + REBOOT_TIMEOUT, message=message)
        self._record["services"] = services
        self._save(os.replace)

    def judge_boot(self) -> None:
        """End a reboot's run once the services have settled, so that no later stop is blamed on it.

        Nothing of Saltern's starts at a boot, so whoever reads the record does this.
        """
        host, record = self._host, self._record
        if record.get("judged_boot") != host.boot_id():
            record.update(judged_boot=host.boot_id(), judged_from=time.monotonic())
            record["message"] = "The host has rebooted, and its services are starting."
            self.note_phase("checking")
        overdue = time.monotonic() - record["judged_from"] >= units.BOOT_SECONDS
        if not overdue and systemd.is_booting(host):
            return
        stopped = units.verdict(host, record["services"], overdue)
        with contextlib.suppress(OSError):  # the next reader then judges again
            if stopped:
                units.explain(host, self, stopped)
                message = f"{units.describe(stopped)}\n{_REBOOTED}"
                self.finish("failed", message, failed="units", stopped_units=stopped)
            elif stopped is not None:
                self.finish("succeeded", _REBOOTED)

    def finish(
        self, state: str, message: str, changes: Optional[Changes] = None, **fields: Any
    ) -> None:
        """Record how the run ended."""
        self._record.update(
            state=state,
            message=message,
            changes=changes_as_json(changes or {}),
            finished_epoch=int(time.time()),
            **fields,
        )
        self._save(os.replace)

    def _save(self, publish: Callable[[str, str], None]) -> None:
        """Write the record whole and durably: a crash must not free the id."""
        folder = self._host.state_path("runs")
        descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".")
        try:
            with open(descriptor, "wb") as file:
                file.write(json.dumps(self._record).encode())
                file.flush()
                os.fsync(descriptor)
            publish(draft, _path(self._host, self.run_id, "json"))
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_used(host: Host, run_id: str) -> bool:
    """Report whether this host has seen the id."""
    return os.path.exists(_path(host, run_id, "json"))


def load(host: Host, run_id: str) -> Dict[str, Any]:
    """Return the whole record of an id that this host has seen."""
    return _load(host, _path(host, run_id, "json"))


def log_path(host: Host, run_id: str) -> str:
    """Return where a run's output is, if it has any."""
    return _path(host, run_id, "log")


def repeat_refusal(host: Host, run_id: str) -> RefusedError:
    """Return the refusal for an id that this host has seen."""
    state = load(host, run_id)["state"]
    return RefusedError("repeat", f"Run {run_id} has already reached this host ({state}).")


def recent(host: Host) -> List[Dict[str, Any]]:
    """Return the latest runs, newest first; one that is still running is always among them."""
    records = [_load(host, name) for name in _newest_first(host, "json")[: REPORTED * 10]]
    records.sort(key=lambda record: record["state"] != "running")
    latest = sorted(records[:REPORTED], key=lambda record: -record["started_epoch"])
    return [_public(record) for record in latest]


def _public(record: Dict[str, Any]) -> Dict[str, Any]:
    names = (*_PUBLIC, *_REFUSAL, *filter(record.get, NOTES))
    return {name: record.get(name, "") for name in names}


def _path(host: Host, run_id: str, suffix: str) -> str:
    return host.state_path("runs", f"{run_id}.{suffix}")


def _newest_first(host: Host, suffix: str) -> List[str]:
    names = glob_in(host.state_path("runs"), f"*.{suffix}")
    return sorted(names, key=lambda name: os.stat(name).st_mtime_ns, reverse=True)


def _read(name: str) -> Dict[str, Any]:
    try:
        with open(name, "rb") as file:
            record = json.loads(file.read().decode())
    except ValueError:
        record = None
    if not isinstance(record, dict) or not record.keys() >= {*_PUBLIC, "boot_id", "pid"}:
        raise HostError(f"The run record {name} is damaged. Move it away.")
    return record


def _load(host: Host, name: str) -> Dict[str, Any]:
    """Return a record, settling one whose process never got to finish it."""
    record = _read(name)
    if record["state"] != "running":
        return record
    same_boot = record["boot_id"] == host.boot_id()
    if same_boot and _process_start(record["pid"]) == record.get("pid_started"):
        return record
    record = _read(name)  # the process may have finished since the first look
    if record["state"] != "running":
        return record
    if "reboot_by" not in record:
        cause = "its process was killed" if same_boot else "the host restarted"
        return dict(record, state="interrupted", message=f"The run did not finish: {cause}.")
    if not same_boot and record.get("services"):
        Run(host, record).judge_boot()
        return record
    if not same_boot:
        booted = host.boot_time()
        return dict(record, state="succeeded", finished_epoch=booted, message=_REBOOTED)
    if time.time() > record["reboot_by"]:
        finished = int(record["reboot_by"])
        message = "The reboot was scheduled but did not happen."
        return dict(record, state="failed", finished_epoch=finished, message=message)
    return record


def _process_start(pid: int) -> str:
    """Return when a live process started, which tells it from a later one with its pid."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return "gone"
    return "gone" if fields[0] == b"Z" else fields[19].decode()
