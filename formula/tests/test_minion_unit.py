"""A package script that stops the minion, with real dpkg and a stand-in for systemctl."""

import json
import signal
import subprocess
import time
from typing import List, Optional

from apt_root import AptRoot
from support import MODULES, PYTHON, HostTest

UPGRADE = {"salt-minion": ("1", "2")}


class MinionUnitTest(HostTest):
    def setUp(self) -> None:
        self.host = host = AptRoot(self)
        host.write("/run/systemd/system/salt-minion.service", "active\n")
        units = host.path("/run/systemd/system")
        host.program(
            "systemctl",
            f"""case $1 in
            is-active) cat {units}/$2 || echo inactive;;
            start) [ ! -e {units}/broken ] && echo active > {units}/$2;;
            esac""",
        )
        host.install("salt-minion", "1")
        host.publish("salt-minion", "2", postinst=f"echo inactive > {units}/salt-minion.service")

    def unit(self) -> str:
        return self.host.read("/run/systemd/system/salt-minion.service").strip()

    def test_a_minion_that_its_upgrade_stopped_is_started(self) -> None:
        self.assert_changes(self.host.apply(), True, UPGRADE)
        self.assertEqual(self.unit(), "active")

    def test_a_minion_that_was_stopped_before_stays_stopped(self) -> None:
        self.host.write("/run/systemd/system/salt-minion.service", "inactive\n")
        self.assert_changes(self.host.apply(), True, UPGRADE)
        self.assertEqual(self.unit(), "inactive")

    def test_a_minion_that_does_not_start_fails_the_run(self) -> None:
        self.host.write("/run/systemd/system/broken")
        reply = self.host.apply()
        self.assert_changes(reply, False, UPGRADE)
        self.assertIn("stopped salt-minion.service, which does not start", reply["comment"])


class RestartTest(HostTest):
    """The minion is restarted while a package script runs, with sleeps for it and its job."""

    def restart_during_apply(self, cgroup: str) -> List[Optional[int]]:
        """Return how the job and the minion ended, if they did."""
        host = AptRoot(self)
        job, minion = (subprocess.Popen(["sleep", "600"]) for _ in range(2))
        for process in (job, minion):
            self.addCleanup(process.wait)
            self.addCleanup(process.kill)
            host.write(f"/proc/{process.pid}/cgroup", f"0::{cgroup}\n")
        host.write(f"/proc/{job.pid}/status", f"Pid:\t{job.pid}\nPPid:\t{minion.pid}\n")
        state = host.path("/state")
        host.write("/state", "active\n")
        host.program("systemctl", f"cat {state}")
        host.install("a", "1")
        host.publish("a", "2", postinst=f"echo deactivating >{state}; sleep 5")
        reply = subprocess.check_output(
            [*PYTHON, "-c", f"from _saltern.cli import main; main({host.root!r})"],
            input=json.dumps(host.message("apply", detach=True, owner=job.pid)).encode(),
            env=host.env,
            cwd=MODULES,
        )
        self.assert_changes(json.loads(reply.decode())["value"], True, {"a": ("1", "2")})
        time.sleep(0.5)  # for the last signal to arrive
        return [job.poll(), minion.poll()]

    def test_the_job_and_a_minion_that_lingers_are_ended(self) -> None:
        ends = self.restart_during_apply("/system.slice/salt-minion.service")
        self.assertEqual(ends, [-signal.SIGTERM, -signal.SIGKILL])

    def test_a_caller_outside_the_minion_keeps_waiting(self) -> None:
        ends = self.restart_during_apply("/user.slice/user-0.slice/session-1.scope")
        self.assertEqual(ends, [None, None])
