"""Files and commands of the machine being patched."""

import os
import re
import shutil
import subprocess
import time
from typing import Callable, Dict, Mapping, NamedTuple, Optional, Sequence

from . import locks
from .errors import HostError, RefusedError
from .masking import mask

COMMAND_TIMEOUT = 900
LOCK_TIMEOUT = 300
BRIEF_LOCK_TIMEOUT = 5
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Locales change what tools print. The rest belongs to Salt's bundled Python, and would break
# the system's Python that dnf and many package scripts run on.
_DROPPED_VARIABLES = ("LC_", "LANG", "PYTHON", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "NOTIFY_SOCKET")
_FIXED_VARIABLES = {
    "LC_ALL": "C",
    "LANG": "C",
    "DEBIAN_FRONTEND": "noninteractive",
    "UCF_FORCE_CONFFOLD": "1",
    "APT_LISTBUGS_FRONTEND": "none",
    "APT_LISTCHANGES_FRONTEND": "none",
    # needrestart must not restart services, least of all the minion, behind the operator's back.
    "NEEDRESTART_MODE": "l",
    "NEEDRESTART_SUSPEND": "1",
}


class Output(NamedTuple):
    """What a finished command left behind."""

    code: int
    stdout: str
    stderr: str

    def cause(self) -> str:
        """Return the end of the command's complaint."""
        return tail(self.stderr.strip() or self.stdout) or f"exit status {self.code}"


def tail(text: str, lines: int = 15) -> str:
    """Return the last lines of a command's output, fit for a message that leaves the host."""
    # Repository URLs can carry a password, or a token as their query.
    text = re.sub(r"(?<=://)[^/\s]+@", "", text)
    text = re.sub(r"(://[^\s?]+)\?[^\s'\"]+", r"\1", text)
    return "\n".join([line for line in mask(text).splitlines() if line.strip()][-lines:])[-2000:]


class Host:
    """The machine: files below `root`, and commands run without a shell in the C locale."""

    def __init__(
        self, environ: Mapping[str, str], root: str = "/", lock_timeout: float = LOCK_TIMEOUT
    ) -> None:
        self.root = root
        self.lock_timeout = lock_timeout
        # Set while the caller would rather hear who holds a lock, and try again, than wait.
        self.hurried = False
        self._env = {k: v for k, v in environ.items() if not k.startswith(_DROPPED_VARIABLES)}
        self._env.update(_FIXED_VARIABLES)
        self._env["PATH"] = ":".join(filter(None, [environ.get("PATH"), _SYSTEM_PATH]))

    def path(self, name: str) -> str:
        """Return where an absolute path of the host is."""
        return os.path.join(self.root, name.lstrip("/"))

    def state_path(self, *names: str) -> str:
        """Return a path in the folder where Saltern keeps its records."""
        return os.path.join(self.path("/var/lib/saltern-patch"), *names)

    def make_state_dir(self) -> None:
        """Create that folder, for root alone, if it is missing."""
        os.makedirs(self.state_path(), mode=0o700, exist_ok=True)

    def exists(self, name: str) -> bool:
        """Report whether the host has this file."""
        return os.path.exists(self.path(name))

    def read(self, name: str) -> str:
        """Return a file's text, or "" if it cannot be read."""
        try:
            with open(self.path(name), encoding="utf-8", errors="replace") as file:
                return file.read()
        except OSError:
            return ""

    def os_release(self) -> Dict[str, str]:
        """Return the fields of os-release."""
        text = self.read("/etc/os-release") or self.read("/usr/lib/os-release")
        return {name: value.strip("\"' \r") for name, value in re.findall(r"(?m)^(\w+)=(.*)", text)}

    def boot_id(self) -> str:
        """Return the kernel's random id for this boot."""
        return self.read("/proc/sys/kernel/random/boot_id").strip()

    def boot_time(self) -> Optional[int]:
        """Return when the kernel booted."""
        match = re.search(r"^btime (\d+)$", self.read("/proc/stat"), re.MULTILINE)
        return int(match.group(1)) if match else None

    def in_container(self) -> bool:
        """Report whether the kernel belongs to another machine."""
        markers = ("/run/systemd/container", "/run/.containerenv", "/.dockerenv", "/dev/lxd/sock")
        openvz_guest = self.exists("/proc/vz") and not self.exists("/proc/bc")
        declared = "\0container=" in "\0" + self.read("/proc/1/environ")
        return declared or openvz_guest or any(map(self.exists, markers))

    def which(self, program: str) -> Optional[str]:
        """Return a program's path, if it is installed."""
        return shutil.which(program, path=self._env["PATH"])

    def run(
        self, argv: Sequence[str], env: Optional[Dict[str, str]] = None, cwd: Optional[str] = None
    ) -> Output:
        """Run a command that is safe to kill, whatever its exit status."""
        try:
            done = subprocess.run(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=dict(self._env, **(env or {})),
                cwd=cwd,
                timeout=COMMAND_TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise HostError(f"{argv[0]} did not finish in {COMMAND_TIMEOUT} seconds.") from error
        except OSError as error:
            raise HostError(f"Could not run {argv[0]}: {error.strerror}.") from error
        return Output(
            done.returncode,
            done.stdout.decode(errors="replace"),
            done.stderr.decode(errors="replace"),
        )

    def output(self, argv: Sequence[str]) -> str:
        """Return what a command prints; any exit status but 0 is a HostError."""
        done = self.run(argv)
        if done.code != 0:
            raise HostError(f"{argv[0]} failed: {done.cause()}")
        return done.stdout

    def transact(
        self, argv: Sequence[str], log: str, env: Optional[Dict[str, str]] = None
    ) -> Output:
        """Run a package transaction to its end, however long it takes.

        It adds to a file because a daemon that it starts could hold a pipe open for ever.
        """
        with open(log, "a+b") as file:
            start = file.tell()
            code = subprocess.call(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                env=dict(self._env, **(env or {})),
            )
            file.seek(start)
            return Output(code, file.read().decode(errors="replace"), "")

    def wait_for_lock(
        self,
        attempt: Callable[[], bool],
        lock: str,
        holder: Optional[Callable[[], Optional[int]]] = None,
    ) -> None:
        """Repeat `attempt` until it gets the lock; refuse as busy when time is up.

        `holder` finds the pid to blame. Without it, `lock` is taken for a file of the host.
        """
        limit = min(self.lock_timeout, BRIEF_LOCK_TIMEOUT) if self.hurried else self.lock_timeout
        deadline = time.monotonic() + limit
        while not attempt():
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                who = locks.describe_holder(holder() if holder else locks.holder(self.path(lock)))
                message = f"After {limit:g} seconds, {who} still held {lock}."
                raise RefusedError("busy", message, busy_with=who)
            time.sleep(min(1, remaining))

    def run_when_unlocked(
        self, argv: Sequence[str], is_locked: Callable[[Output], bool], lock: str
    ) -> Output:
        """Run a command that gives up at once on a held lock, until it gets the lock."""
        attempts = []

        def attempt() -> bool:
            attempts.append(self.run(argv))
            return not is_locked(attempts[-1])

        self.wait_for_lock(
            attempt, lock, lambda: locks.holder_named_in(attempts[-1].stderr + attempts[-1].stdout)
        )
        return attempts[-1]
