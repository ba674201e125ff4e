"""Restarting what runs old code, with a stand-in for systemd."""

import time
from typing import Any, Dict, List
from unittest import mock

from apt_root import AptRoot
from support import HostTest, Reply, ticket
from systemd_stand_in import FAILED, Systemd

from _saltern.detect import find_manager
from _saltern.model import Change
from _saltern.restart import would_restart

OLD = "/usr/lib/libssl.so.3 (deleted)"
MINION = "salt-minion.service"


def names(reply: Reply) -> List[str]:
    return [step["name"] for step in reply["saltern"].get("steps", [])]


def spared(reply: Reply) -> Dict[str, str]:
    return {entry["name"]: entry["why"] for entry in reply["saltern"].get("spared", [])}


class RestartTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.outdated("libssl3")
        self.host.update()
        self.systemd = Systemd(self, self.host)

    def preview(self, **pillar: Any) -> Reply:
        return self.host.call("remedy", pillar={"remedy": "restart", **pillar}, test=True)

    def restart(self, *units: str, **pillar: Any) -> Reply:
        steps = [{"action": "restart", "name": name, "version": ""} for name in units]
        fields = {"remedy": "restart", "steps": steps, **ticket(), **pillar}
        return self.host.call("remedy", pillar=fields)

    def test_stale_services_restart_once_with_systemd_first_and_the_minion_last(self) -> None:
        self.host.write("/proc/1/maps", f"7f-80 r-xp 0 fe:01 12  {OLD}\n")
        for name in (MINION, "ssh.service", "app.service"):
            self.systemd.add(name, OLD)
        self.systemd.add("fresh.service", "/usr/lib/libssl.so.3")
        order = ["init.scope", "app.service", "ssh.service", MINION]

        preview = self.preview()
        self.assertEqual((preview["result"], names(preview)), (None, order))
        self.assertEqual(self.systemd.restarted(), [])

        reply = self.restart(*sorted(order))
        self.assertEqual((reply["result"], names(reply)), (True, order), reply["comment"])
        self.assert_refused(self.restart(*order), "repeat")
        self.assertEqual(self.systemd.restarted(), order)
        status = self.host.status()
        self.assertEqual(status["stale_services"], [])
        self.assertEqual(status["runs"][0]["kind"], "remedy")
        self.assertEqual(status["runs"][0]["steps"], reply["saltern"]["steps"])
        self.assert_changes(self.preview(), True, {})

    def test_only_what_was_reviewed_and_is_still_stale_restarts(self) -> None:
        self.systemd.add("a.service", OLD)
        self.systemd.add("unreviewed.service", OLD)
        self.systemd.add("fresh.service", "/usr/bin/fresh")
        self.assert_changes(self.restart(run_id="empty"), True, {})
        self.assertEqual(names(self.restart("a.service", "fresh.service", "--now")), ["a.service"])
        self.assertEqual(self.systemd.restarted(), ["a.service"])

    def test_a_real_run_needs_steps_and_a_ticket_in_time(self) -> None:
        self.systemd.add("a.service", OLD)
        reply = self.host.call("remedy", pillar={"remedy": "restart", **ticket()})
        self.assert_refused(reply, "bad_request", "needs steps")
        self.assert_refused(self.restart("a.service", start_by=1), "late")
        self.assert_refused(self.preview(remedy="reformat"), "bad_request", "one of")
        self.assert_refused(self.preview(names=["a"]), "bad_request", "takes no names")
        self.assertEqual(self.systemd.restarted(), [])

    def test_the_never_list_covers_aliases_and_what_a_restart_would_drag_along(self) -> None:
        self.systemd.add("dbus-broker.service", OLD, Names="dbus-broker.service dbus.service")
        self.systemd.add("containerd.service", OLD, RequiredBy="middle.service")
        self.systemd.add("middle.service", "/usr/bin/middle", BoundBy="docker.service")
        self.systemd.add("docker.service", "/usr/bin/dockerd")
        self.systemd.add("ifup@eth0.service", OLD)
        units = ["containerd.service", "dbus-broker.service", "ifup@eth0.service"]

        reply = self.restart(*units, never=["dbus.service", "docker", "ifup@*"])

        self.assertEqual(spared(reply), dict.fromkeys(units, "never_restart"))
        self.assertEqual(self.systemd.restarted(), [])

    def test_what_a_restart_cannot_cure_needs_a_reboot_and_jobs_are_left_to_end(self) -> None:
        add = self.systemd.add
        add("auditd.service", OLD, RefuseManualStop="yes")
        add("run-r1.service", OLD, Transient="yes")
        add("removed.service", OLD, LoadState="not-found")
        add("ifup.service", OLD, Type="oneshot", SubState="exited")
        add("libvirtd.service", "/usr/sbin/libvirtd", KillMode="process")
        self.systemd.spawn("libvirtd.service", OLD)
        hopeless = [f"{n}.service" for n in ("auditd", "ifup", "libvirtd", "removed", "run-r1")]
        add("backup.service", OLD, TriggeredBy="backup.timer")
        add("job.service", OLD, Type="oneshot", ActiveState="activating")
        add("sshd@3-10.0.0.1:22-10.0.0.2:5000.service", OLD, TriggeredBy="sshd.socket")
        add("java.service", "/opt/tomcat/temp/libjni123.so (deleted)")

        status, preview = self.host.status(), self.preview()

        self.assertEqual(
            (status["stale_services"], status["reboot_only_services"]), (hopeless,) * 2
        )
        self.assertEqual(spared(preview), dict.fromkeys(hopeless, "needs_reboot"))
        self.assertEqual(names(preview), [])

    def test_a_unit_that_went_with_another_is_not_restarted_again(self) -> None:
        self.systemd.add("a.service", OLD, RequiredBy="b.service")
        self.systemd.add("b.service", OLD)
        self.assertIs(self.restart("a.service", "b.service")["result"], True)
        self.assertEqual(self.systemd.restarted(), ["a.service", "b.service"])

    def test_what_a_restart_takes_along_is_in_the_plan_or_keeps_it_from_happening(self) -> None:
        self.systemd.add("redis.service", OLD, RequiredBy="shop.service")
        self.systemd.add("shop.service")
        self.assertEqual(names(self.preview()), ["redis.service", "shop.service"])
        reply = self.restart("redis.service")
        self.assertEqual(reply["saltern"]["spared"], [{"name": "redis.service", "why": "stale"}])
        self.assertEqual(self.systemd.restarted(), [])

    def test_a_failed_restart_ends_the_run_and_the_log_says_why(self) -> None:
        self.systemd.add("a.service", OLD)
        self.systemd.add("b.service", OLD, after=dict(FAILED, error="Job for b.service failed"))
        self.systemd.add("c.service", OLD)

        reply = self.restart("a.service", "b.service", "c.service")

        self.assertEqual((reply["result"], names(reply)), (False, ["a.service"]))
        self.assertEqual(reply["saltern"]["stopped_units"], ["b.service"])
        self.assertEqual(self.systemd.restarted(), ["a.service", "b.service"])
        log = self.host.call("status", run="run-1", log=True)["run"]["log"]
        self.assertIn("last words of --unit=b.service", log)
        self.assertIn("Job for b.service failed", log)

    def test_the_minion_stays_up_if_a_service_dies_after_its_restart(self) -> None:
        self.systemd.add("a.service", OLD, after=FAILED)
        self.systemd.add(MINION, OLD)
        reply = self.restart("a.service", MINION)
        self.assertEqual((reply["result"], reply["saltern"]["failed"]), (False, "units"))
        self.assertEqual(self.systemd.restarted(), ["a.service"])

    def test_a_service_that_a_run_stopped_is_started_again_and_must_stay_up(self) -> None:
        self.systemd.add("a.service", OLD, after=FAILED)
        self.restart("a.service")
        self.systemd.add("crashed-by-itself.service", **FAILED)
        self.systemd.add("z.service", OLD)
        manager = find_manager(self.host.host(), "Debian", None)
        self.assertEqual(would_restart(manager, {}), ["z.service"])
        manager.backwards = True
        self.assertEqual(would_restart(manager, {}), ["a.service", "z.service"])
        self.assertEqual(names(self.preview()), ["z.service", "a.service"])
        self.assertEqual(spared(self.preview(never=["a"])), {"a.service": "never_restart"})

        again = self.restart("a.service", run_id="again")
        self.assertEqual(again["saltern"]["stopped_units"], ["a.service"])

        self.systemd.change("a.service", after={})
        self.assertIs(self.restart("a.service", run_id="mended")["result"], True)
        self.assertEqual(self.systemd.restarted(), ["a.service"] * 3)

        on_purpose = str(int(time.monotonic() * 1e6))
        self.systemd.change("a.service", InactiveEnterTimestampMonotonic=on_purpose, **FAILED)
        with mock.patch("time.time", return_value=time.time() + 600):
            self.assertEqual(names(self.preview()), ["z.service"])

    def test_a_restart_without_effect_fails(self) -> None:
        self.systemd.add("a.service", OLD, after={"still_stale": True})
        self.assert_failed(self.restart("a.service"), "still runs the old /usr/lib/libssl.so.3")

    def test_a_host_without_systemd_is_not_told_that_all_is_well(self) -> None:
        self.host = AptRoot(self)
        self.assert_failed(self.preview(), "only under systemd")

    def test_a_preview_names_what_is_stale_and_what_the_changes_would_make_so(self) -> None:
        self.host.write("/var/lib/dpkg/info/libssl3.list", "/lib/libssl.so.3\n")
        self.systemd.add("nginx.service", "/usr/sbin/nginx", "/usr/lib/libssl.so.3")
        self.systemd.add("cron.service", "/usr/sbin/cron")
        self.systemd.add("stale.service", "/usr/bin/stale (deleted)")
        manager = find_manager(self.host.host(), "Debian", None)

        found = would_restart(manager, {"libssl3:i386": Change("1", "2")})

        self.assertEqual(found, ["nginx.service", "stale.service"])
        self.assertEqual(would_restart(manager, {"other": Change("1", "2")}), ["stale.service"])
