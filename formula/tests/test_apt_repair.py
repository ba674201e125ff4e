"""Repairs, holds and the removal of old kernels, against real apt and dpkg."""

import os
import shutil
import subprocess
from typing import Dict, List, Tuple
from unittest import mock

from apt_root import AptRoot
from remedies import RemedyTest, spared
from support import pairs, plan, ticket

# Kills the dpkg that runs the script, the first time, as a power cut would.
KILL = 'if mkdir "$DPKG_ROOT/killed" 2>/dev/null; then kill -KILL $PPID; fi'


class RepairTest(RemedyTest):
    def setUp(self) -> None:
        self.apt = self.host = AptRoot(self)
        self.apt.outdated("bystander")

    def interrupt(self) -> None:
        self.assertFalse(self.apt.apply(scope={"exclude": ["bystander"]})["result"])
        self.assertTrue(self.apt.status()["interrupted"])
        self.assertEqual(self.apt.dry_run()["saltern"]["failed"], "interrupted")

    def assert_sound(self, versions: Dict[str, str]) -> None:
        self.assertEqual(self.apt.versions(), {"bystander": "1", **versions})
        status = self.apt.status()
        self.assertEqual((status["half_configured"], status["interrupted"]), ([], False))
        self.assertEqual(self.steps(remedy="repair"), [])

    def test_dpkg_killed_while_configuring_needs_no_repository(self) -> None:
        host = self.apt
        host.install("lib", "1")
        host.install("app", "1")
        host.publish("lib", "2", postinst=KILL)
        host.publish("app", "2", Depends="lib (= 2), new")
        host.publish("new", "2", Depends="lib")
        self.interrupt()
        shutil.rmtree(host.path("/repo"))

        names = ("app", "lib", "new")
        self.mend([("configure", name, "2") for name in names], remedy="repair")

        self.assert_sound(dict.fromkeys(names, "2"))

    def test_dpkg_killed_while_unpacking(self) -> None:
        host = self.apt
        host.install("lib", "1")
        host.install("tool", "1", Depends="lib (= 1)")
        host.install("wrapper", "1", Depends="tool (= 1)")
        host.sh("apt-mark", "auto", "tool")
        host.publish("lib", "2")
        host.publish("tool", "2", Depends="lib (= 2)", preinst=KILL)
        host.publish("wrapper", "2", Depends="tool (= 2), new")
        host.publish("new", "2", Depends="tool (= 2)")
        host.sh(*host.dpkg, "--unpack", host.path("/repo/pool/lib_2_all.deb"))
        self.fail_to(*host.dpkg, "--unpack", host.path("/repo/pool/tool_2_all.deb"))
        host.update()
        before = host.snapshot()
        self.assertEqual(host.status()["half_configured"], ["lib", "tool"])
        self.assertEqual(host.snapshot(), before)

        steps = self.steps(remedy="repair")
        missing = [("install", name, "2") for name in ("new", "tool", "wrapper")]
        self.assertEqual(steps, [("configure", "lib", "2"), *missing])
        host.publish("new", "3", Depends="tool (= 2)")
        self.carry_out(steps, remedy="repair")

        self.assert_sound(dict.fromkeys(("lib", "tool", "wrapper", "new"), "2"))
        self.assertEqual(host.sh("apt-mark", "showauto").split(), ["new", "tool"])

    def test_a_half_installed_package_is_unpacked_again(self) -> None:
        host = self.apt
        host.publish("app", "1", preinst=KILL, program="whole\n")
        host.update()
        self.fail_to("apt-get", "--yes", "install", "app")

        self.mend([("reinstall", "app", "1")], remedy="repair")

        self.assert_sound({"app": "1"})
        self.assertEqual(host.read("/usr/bin/app"), "whole\n")

    def cut_an_upgrade(self, old_is_offered: bool) -> None:
        host = self.apt
        host.publish("app", "1", program="one\n")
        host.update()
        host.sh("apt-get", "--yes", "install", "app")
        host.publish("app", "2", preinst=KILL, program="two\n")
        if not old_is_offered:
            host.withdraw("app", "1")
        host.update()
        self.fail_to("apt-get", "--yes", "install", "app")

    def test_an_upgrade_that_was_cut_while_unpacking_gets_its_old_version_again(self) -> None:
        self.cut_an_upgrade(old_is_offered=True)

        self.mend([("reinstall", "app", "1")], remedy="repair")

        self.assert_sound({"app": "1"})

    def test_a_cut_upgrade_is_finished_if_its_old_version_is_gone(self) -> None:
        self.cut_an_upgrade(old_is_offered=False)
        self.apt.sh("apt-get", "clean")

        self.mend([("install", "app", "2")], remedy="repair")

        self.assert_sound({"app": "2"})

    def test_a_cut_upgrade_is_repaired_along_with_a_missing_dependency(self) -> None:
        host = self.apt
        host.publish("new", "1")
        self.cut_an_upgrade(old_is_offered=True)
        needy = host.path("/repo/" + host._build("needy", "1", {"Depends": "new"})[0])
        host.sh(*host.dpkg, "--unpack", needy)

        steps = [("configure", "needy", "1"), ("install", "new", "1"), ("reinstall", "app", "1")]
        self.mend(steps, remedy="repair")

        self.assert_sound(dict.fromkeys(("app", "needy", "new"), "1"))

    def test_an_interrupted_removal_is_finished(self) -> None:
        self.apt.install("app", "1", postrm=KILL)
        self.apt.update()
        self.fail_to(*self.apt.dpkg, "--remove", "app")

        self.mend([("remove", "app", "1")], remedy="repair")

        self.assert_sound({})

    def test_pending_triggers_are_run_even_for_a_held_package(self) -> None:
        host = self.apt
        script = f'echo "$1" > {host.path("/called")}'
        host.install("index", "1", triggers="interest-noawait refresh", postinst=script)
        host.sh("apt-mark", "hold", "index")
        host.update()
        host.sh("dpkg-trigger", f"--admindir={host.path('/var/lib/dpkg')}", "--no-await", "refresh")

        self.mend([("triggers", "index", "1")], remedy="repair")

        self.assertEqual(host.read("/called"), "triggered\n")
        self.assert_sound({"index": "1"})

    def test_a_journal_alone_is_taken_in(self) -> None:
        self.apt.update()
        self.apt.write("/var/lib/dpkg/updates/0000", self.apt.read("/var/lib/dpkg/status"))
        self.assertTrue(self.apt.status()["interrupted"])

        self.mend([("configure", "dpkg", "")], remedy="repair")

        self.assert_sound({})

    def test_a_script_that_fails_again_is_quoted(self) -> None:
        host = self.apt
        for name in ("app", "other"):
            host.install(name, "1")
        host.publish("app", "2", postinst="echo 'app: port 80 is taken' >&2; exit 1")
        host.apply(scope={"packages": ["app"]})
        steps = self.steps(remedy="repair")

        reply = self.run_steps(steps, remedy="repair")

        self.assert_failed(reply, "app: port 80 is taken")
        self.assertIn("port 80 is taken", host.read("/var/lib/saltern-patch/runs/run-1.log"))
        host.publish("other", "2", postinst="exit 1")
        self.fail_to(*host.dpkg, "--install", host.path("/repo/pool/other_2_all.deb"))
        self.assert_refused(self.run_steps(steps, remedy="repair"), "plan_outdated", "other 2")

    def fail_to(self, *argv: str) -> None:
        done = subprocess.run(argv, env=self.apt.env, capture_output=True, check=False)
        self.assertNotEqual(done.returncode, 0)


