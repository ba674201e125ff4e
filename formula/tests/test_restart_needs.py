"""Whether a host needs a reboot, and which services run old code."""

import os
import time
import unittest
from typing import List

from apt_root import NATIVE, AptRoot
from support import Root, ticket
from systemd_stand_in import Systemd

from _saltern.restart_needs import stale_services

LIBC = "Updated since the last boot: libc6."


class RebootNeedTest(unittest.TestCase):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.install("libc6", "1", Architecture=NATIVE, Multi_Arch="same")
        self.host.publish("libc6", "2", Architecture=NATIVE, Multi_Arch="same")
        self.host.update()
        os.utime(self.host.path(f"/var/lib/dpkg/info/libc6:{NATIVE}.list"), (1000, 1000))
        self.boot("first", -100)

    def boot(self, boot_id: str, seconds_from_now: int) -> None:
        self.host.write("/proc/stat", f"btime {int(time.time()) + seconds_from_now}\n")
        self.host.write("/proc/sys/kernel/random/boot_id", boot_id)

    def reasons(self) -> List[str]:
        status = self.host.status()
        self.assertIs(status["reboot_required_file"], bool(status["reboot_reasons"]))
        return list(status["reboot_reasons"])

    def upgrade_by_hand(self) -> None:
        self.host.sh("apt-get", "--yes", "upgrade")

    def map_libc(self, pid: int, device: str, suffix: str, namespace: str = "pid:[1]") -> None:
        name = f"/usr/lib/x86_64-linux-gnu/libc.so.6{suffix}"
        self.host.write(f"/proc/{pid}/maps", f"7f00-7f01 r-xp 00026000 {device} 12    {name}\n")
        os.makedirs(self.host.path(f"/proc/{pid}/ns"))
        os.symlink(namespace, self.host.path(f"/proc/{pid}/ns/pid"))

    def test_a_glibc_update_wants_a_reboot_until_there_is_one(self) -> None:
        self.host.install("dbus", "1")  # new, so nothing runs an older one
        self.assertEqual(self.reasons(), [])
        self.upgrade_by_hand()
        self.assertEqual(self.reasons(), [LIBC])
        self.boot("second", 2)
        self.assertEqual(self.reasons(), [])

    def test_the_clock_neither_ends_nor_prolongs_the_need_after_a_run(self) -> None:
        self.host.apply()
        self.boot("first", 7200)
        self.assertIs(self.host.apply(run_id="nothing-left")["result"], True)
        self.assertEqual(self.reasons(), [LIBC])
        self.boot("second", -7200)
        self.assertEqual(self.reasons(), [])

        self.host.install("libc6", "3", Architecture=NATIVE, Multi_Arch="same")
        self.assertEqual(self.reasons(), [LIBC])

    def test_saltern_s_reboot_settles_another_s_update_whatever_the_clock_says(self) -> None:
        self.upgrade_by_hand()
        pillar = dict(ticket(), boot_ids={"web-01": "first"})
        self.assertIs(self.host.call("reboot", pillar=pillar)["result"], True)
        self.assertEqual(self.reasons(), [LIBC])
        self.boot("second", -7200)
        self.assertEqual(self.reasons(), [])

    def test_a_process_on_the_old_library_tells_what_the_clock_hides(self) -> None:
        self.map_libc(1, "fe:01", "")
        self.map_libc(2, "00:02", " (deleted)")  # from the initramfs
        self.map_libc(3, "fe:01", " (deleted)", namespace="pid:[2]")  # in a container
        self.assertEqual(self.reasons(), [])
        self.map_libc(4, "fe:01", " (deleted)")
        self.assertEqual(self.reasons(), [LIBC])

    def test_a_damaged_note_is_ignored(self) -> None:
        self.host.write("/var/lib/saltern-patch/core.json", "[")
        self.host.apply()
        self.assertEqual(self.reasons(), [LIBC])

    def test_a_host_back_on_its_old_kernel_still_wants_a_reboot_unless_it_is_pinned(self) -> None:
        host, old, new = self.host, "6.8.12-4-pve", "6.8.12-9-pve"
        host.write("/proc/sys/kernel/osrelease", old + "\n")
        for release in (old, new):
            host.write(f"/boot/vmlinuz-{release}")
        self.boot("second", 0)
        fields = ("kernelpkg_needs_reboot", "kernel_running", "kernel_pin")
        self.assertEqual(list(map(host.status().get, fields)), [True, old, None])

        host.write("/etc/kernel/proxmox-boot-pin", old + "\n")
        host.write("/run/reboot-required")
        host.write("/run/reboot-required.pkgs", f"linux-image-{new}\n")

        pin = {"pinned": old, "unused": new, "file": "/etc/kernel/proxmox-boot-pin"}
        self.assertEqual(list(map(host.status().get, fields)), [False, old, pin])
        self.assertEqual(self.reasons(), [])

    def test_the_reboot_file_is_reported_with_its_packages(self) -> None:
        host = self.host
        self.assertIs(host.status()["reboot_required_file"], False)
        host.write("/run/reboot-required")
        host.write("/run/reboot-required.pkgs", "libc6\ndbus\nlibc6\n")

        status = host.status()

        self.assertIs(status["reboot_required_file"], True)
        self.assertEqual(
            status["reboot_reasons"], ["/run/reboot-required exists, because of dbus, libc6."]
        )


