"""The two kinds of lock that package managers take."""

import errno
import fcntl
import os
import re
import struct
from typing import Optional

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


def try_lock(descriptor: int) -> bool:
    """Take a POSIX lock on an open file, unless another process has it."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        raise
    return True


def is_free(name: str) -> bool:
    """Report whether a lock file, or a file that names its holder's pid, is free just now."""
    try:
        with open(name, "r+b") as file:
            if not name.endswith(".pid"):
                return try_lock(file.fileno())
            pid = file.read().decode(errors="replace").strip()
    except FileNotFoundError:
        return True
    return not (pid.isdigit() and os.path.exists(f"/proc/{pid}"))


def holder(name: str) -> Optional[int]:
    """Return the pid behind a lock. Never ask about one of our own: closing the file frees it."""
    try:
        with open(name, "rb") as file:
            if name.endswith(".pid"):
                return int(file.read())
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except (OSError, ValueError):
        return None
    pid: int = _FLOCK.unpack(answer)[4]
    return pid if pid > 0 else None


def holder_named_in(complaint: str) -> Optional[int]:
    """Return the pid that apt, dnf, yum or zypper blames for a lock."""
    match = re.search(r"\b(?:process|pid|locked by):? +(\d+)", complaint, re.IGNORECASE)
    return int(match.group(1)) if match else None


def describe_holder(pid: Optional[int]) -> str:
    """Name a process, without its arguments, which can hold secrets."""
    if not pid:
        return "another program"
    try:
        with open(f"/proc/{pid}/comm", "rb") as file:
            name = re.sub(r"[^ -~]", "?", file.read().decode(errors="replace").strip())
    except OSError:
        name = "another program"
    return f"{name} (pid {pid})"
