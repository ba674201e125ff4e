"""Whether a host runs the kernel that a reboot would give it."""

import unittest
from typing import Optional

from support import Root

from _saltern.kernels import kernel_need
from _saltern.model import Installed

PIN = "/etc/kernel/proxmox-boot-pin"


def rpm(name: str, release: str) -> Installed:
    """Return a package of the build that a Red Hat style release names."""
    version, _, arch = release.partition("+")[0].rpartition(".")
    return Installed(name, name, arch, f"0:{version}", "kernel")


class KernelTest(unittest.TestCase):
    def booted(self, running: str, *installed: str) -> Root:
        root = Root(self)
        root.write("/proc/sys/kernel/osrelease", running + "\n")
        for release in installed:
            root.write(f"/boot/vmlinuz-{release}")
        return root

    def need(self, running: str, other: str) -> Optional[bool]:
        return kernel_need(self.booted(running, running, other).host(), []).wanted

    def test_a_newer_kernel_of_the_running_flavour_needs_a_reboot(self) -> None:
        for old, new in (
            ("6.1.0-9-amd64", "6.1.0-18-amd64"),
            ("6.12.43+deb13-amd64", "6.12.48+deb13+1-amd64"),
            ("6.1.0-18-cloud-amd64", "6.10.11+bpo-cloud-amd64"),
            ("6.6.51+rpt-rpi-2712", "6.6.62+rpt-rpi-2712"),
            ("6.1.0-rpi7-rpi-v8", "6.1.0-rpi8-rpi-v8"),
            ("6.1.0-rpi8-rpi-2712", "6.6.20+rpt-rpi-2712"),
            ("6.1.0-37-amd64", "6.12.43+deb13-amd64"),
            ("6.12.48+deb13-amd64", "6.12.48+deb13+1-amd64"),
            ("5.10.0-28-amd64", "6.1.0-0.deb11.17-amd64"),
            ("6.8.12-9-pve", "6.14.8-2-bpo12-pve"),
            ("6.6.8-x64v3-xanmod1", "6.6.8-x64v3-xanmod2"),
            ("4.18.0-513.5.1.rt7.307.el8_9.x86_64", "4.18.0-553.8.1.rt7.349.el8_10.x86_64"),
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
            ("6.1.0-9-amd64", "6.1.0-18-amd64.old"),
            ("6.8.0-45-generic", "6.8.0-47-generic-64k"),
            ("6.1.0-9-686", "6.1.0-18-686-pae"),
            ("6.1.0-9-686-pae", "6.1.0-18-686"),
            ("6.4.0-150600.23.7-default", "6.4.0-150600.24.1-rt"),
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
        self.assertEqual(kernel_need(root.host(), []).reason, reason)

    def test_a_container_skips_the_comparison(self) -> None:
        for name, text in (
            ("/proc/1/environ", "container=lxc\0"),
            ("/run/systemd/container", "lxc"),
        ):
            root = self.booted("6.8.12-4-pve", "6.8.12-5-pve")
            root.write(name, text)
            self.assertIsNone(kernel_need(root.host(), []).wanted)

    def test_a_kernel_from_outside_the_host_is_unknown(self) -> None:
        self.assertIsNone(kernel_need(self.booted("6.1.0-hosted").host(), []).wanted)

    def test_a_debian_rebuild_under_the_same_name_needs_a_reboot(self) -> None:
        root, name = self.booted("6.1.0-18-amd64", "6.1.0-18-amd64"), "linux-image-6.1.0-18-amd64"
        root.write(
            "/proc/sys/kernel/version", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)\n"
        )
        for version, wanted in (("6.1.76-1", False), ("6.1.76-2", True)):
            package = Installed(name, name, "amd64", version, "linux")
            self.assertIs(kernel_need(root.host(), [package]).wanted, wanted)

    def test_on_rpm_systems_the_package_decides_the_flavour(self) -> None:
        for ours, running, theirs, other, wanted in (
            (
                "kernel-rt-core",
                "4.18.0-513.5.1.rt7.307.el8_9.x86_64",
                "kernel-rt-core",
                "4.18.0-553.8.1.rt7.349.el8_10.x86_64",
                True,
            ),
            (
                "kernel-rt-core",
                "5.14.0-284.11.1.rt14.296.el9_2.x86_64",
                "kernel-rt-core",
                "5.14.0-362.8.1.el9_3.x86_64+rt",
                True,
            ),
            (
                "kernel-core",
                "4.18.0-513.lve.el8.x86_64",
                "kernel-core",
                "4.18.0-553.lve.1.el8.x86_64",
                True,
            ),
            (
                "kernel",
                "3.10.0-962.3.2.lve1.5.79.el7.x86_64",
                "kernel",
                "3.10.0-962.3.2.lve1.5.81.el7.x86_64",
                True,
            ),
            (
                "kernel-uek",
                "5.4.17-2136.300.7.el8uek.x86_64",
                "kernel-uek-core",
                "5.15.0-200.131.27.el8uek.x86_64",
                True,
            ),
            (
                "kernel-64k-core",
                "5.14.0-362.el9.aarch64+64k",
                "kernel-64k-core",
                "5.14.0-427.el9.aarch64+64k",
                True,
            ),
            (
                "kernel-64k-core",
                "5.14.0-362.el9.aarch64+64k",
                "kernel-core",
                "5.14.0-427.el9.aarch64",
                False,
            ),
            (
                "kernel-core",
                "5.14.0-362.el9.x86_64",
                "kernel-rt-core",
                "5.14.0-427.el9.x86_64+rt",
                False,
            ),
            (
                "kernel-lt",
                "5.4.278-1.el8.elrepo.x86_64",
                "kernel-ml",
                "6.9.7-1.el8.elrepo.x86_64",
                False,
            ),
            (
                "kernel",
                "6.1.141-155.222.amzn2023.x86_64",
                "kernel6.12",
                "6.12.31-35.92.amzn2023.x86_64",
                False,
            ),
        ):
            with self.subTest(other):
                packages = [rpm(ours, running), rpm(theirs, other), rpm("kernel-headers", other)]
                host = self.booted(running, running, other).host()
                self.assertIs(kernel_need(host, packages).wanted, wanted)

    def test_the_older_raspberry_pi_package_is_known_by_its_modules(self) -> None:
        package = Installed("raspberrypi-kernel", "raspberrypi-kernel", "arm64", "1", "firmware")
        for running, wanted in (("5.15.84-v8+", True), ("6.1.21-v8+", False)):
            root = self.booted(running)
            for release in ("6.1.21-v7l+", "6.1.21-v8+"):
                root.write(f"/lib/modules/{release}/modules.builtin")
            self.assertIs(kernel_need(root.host(), [package]).wanted, wanted)

    def test_a_proxmox_pin_decides_what_a_reboot_would_bring(self) -> None:
        old, middle, new = "6.8.12-4-pve", "6.8.12-9-pve", "6.11.11-2-pve"
        for pinned, wanted, shown in (
            (old, False, True),
            (middle, True, True),
            (new, True, False),
            ("6.5.13-1-pve", True, False),  # no longer installed
        ):
            with self.subTest(pinned):
                root = self.booted(old, old, middle, new)
                root.write(PIN, pinned + "\n")
                need = kernel_need(root.host(), [])
                pin = {"pinned": pinned, "unused": new, "file": PIN} if shown else None
                self.assertEqual((need.wanted, need.pin), (wanted, pin))