class HoldTest(RemedyTest):
    def test_a_hold_withholds_an_update_until_its_release(self) -> None:
        host = self.host = AptRoot(self)
        host.outdated("a", "outside", "free", suite="stable-security")
        for arch in ("amd64", "i386"):
            host.install("lib", "1", Architecture=arch, Multi_Arch="same")
        host.sh("apt-mark", "hold", "outside")
        host.update()
        names = ["a", "lib", "outside", "absent"]
        keys = ("a", "lib", "lib:i386")

        reply = self.mend([("hold", key, "1") for key in keys], remedy="hold", names=names)

        self.assertEqual(spared(reply), {"outside": "already", "absent": "not_installed"})
        self.assertEqual(host.status()["holds"], [*keys, "outside"])
        self.assertEqual(pairs(host.dry_run()), {"free": ("1", "2")})

        steps = [("release", "a", "1"), ("release", "lib:i386", "1")]
        reply = self.mend(steps, remedy="release", names=["a", "lib:i386", "free"])

        self.assertEqual(spared(reply), {"free": "already"})
        self.assertEqual(host.sh("apt-mark", "showhold").split(), ["lib", "outside"])

    def test_a_hold_is_for_the_version_that_was_reviewed(self) -> None:
        host = self.host = AptRoot(self)
        host.install("a", "1")
        steps = self.steps(remedy="hold", names=["a"])
        host.install("a", "2")

        self.assert_refused(self.run_steps(steps, remedy="hold", names=["a"]), "plan_outdated")


