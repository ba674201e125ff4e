"""How long a run waits for a package lock, and whom it blames."""

import os
from unittest import mock

from apt_root import AptRoot
from support import HostTest, ticket

from _saltern import locks
from _saltern.errors import RefusedError

FRONTEND, LISTS = "/var/lib/dpkg/lock-frontend", "/var/lib/apt/lists/lock"


class LockTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.outdated("a")
        patch = mock.patch("_saltern.host.BRIEF_LOCK_TIMEOUT", 0.05)
        patch.start()
        self.addCleanup(patch.stop)

    def test_a_dry_run_and_a_run_with_an_id_soon_name_the_holder(self) -> None:
        host = self.host
        for lock in (FRONTEND, LISTS):
            with self.subTest(lock), host.locked_by_another(lock) as pid:
                with open(f"/proc/{pid}/comm", encoding="utf-8") as file:
                    who = f"{file.read().strip()} (pid {pid})"
                for reply in (host.dry_run(), host.apply(**ticket(os.path.basename(lock)))):
                    self.assert_refused(reply, "busy", f"After 0.05 seconds, {who} still held")
                    self.assertEqual(reply["saltern"]["busy_with"], who)
                self.assertIn(who, [run["busy_with"] for run in host.status()["runs"]])
        self.assertEqual(host.versions(), {"a": "1"})

    def test_a_reboot_soon_names_the_holder(self) -> None:
        host = self.host
        host.lock_timeout = 0.2
        with host.locked_by_another(FRONTEND) as pid:
            who = locks.describe_holder(pid)
            for test in (True, False):
                reply = host.call("reboot", pillar=ticket(), test=test)
                self.assert_refused(reply, "busy", f"After 0.05 seconds, {who} still held")
                self.assertEqual(reply["saltern"]["busy_with"], who)
        host.update()
        [run] = host.status()["runs"]
        self.assertEqual((run["state"], run["refused"], run["busy_with"]), ("refused", "busy", who))
        self.assertEqual(host.read("/shutdown-calls"), "")

    def test_a_hook_does_not_wait_for_the_package_lock(self) -> None:
        self.host.lock_timeout = 0
        pillar = dict(ticket(), hook="drain")
        with self.host.locked_by_another(FRONTEND):
            reply = self.host.call("begin_hook", pillar=pillar, owner=os.getpid())
        self.assert_changes(reply, True, {})

    def test_what_nobody_will_retry_waits_in_full(self) -> None:
        host = self.host
        host.lock_timeout = 0.2
        with host.locked_by_another(FRONTEND):
            self.assert_refused(host.apply(), "busy", "After 0.2 seconds")
        with host.locked_by_another(LISTS):
            self.assert_refused(host.call("refresh"), "busy", "After 0.2 seconds")

    def test_a_pid_file_names_its_holder(self) -> None:
        self.host.lock_timeout = 0
        self.host.write("/run/zypp.pid", f"{os.getpid()}\n")
        with self.assertRaises(RefusedError) as caught:
            self.host.host().wait_for_lock(lambda: False, "/run/zypp.pid")
        self.assertRegex(caught.exception.busy_with, rf"^\S+ \(pid {os.getpid()}\)$")

    def test_each_tool_s_complaint_gives_the_pid(self) -> None:
        for complaint in (
            "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 812 (apt-get)",
            "metadata already locked by 812",
            "Existing lock /var/run/yum.pid: another copy is running as pid 812.",
            "System management is locked by the application with pid 812 (zypper).",
        ):
            self.assertEqual(locks.holder_named_in(complaint), 812, complaint)
        self.assertEqual(locks.describe_holder(locks.holder_named_in("locked")), "another program")
