"""Puts the formula on the import path, and holds what every throwaway host shares."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

HERE = os.path.dirname(os.path.abspath(__file__))
SALT_ROOT = os.path.join(os.path.dirname(HERE), "salt")
MODULES = os.path.join(SALT_ROOT, "_modules")
sys.path.append(MODULES)
sys.dont_write_bytecode = True

from _saltern import cli  # noqa: E402
from _saltern.host import Host  # noqa: E402

# Nothing that the tests start needs site-packages, which can be most of the cost of a start.
PYTHON = (sys.executable, "-B", "-S")
MINION = "web-01"
BOOT_ID = "11111111-1111-4111-8111-111111111111"
Reply = Dict[str, Any]


def recorded(name: str) -> str:
    """Return a file of testdata/."""
    with open(os.path.join(HERE, "testdata", name), encoding="utf-8") as file:
        return file.read()


def require(program: str, package: str) -> None:
    """Fail, with instructions, unless a program is installed."""
    if not shutil.which(program):
        raise AssertionError(f"These tests need {program}: apt-get install {package}")


def wait_until(condition: Callable[[], object], what: str) -> None:
    """Poll until a condition holds."""
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}.")
        time.sleep(0.02)


def pairs(reply: Reply) -> Dict[str, Tuple[str, str]]:
    """Return a state's or a run's changes as (old, new) pairs."""
    return {key: (change["old"], change["new"]) for key, change in reply["changes"].items()}


def ticket(run_id: str = "run-1") -> Dict[str, Any]:
    """Return the pillar fields that admit a real run."""
    return {"run_id": run_id, "start_by": time.time() + 3600, "boot_ids": {MINION: BOOT_ID}}


def plan(changes: Dict[str, Tuple[str, str]]) -> List[Dict[str, str]]:
    """Return (old, new) pairs as a plan."""
    return [{"package": key, "old": old, "new": new} for key, (old, new) in changes.items()]


class Root:
    """A host in a temporary folder. Its bin/ comes first on the PATH."""

    os_family = "Debian"

    def __init__(self, test: unittest.TestCase) -> None:
        self.root = tempfile.mkdtemp(prefix="saltern-formula-")
        test.addCleanup(shutil.rmtree, self.root)
        self.lock_timeout = 120.0
        self.provider: Optional[str] = None
        self.env = {"PATH": f"{self.path('/bin')}:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": self.root}
        self.write("/proc/sys/kernel/random/boot_id", BOOT_ID + "\n")
        # Every root has these stand-ins, so that no test can reach the real commands.
        self.program("systemctl", "exit 1")
        self.program("shutdown", f'echo "$@" >> {self.path("/shutdown-calls")}')

    def path(self, name: str) -> str:
        return os.path.join(self.root, name.lstrip("/"))

    def write(self, name: str, text: str = "") -> None:
        os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
        with open(self.path(name), "w", encoding="utf-8") as file:
            file.write(text)

    def read(self, name: str) -> str:
        return self.host().read(name)

    def program(self, name: str, script: str) -> None:
        self.write(f"/bin/{name}", f"#!/bin/sh\n{script}\n")
        os.chmod(self.path(f"/bin/{name}"), 0o755)

    def host(self) -> Host:
        return Host(self.env, self.root, self.lock_timeout)

    def sh(self, *argv: str) -> str:
        """Run a command as the host's administrator would."""
        done = subprocess.run(
            argv, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
        if done.returncode != 0:
            raise AssertionError(f"{argv} failed:\n{done.stdout.decode()}")
        return done.stdout.decode()

    def message(self, action: str, **fields: Any) -> Dict[str, Any]:
        defaults: Reply = {"known": None, "pillar": {}, "test": False, "detach": False}
        defaults["owner"] = os.getpid()
        identity = {"minion_id": MINION, "os_family": self.os_family, "provider": self.provider}
        return {"action": action, **defaults, **identity, **fields}

    def call(self, action: str, **fields: Any) -> Reply:
        return cli.answer(self.host(), self.message(action, **fields))

    def status(self, known: Any = None) -> Reply:
        return self.call("status", known=known)

    def pending(self, field: str) -> Dict[str, Any]:
        return {package["key"]: package[field] for package in self.status()["packages"]}

    def dry_run(self, **pillar: Any) -> Reply:
        return self.call("apply", pillar=pillar, test=True)

    def apply(self, **pillar: Any) -> Reply:
        return self.call("apply", pillar=pillar)

    @contextlib.contextmanager
    def locked_by_another(self, name: str) -> Iterator[int]:
        """Hold a POSIX lock from another process, as a package manager would; yields its pid."""
        script = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.lockf(f, fcntl.LOCK_EX);"
        script += "print(flush=True); sys.stdin.read()"
        argv = [*PYTHON, "-c", script, self.path(name)]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout and holder.stdout.readline()
            yield holder.pid

    def snapshot(self) -> Dict[str, Tuple[int, int]]:
        """Return the size and modification time of every file."""
        names = [os.path.join(top, name) for top, _, files in os.walk(self.root) for name in files]
        return {name: (os.lstat(name).st_size, os.lstat(name).st_mtime_ns) for name in names}


class HostTest(unittest.TestCase):
    """Assertions on the replies of states."""

    maxDiff = None

    def assert_changes(
        self, reply: Reply, result: Optional[bool], changes: Dict[str, Tuple[str, str]]
    ) -> None:
        self.assertEqual((reply["result"], pairs(reply)), (result, changes), reply["comment"])
        self.assertEqual(reply["saltern"]["refused"], "")

    def assert_refused(self, reply: Reply, code: str, words: str = "") -> None:
        found = (reply["result"], reply["changes"], reply["saltern"]["refused"])
        self.assertEqual(found, (False, {}, code), reply["comment"])
        self.assertIn(words, reply["comment"])

    def assert_failed(self, reply: Reply, words: str) -> None:
        self.assert_refused(reply, "", words)
