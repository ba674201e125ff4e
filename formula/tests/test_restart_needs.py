"""Whether a host needs a reboot, and which services run old code."""

import unittest
from typing import Optional

from apt_root import AptRoot
from support import Root

from _saltern.model import Installed
from _saltern.restart_needs import kernel_need, stale_services


class KernelTest(unittest.TestCase):
    def booted(self, running: str, *installed: str) -> Root:
        root = Root(self)
        root.write("/proc/sys/kernel/osrelease", running + "\n")
        for release in installed:
            root.write(f"/boot/vmlinuz-{release}")
        return root

    def need(self, running: str, other: str) -> Optional[bool]:
        return kernel_need(self.booted(running, running, other).host(), [])[0]

    def test_a_newer_kernel_of_the_running_flavour_needs_a_reboot(self) -> None:
        for old, new in (
            ("6.1.0-9-amd64", "6.1.0-18-amd64"),
            ("6.12.43+deb13-amd64", "6.12.48+deb13+1-amd64"),
            ("6.1.0-18-cloud-amd64", "6.10.11+bpo-cloud-amd64"),
            ("6.6.51+rpt-rpi-2712", "6.6.62+rpt-rpi-2712"),
            ("6.8.0-45-generic", "6.11.0-9-generic"),
            ("5.14.0-362.el9.x86_64", "5.14.0-362.8.1.el9_3.x86_64"),
            ("5.14.0-362.8.1.el9_3.x86_64", "5.14.0-427.13.1.el9_4.x86_64"),
            ("6.8.5-301.fc40.x86_64", "6.11.4-301.fc41.x86_64"),
            ("5.14.21-150500.55.39-default", "6.4.0-150600.23.7-default"),
        ):
            with self.subTest(new):
                self.assertEqual((self.need(old, new), self.need(new, old)), (True, False))

    def test_other_flavours_do_not_count(self) -> None:
        for running, other in (
            ("6.6.51+rpt-rpi-2712", "6.6.51+rpt-rpi-v8"),
            ("6.1.0-9-amd64", "6.1.0-18-rt-amd64"),
            ("5.14.0-362.el9.x86_64", "5.14.0-427.el9.x86_64+debug"),
            ("5.14.0-362.el9.x86_64", "5.15.0-200.131.27.el9uek.x86_64"),
            ("5.14.0-362.el9.x86_64", "0-rescue-0123456789abcdef"),
        ):
            with self.subTest(other):
                self.assertIs(self.need(running, other), False)

    def test_the_reason_names_both_kernels(self) -> None:
        root = self.booted("5.14.0-1.el9.x86_64")
        root.write("/lib/modules/5.14.0-2.el9.x86_64/vmlinuz")
        reason = "Kernel 5.14.0-2.el9.x86_64 is installed, but 5.14.0-1.el9.x86_64 is running."
        self.assertEqual(kernel_need(root.host(), []), (True, [reason]))

    def test_a_container_skips_the_comparison(self) -> None:
        for name, text in (
            ("/proc/1/environ", "container=lxc\0"),
            ("/run/systemd/container", "lxc"),
        ):
            root = self.booted("6.8.12-4-pve", "6.8.12-5-pve")
            root.write(name, text)
            self.assertEqual(kernel_need(root.host(), []), (None, []))

    def test_a_kernel_from_outside_the_host_is_unknown(self) -> None:
        self.assertEqual(kernel_need(self.booted("6.1.0-hosted").host(), []), (None, []))

    def test_a_debian_rebuild_under_the_same_name_needs_a_reboot(self) -> None:
        root, name = self.booted("6.1.0-18-amd64", "6.1.0-18-amd64"), "linux-image-6.1.0-18-amd64"
        root.write(
            "/proc/sys/kernel/version", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)\n"
        )
        for version, wanted in (("6.1.76-1", False), ("6.1.76-2", True)):
            package = Installed(name, name, "amd64", version, "linux")
            self.assertIs(kernel_need(root.host(), [package])[0], wanted)

    def test_the_reboot_file_is_reported_with_its_packages(self) -> None:
        host = AptRoot(self)
        host.outdated("a")
        host.update()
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
                ("0::/user.slice/session-1.scope", "r-xp", "/usr/lib/libssl.so.3 (deleted)"),
            ),
            start=1,
        ):
            root.write(f"/proc/{pid}/cgroup", cgroup + "\n")
            root.write(f"/proc/{pid}/maps", f"7f00-7f01 {access} 00026000 fe:01 1234      {name}\n")

        self.assertIsNone(stale_services(root.host()))
        root.write("/run/systemd/system/.keep")
        self.assertEqual(stale_services(root.host()), ["nginx.service", "pg@15.service"])
