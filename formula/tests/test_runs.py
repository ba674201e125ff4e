"""Run ids, records, reboots, and a transaction that outlives its caller."""

import json
import os
import signal
import subprocess
import time
from typing import Any, List
from unittest import mock

from apt_root import AptRoot
from support import MINION, MODULES, PYTHON, HostTest, pairs, plan, ticket, wait_until

from _saltern import runs
from _saltern.errors import HostError

UPGRADE = {"a": ("1", "2")}


class RunTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.outdated("a")
        self.host.update()

    def apply(self, run_id: str = "run-1", **fields: Any) -> Any:
        return self.host.apply(**{"plan": plan(UPGRADE), **ticket(run_id), **fields})

    def states(self) -> List[str]:
        return [run["state"] for run in runs.recent(self.host.host())]


class AdmissionTest(RunTest):
    def test_a_run_is_recorded_and_never_runs_again(self) -> None:
        start = int(time.time())
        self.assert_changes(self.apply(), True, UPGRADE)
        self.host.install("a", "1")

        self.assert_refused(self.apply(), "repeat", "succeeded")
        self.assert_refused(self.host.dry_run(run_id="run-1"), "repeat")

        self.assertEqual(self.host.versions(), {"a": "1"})
        [run] = self.host.status()["runs"]
        self.assertEqual(
            (run["run_id"], run["kind"], run["state"]), ("run-1", "apply", "succeeded")
        )
        self.assertEqual(pairs(run), UPGRADE)
        self.assertTrue(start <= run["started_epoch"] <= run["finished_epoch"])

    def test_late_and_misdirected_runs_are_refused_and_use_up_their_id(self) -> None:
        self.assert_refused(self.apply("late", start_by=time.time() - 1), "late")
        self.assert_refused(self.apply("rebooted", boot_ids={MINION: "other"}), "boot_mismatch")
        self.assert_refused(self.apply("elsewhere", boot_ids={}), "boot_mismatch")
        self.assert_refused(self.apply("late"), "repeat", "refused")

        self.assertEqual(self.states(), ["refused"] * 3)
        self.assertEqual(self.host.versions(), {"a": "1"})

    def test_a_run_that_becomes_late_while_it_prepares_is_refused(self) -> None:
        host, real = self.host, time.time
        hook = f'APT::Update::Post-Invoke {{ "touch {host.path("/refreshed")}"; }};'
        host.write("/etc/apt/apt.conf.d/hook", hook)
        with mock.patch(
            "time.time", lambda: real() + 7200 * os.path.exists(host.path("/refreshed"))
        ):
            self.assert_refused(self.apply(), "late")
        self.assertEqual(host.versions(), {"a": "1"})

    def test_a_real_run_with_a_plan_needs_its_whole_ticket(self) -> None:
        for missing in ticket():
            fields = {name: value for name, value in ticket().items() if name != missing}
            self.assert_refused(
                self.host.apply(plan=plan(UPGRADE), **fields), "bad_request", missing
            )

    def test_a_dry_run_does_not_use_up_the_id(self) -> None:
        self.assert_changes(self.host.dry_run(plan=plan(UPGRADE), **ticket()), None, UPGRADE)
        self.assert_changes(self.apply(), True, UPGRADE)

    def test_ten_runs_are_reported_and_older_ids_stay_used(self) -> None:
        for number in range(12):
            runs.Run.claim(self.host.host(), f"run-{number}", "apply").finish("succeeded", "")
            os.utime(
                self.host.path(f"/var/lib/saltern-patch/runs/run-{number}.json"), (number,) * 2
            )

        reported = [run["run_id"] for run in self.host.status()["runs"]]

        self.assertEqual(reported, [f"run-{number}" for number in range(11, 1, -1)])
        self.assert_refused(self.apply("run-0"), "repeat")

    def test_a_run_that_cannot_be_recorded_does_not_start(self) -> None:
        self.host.write("/var/lib/saltern-patch/runs", "not a folder")
        self.assert_failed(self.apply(), "saltern-patch/runs")
        self.assertEqual(self.host.versions(), {"a": "1"})

    def test_a_record_without_the_fields_of_a_refusal_loads(self) -> None:
        self.apply()
        name = "/var/lib/saltern-patch/runs/run-1.json"
        record = json.loads(self.host.read(name))
        del record["busy_with"]
        self.host.write(name, json.dumps(record))

        [run] = self.host.status()["runs"]

        self.assertEqual((run["state"], run["busy_with"]), ("succeeded", ""))

    def test_a_damaged_record_is_an_error_and_still_blocks_its_id(self) -> None:
        self.host.write("/var/lib/saltern-patch/runs/run-1.json", "{")
        with self.assertRaisesRegex(HostError, "run-1.json is damaged"):
            self.host.status()
        self.assert_failed(self.apply(), "damaged")


