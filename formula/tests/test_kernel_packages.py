"""Which packages belong to a kernel, by each vendor's way of naming them."""

import unittest

import support  # noqa: F401

from _saltern.kernel_packages import of_release
from _saltern.model import Installed

# By release: its packages, and others that resemble them. rpm's are written name=version.
KERNELS = {
    "6.1.0-18-amd64": (
        "linux-image-6.1.0-18-amd64-unsigned linux-headers-6.1.0-18-common",
        "linux-image-amd64 linux-image-6.1.0-18-rt-amd64 linux-image-6.1.0-180-amd64",
    ),
    "6.12.48+deb13-amd64": (
        "linux-image-6.12.48+deb13-amd64 linux-kbuild-6.12.48+deb13",
        "linux-image-6.12.48+deb13+1-amd64 linux-libc-dev",
    ),
    "5.15.0-91-generic": (
        "linux-modules-extra-5.15.0-91-generic linux-headers-5.15.0-91",
        "linux-image-5.15.0-91-generic-64k linux-generic",
    ),
    "6.8.12-4-pve": ("proxmox-kernel-6.8.12-4-pve-signed", "proxmox-kernel-6.8"),
    "5.14.0-362.el9.x86_64": (
        "kernel=5.14.0-362.el9 kernel-modules-core=5.14.0-362.el9",
        "kernel-headers=5.14.0-362.el9 kernel-tools-libs=5.14.0-362.el9 kernel=5.14.0-362.8.el9",
    ),
    "5.14.21-150500.55.3-default": (
        "kernel-default=5.14.21-150500.55.3.1 kernel-default-extra=5.14.21-150500.55.3.1",
        "kernel-default=5.14.21-150500.55.39.1 kernel-macros=5.14.21-150500.55.3.1",
    ),
}


class KernelPackagesTest(unittest.TestCase):
    def test_each_vendors_names(self) -> None:
        for release, (own, others) in KERNELS.items():
            words = {
                Installed(name, name, "x86_64", version or "1", name): word
                for word in f"{own} {others}".split()
                for name, _, version in [word.partition("=")]
            }
            with self.subTest(release):
                found = [words[package] for package in of_release(release, list(words))]
                self.assertEqual(found, own.split())