def image(number: int, flavour: str = "amd64") -> str:
    return f"linux-image-6.1.0-{number}-{flavour}"


def removal(*names: str) -> Dict[str, Tuple[str, str]]:
    return dict.fromkeys(names, ("1", ""))


class OldKernelsTest(RemedyTest):
    def setUp(self) -> None:
        self.apt = AptRoot(self)
        self.apt.write("/proc/sys/kernel/osrelease", "6.1.0-9-amd64\n")
        for number in (8, 9, 10, 11):
            self.kernel(number)

    def kernel(self, number: int, flavour: str = "amd64") -> None:
        file = f"/boot/vmlinuz-6.1.0-{number}-{flavour}"
        self.apt.write(file, "x" * 1000)
        self.apt.install(image(number, flavour), "1", postrm=f"rm -f {self.apt.path(file)}")

    def old(self) -> List[str]:
        self.apt.publish("unrelated", "1")
        self.apt.update()
        return list(self.apt.status()["old_kernels"])

    def test_it_keeps_the_running_and_the_newest_even_on_a_broken_host(self) -> None:
        host = self.apt
        common, headers = "linux-headers-6.1.0-8-common", "linux-headers-6.1.0-8-amd64"
        host.install(common, "1")
        host.install(headers, "1", Depends=common)
        host.install("app", "1")
        full = "echo 'gzip: stdout: No space left on device'\n"
        full += "echo 'update-initramfs: failed for /boot/initrd.img-6.1.0-11-amd64'; exit 1"
        host.publish("app", "2", postinst=full)
        self.assertEqual(host.apply()["saltern"]["failed"], "boot")
        self.assertEqual(self.old(), ["6.1.0-8-amd64", "6.1.0-10-amd64"])
        shutil.rmtree(host.path("/repo"))
        changes = removal(image(8), image(10), common, headers)

        self.assert_changes(host.dry_run(mode="kernels"), None, changes)
        self.assert_changes(
            host.apply(mode="kernels", plan=plan(changes), **ticket()), True, changes
        )

        self.assertEqual(set(host.versions()), {image(9), image(11)})
        self.assertEqual(len(os.listdir(host.path("/boot"))), 2)
        self.assert_changes(host.dry_run(mode="kernels"), True, {})

    def test_a_kernel_that_is_pinned_held_or_needed_stays(self) -> None:
        host = self.apt
        for number in (5, 6, 7):
            self.kernel(number)
        self.kernel(1, "rt-amd64")
        host.write("/etc/kernel/proxmox-boot-pin", "6.1.0-5-amd64\n")
        host.write("/boot/grub/grubenv", "saved_entry=gnulinux-6.1.0-6-amd64-advanced-0f\n")
        host.sh("apt-mark", "hold", image(7))
        host.install("driver", "1", Depends=image(8))

        self.assertEqual(self.old(), ["6.1.0-10-amd64"])

    def test_a_plan_is_checked_again(self) -> None:
        host = self.apt
        host.install("app", "1")
        one = removal(image(8))
        self.assert_changes(host.dry_run(mode="kernels", plan=plan(one)), None, one)
        for name in (image(9), image(11), "app"):
            reply = host.dry_run(mode="kernels", plan=plan(removal(image(8), name)))
            self.assert_refused(reply, "plan_outdated", f"an old kernel: remove {name}")

    def test_a_full_boot_is_named(self) -> None:
        host = self.apt
        host.install("linux-image-amd64", "1")
        host.publish("linux-image-amd64", "2", Depends=image(12))
        host.publish(image(12), "1")
        host.update()
        self.assertFalse(host.status()["boot_full"])

        with mock.patch("_saltern.disk._free", return_value=999):
            self.assertTrue(host.status()["boot_full"])
            self.assertEqual(host.dry_run()["saltern"]["failed"], "boot")
            self.assertIsNone(host.dry_run(mode="kernels")["result"])
