"""Services that stop after a change or a reboot, with a stand-in for systemd."""

import os
import threading
from typing import Any, Callable, Dict, List
from unittest import mock

from apt_root import AptRoot
from support import HostTest, Root, ticket
from systemctl_stand_in import STOPPED, started_now
from systemd_stand_in import FAILED, Systemd

from _saltern import runs, units
from _saltern.errors import HostError

LOOPING = {"ActiveState": "activating", "SubState": "auto-restart", "NRestarts": "3"}


class WatchTest(HostTest):
    def setUp(self) -> None:
        self.host = Root(self)
        self.systemd = Systemd(self, self.host)

    def stopped_by(self, change: Callable[[], object]) -> List[str]:
        host = self.host.host()
        with units.watched(host, runs.Run.claim(host, "run-1", "apply")) as stopped:
            change()
        return stopped

    def test_what_may_rightly_end_is_told_from_what_may_not(self) -> None:
        oneshot = {"Type": "oneshot", "SubState": "exited"}
        bus = {"Type": "dbus", "BusName": "org.example"}
        # For each unit: what it was, what becomes of it, and whether that fails the run.
        cases: Dict[str, Any] = {
            "crashed": ({}, FAILED, True),
            "stopped": ({}, STOPPED, True),
            "looping": ({}, LOOPING, True),
            "bad-unit-file": ({}, dict(STOPPED, LoadState="bad-setting"), True),
            "script": ({"SourcePath": "/etc/init.d/script"}, STOPPED, True),
            "firewall": (oneshot, FAILED, True),
            "enabled-on-bus": (bus, STOPPED, True),
            "socket-crashed": ({"TriggeredBy": "up.socket"}, FAILED, True),
            "socket-gone-too": ({"TriggeredBy": "down.socket"}, STOPPED, True),
            "untouched": ({}, {}, False),
            "restarted": ({}, started_now(), False),
            "looping-already": (dict(started_now(), NRestarts="4"), FAILED, False),
            "down-already": (FAILED, FAILED, False),
            "oneshot": (oneshot, STOPPED, False),
            "idle-on-bus": (dict(bus, WantedBy=""), STOPPED, False),
            "socket-idle": ({"TriggeredBy": "up.socket"}, STOPPED, False),
            "timer": ({"TriggeredBy": "a.timer"}, FAILED, False),
            "transient": ({"Transient": "yes"}, FAILED, False),
            "user@1000": ({}, STOPPED, False),
            "removed": ({}, dict(STOPPED, LoadState="not-found"), False),
            "removed-masked": ({}, dict(STOPPED, LoadState="masked"), False),
            "removed-but-script": ({}, dict(STOPPED, SourcePath="/etc/init.d/a"), False),
        }
        self.systemd.add("up.socket")
        for name, (before, _, _) in cases.items():
            self.systemd.add(f"{name}.service", **before)

        def change() -> None:
            for name, (_, after, _) in cases.items():
                self.systemd.change(f"{name}.service", **after)

        expected = sorted(f"{name}.service" for name in cases if cases[name][2])
        with mock.patch.multiple(units, GRACE_SECONDS=600, SETTLE_SECONDS=0):
            self.assertEqual(self.stopped_by(change), expected)

    def test_a_service_gets_time_to_crash_and_time_to_come_up(self) -> None:
        self.systemd.add("crashes.service")
        self.systemd.add("slow.service")

        def later() -> None:
            self.systemd.change("crashes.service", **FAILED)
            self.systemd.change("slow.service", ActiveState="active", Job="")

        def change() -> None:
            self.systemd.change("crashes.service", **started_now())
            self.systemd.change("slow.service", Job="17", **STOPPED)
            threading.Timer(0.3, later).start()

        with mock.patch.multiple(units, GRACE_SECONDS=60, SETTLE_SECONDS=60):
            self.assertEqual(self.stopped_by(change), ["crashes.service"])

    def test_a_service_between_two_crashes_is_not_up(self) -> None:
        self.systemd.add("loop.service")
        with mock.patch.multiple(units, GRACE_SECONDS=60, SETTLE_SECONDS=0):
            found = self.stopped_by(
                lambda: self.systemd.change("loop.service", NRestarts="9", **started_now())
            )
        self.assertEqual(found, ["loop.service"])

    def test_a_systemd_that_stops_answering_is_no_success(self) -> None:
        self.systemd.add("a.service")
        self.assertEqual(
            self.stopped_by(lambda: self.host.write("/systemd-is-away")), ["init.scope"]
        )
        with self.assertRaisesRegex(HostError, "Failed to connect"):
            units.watch(self.host.host())


class ApplyTest(HostTest):
    def test_an_update_that_stops_a_service_fails_and_still_tells_its_changes(self) -> None:
        host = AptRoot(self)
        systemd = Systemd(self, host)
        systemd.add("a.service")
        host.install("a", "1")
        host.publish("a", "2", postinst=systemd.command("a.service", **FAILED))

        reply = host.apply(run_id="run-1")

        self.assert_changes(reply, False, {"a": ("1", "2")})
        for found in (reply["saltern"], host.status()["runs"][0]):
            self.assertEqual((found["failed"], found["stopped_units"]), ("units", ["a.service"]))
        log = host.call("status", run="run-1", log=True)["run"]["log"]
        self.assertRegex(
            log, "(?s)Setting up a .*last words of --unit=a.service.*1 package changed"
        )


class RebootTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.systemd = Systemd(self, self.host)
        self.systemd.add("app.service")
        self.assertIs(self.host.call("reboot", pillar=ticket())["result"], True)
        self.host.write("/proc/sys/kernel/random/boot_id", "another\n")

    def record(self) -> Dict[str, Any]:
        return runs.recent(self.host.host())[0]

    def test_the_run_lasts_as_long_as_the_boot_and_then_is_not_judged_again(self) -> None:
        self.host.write("/booting")
        self.systemd.change("app.service", **STOPPED)
        self.assertEqual(self.record()["state"], "running")
        os.remove(self.host.path("/booting"))
        self.systemd.change("app.service", ActiveState="active")
        self.assertEqual(self.record()["state"], "succeeded")
        self.systemd.change("app.service", **FAILED)
        self.assertEqual(self.record()["state"], "succeeded")

    def test_a_service_that_does_not_come_back_fails_it(self) -> None:
        self.systemd.change("app.service", **FAILED)
        record = self.record()
        found = (record["state"], record["failed"], record["stopped_units"])
        self.assertEqual(found, ("failed", "units", ["app.service"]))
        log = self.host.call("status", run="run-1", log=True)["run"]["log"]
        self.assertEqual(log.count("last words of --unit=app.service"), 1)

    def test_a_boot_that_never_ends_is_judged_all_the_same(self) -> None:
        self.host.write("/booting")
        self.systemd.change("app.service", **LOOPING)
        self.assertEqual(self.record()["state"], "running")
        with mock.patch.object(units, "BOOT_SECONDS", 0):
            self.assertEqual(self.record()["stopped_units"], ["app.service"])