class DetachedTest(RunTest):
    def start(self) -> None:
        """Start a real run, kill its caller's process group, and leave it in a postinst."""
        host, self.flag = self.host, self.host.path("/in-postinst")
        host.withdraw("a", "2")
        host.publish(
            "a", "2", postinst=f"touch {self.flag}; while [ -e {self.flag} ]; do sleep 0.05; done"
        )
        program = f"from _saltern.cli import main; main({host.root!r})"
        message = host.message("apply", pillar=dict(ticket(), plan=plan(UPGRADE)), detach=True)
        with subprocess.Popen(
            ["sh", "-c", '"$@"; sleep 600', "caller", *PYTHON, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=host.env,
            cwd=MODULES,
            start_new_session=True,
        ) as caller:
            try:
                assert caller.stdin
                caller.stdin.write(json.dumps(message).encode())
                caller.stdin.close()
                wait_until(lambda: os.path.exists(self.flag), "the postinst")
            finally:
                os.killpg(caller.pid, signal.SIGKILL)

    def test_the_transaction_finishes_and_is_recorded_without_its_caller(self) -> None:
        self.start()
        self.assertTrue(self.host.status()["running"])
        reply = self.host.dry_run()
        self.assert_refused(reply, "busy", "another Saltern run")
        self.assertEqual(reply["saltern"]["busy_with"], "another Saltern run")

        os.remove(self.flag)
        wait_until(lambda: self.states() != ["running"], "the run")

        status = self.host.status()
        self.assertEqual((status["running"], status["half_configured"]), (False, []))
        self.assertEqual((self.states(), pairs(status["runs"][0])), (["succeeded"], UPGRADE))

    def test_a_killed_transaction_reads_as_interrupted(self) -> None:
        self.start()
        record = json.loads(self.host.read("/var/lib/saltern-patch/runs/run-1.json"))

        os.killpg(record["pid"], signal.SIGKILL)
        wait_until(lambda: self.states() != ["running"], "the run")

        self.assertEqual(self.states(), ["interrupted"])
        self.assertEqual(self.host.status()["half_configured"], ["a"])
        self.assert_failed(self.host.dry_run(), "dpkg was interrupted")
        self.assert_refused(self.apply(), "repeat", "interrupted")


class RebootTest(RunTest):
    def reboot(self, **fields: Any) -> Any:
        return self.host.call("reboot", pillar={**ticket("reboot-1"), **fields})

    def requests(self) -> List[str]:
        return self.host.read("/shutdown-calls").splitlines()

    def later(self, *, new_boot: bool, seconds: int = 0) -> List[str]:
        """Return the runs' states once the process that asked for the reboot has ended."""
        if new_boot:
            self.host.write("/proc/sys/kernel/random/boot_id", "another\n")
        with mock.patch("time.time", return_value=time.time() + seconds):
            return self.states()

    def schedule(self) -> None:
        done = subprocess.run(
            [*PYTHON, "-c", f"from _saltern.cli import main; main({self.host.root!r})"],
            input=json.dumps(self.host.message("reboot", pillar=ticket("reboot-1"))).encode(),
            stdout=subprocess.PIPE,
            env=self.host.env,
            cwd=MODULES,
            check=True,
        )
        self.assert_changes(json.loads(done.stdout.decode())["value"], True, {})

    def test_it_is_delayed_happens_once_and_ends_with_a_new_boot_id(self) -> None:
        self.schedule()

        self.assertEqual(self.later(new_boot=False), ["running"])
        self.assert_refused(self.reboot(), "repeat")
        self.assert_refused(self.host.dry_run(), "busy", "about to reboot")
        self.assertEqual(self.later(new_boot=True), ["succeeded"])
        self.assertEqual(self.requests(), ["-r +1 Saltern is rebooting this host (run reboot-1)."])

    def test_a_reboot_that_never_comes_fails_and_frees_the_host(self) -> None:
        self.schedule()
        self.assertEqual(self.later(new_boot=False, seconds=runs.REBOOT_TIMEOUT + 1), ["failed"])

    def test_a_failing_shutdown_command_is_a_failed_run(self) -> None:
        self.host.program("shutdown", "echo Operation inhibited >&2; exit 1")
        self.assert_failed(self.reboot(), "Operation inhibited")
        self.assertEqual(self.states(), ["failed"])

    def test_refusals_and_dry_runs_do_not_reboot(self) -> None:
        self.assert_refused(self.host.call("reboot"), "bad_request")
        self.assert_refused(self.reboot(run_id="a", start_by=1), "late")
        self.assert_refused(self.reboot(run_id="b", boot_ids={MINION: "other"}), "boot_mismatch")
        self.assert_changes(self.host.call("reboot", pillar=ticket(), test=True), None, {})
        self.host.lock_timeout = 0
        with self.host.locked_by_another("/var/lib/dpkg/lock-frontend"):
            self.assert_refused(self.reboot(run_id="c"), "busy")
        self.assertEqual(self.requests(), [])