class StaleServicesTest(unittest.TestCase):
    def test_services_that_map_deleted_code_are_listed(self) -> None:
        root = Root(self)
        self.assertIsNone(stale_services(root.host()))
        Systemd(self, root)
        for pid, (cgroup, access, name) in enumerate(
            (
                ("0::/init.scope", "r-xp", "/usr/lib/libc.so.6"),
                ("0::/system.slice/nginx.service", "r-xp", "/usr/lib/libssl.so.3 (deleted)"),
                (
                    "1:name=systemd:/system.slice/system-pg.slice/pg@15.service",
                    "r-xp",
                    "/usr/bin/pg (deleted)",
                ),
                ("0::/system.slice/fresh.service", "r-xp", "/usr/lib/libssl.so.3"),
                ("0::/system.slice/jit.service", "r-xp", "/memfd:code (deleted)"),
                ("0::/system.slice/data.service", "r--p", "/usr/lib/locale/archive (deleted)"),
                ("0::/user.slice/user-0.slice/user@0.service", "r-xp", "/bin/sh (deleted)"),
                ("0::/web.slice/shop.service", "r-xp", "/opt/shop/run (deleted)"),
                ("0::/user.slice/session-1.scope", "r-xp", "/usr/lib/libssl.so.3 (deleted)"),
            ),
            start=1,
        ):
            root.write(f"/proc/{pid}/cgroup", cgroup + "\n")
            root.write(f"/proc/{pid}/maps", f"7f00-7f01 {access} 00026000 fe:01 1234      {name}\n")

        self.assertEqual(
            {name: stale.files for name, stale in (stale_services(root.host()) or {}).items()},
            {
                "nginx.service": {"/usr/lib/libssl.so.3"},
                "pg@15.service": {"/usr/bin/pg"},
                "shop.service": {"/opt/shop/run"},
            },
        )

    def test_the_packages_of_that_code_are_named_or_else_not_known(self) -> None:
        host = AptRoot(self)
        for name, files in (("libz", "/lib/libz.so.1"), ("pg", "/usr/bin/pg"), ("vi", "/bin/vi")):
            host.install(name, "1")
            host.write(f"/var/lib/dpkg/info/{name}.list", files + "\n")
        host.publish("vi", "1")
        host.update()
        self.assertIsNone(host.status()["stale_packages"])
        Systemd(self, host)
        host.write("/proc/1/cgroup", "0::/system.slice/pg.service\n")

        def running(*names: str) -> object:
            host.write("/proc/1/maps", "".join(f"7f-80 r-xp 0 fe:01 12  {n}\n" for n in names))
            return host.status()["stale_packages"]

        self.assertEqual(running("/bin/vi"), [])
        replaced = ("/usr/lib/libz.so.1.2.13 (deleted)", "/usr/bin/pg.dpkg-new (deleted)")
        self.assertEqual(running(*replaced), ["libz", "pg"])
        self.assertIsNone(running(*replaced, "/opt/app/run (deleted)"))
