"""The two kinds of lock that package managers take."""

import errno
import fcntl
import os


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
