"""What a run's log says: how far the run is, and the text itself."""

import re
from typing import Any, Dict, Tuple

from . import runs
from .files import file_size
from .host import Host
from .masking import mask

MOST_BYTES = 256 * 1024
# The cause of a failure is mostly at the end, so that gets the rest, less room for the marker.
_START_BYTES = 64 * 1024
_END_BYTES = MOST_BYTES - _START_BYTES - 100
_RECENT_BYTES = 64 * 1024

_DEB = r"([a-z0-9][a-z0-9+.-]+)"
# An rpm's name, followed by its version and release, which dnf 5 may cut short.
_RPM = r"(?:\d+:)?([\w+.-]+?)-(?:\d+:\S*|[^\s-]+-[^\s-]+)(?:\s|$)"
_COUNT = r"[(\[] *\d+/\d+[)\]]"
_STEP = rf"(?: +|{_COUNT} )(?:{{}}) *:? +{_RPM}"
_SIGNS = [
    (phase, re.compile(pattern))
    for phase, pattern in (
        ("downloading", rf"Get:\d+ \S+ (?:\S*/ | |\S+ \S+ ){_DEB} "),
        ("unpacking", rf"Preparing to unpack \S*/(?:\d+-)?{_DEB}_"),
        ("unpacking", rf"Unpacking {_DEB}\S* \("),
        ("configuring", rf"(?:Setting up|Processing triggers for) {_DEB}\S* \("),
        ("removing", rf"Removing {_DEB}\S* \(\d"),
        ("downloading", rf"(?:Retrieving(?: package|:) |{_COUNT}: |(?=\S+\.rpm .*B/s)){_RPM}"),
        ("installing", _STEP.format("Installing|Upgrading|Updating|Downgrading|Reinstalling")),
        # Cleanup takes away the old version of a package that stays.
        ("configuring", _STEP.format("Running scriptlet|Cleanup")),
        ("removing", _STEP.format("Erasing|Obsoleting|Removing")),
        ("checking", _STEP.format("Verifying")),
    )
]
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def report(host: Host, run_id: str, with_log: bool) -> Dict[str, Any]:
    """Return the progress of a run that this host has seen, and perhaps its log."""
    record, path = runs.load(host, run_id), runs.log_path(host, run_id)
    phase, package = _progress(record, path) if record["state"] == "running" else ("", "")
    found = {"run_id": run_id, "state": record["state"], "phase": phase, "package": package}
    if with_log:
        found["log"], found["log_cut"] = _log(path, record["message"])
    return found


def _progress(record: Dict[str, Any], path: str) -> Tuple[str, str]:
    start = max(record.get("phase_from", 0), file_size(path) - _RECENT_BYTES)
    for line in reversed(_plain(_read(path, start, _RECENT_BYTES)).splitlines()):
        for phase, sign in _SIGNS:
            match = sign.match(line[:300])
            if match:
                return phase, match.group(1)
    return record.get("phase", ""), record.get("subject", "")


def _log(path: str, message: str) -> Tuple[str, int]:
    """Return the log, and the bytes left out. It ends with the result, so is never mute."""
    size = file_size(path)
    if size <= 2 * MOST_BYTES:
        text = _clean(_read(path, 0, size), message)
        if len(text) <= MOST_BYTES:
            return text.decode(), 0
        start, end, size = text, text, len(text)
    else:
        # A part of a line could hold a secret without the name that marks it.
        start = _clean(_read(path, 0, MOST_BYTES).rpartition(b"\n")[0], "")
        end = _clean(_read(path, size - MOST_BYTES, MOST_BYTES).partition(b"\n")[2], message)
        size += len(message.encode())
    start, end = start[:_START_BYTES].rpartition(b"\n")[0], _last_lines(end)
    cut = size - len(start) - len(end)
    return (start + b"\n[... %d bytes left out ...]\n" % cut + end).decode(errors="ignore"), cut


def _last_lines(text: bytes) -> bytes:
    if len(text) <= _END_BYTES:
        return text
    return text[-_END_BYTES:].partition(b"\n")[2] or text[-_END_BYTES:]


def _clean(output: bytes, message: str) -> bytes:
    parts = [mask(part).strip("\n") for part in (_plain(output), message)]
    text = "\n\n".join(filter(None, parts))
    return (text + "\n" if text else "").encode(errors="replace")


def _plain(output: bytes) -> str:
    """Return output as a terminal would leave it: a progress line shows only its last state."""
    lines = _TERMINAL_CODES.sub("", output.decode(errors="replace")).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _read(path: str, start: int, count: int) -> bytes:
    try:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(count)
    except FileNotFoundError:
        return b""
