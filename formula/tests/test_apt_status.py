"""patchreport.status against real apt."""

import os
import shutil
import time
from unittest import mock

from apt_root import FOREIGN, NATIVE, AptRoot
from support import BOOT_ID, HostTest

from _saltern import scan_limits
from _saltern.errors import HostError


class AptStatusTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)

    def test_reports_each_kind_of_update_apart(self) -> None:
        host = self.host
        host.outdated("plain", "frozen")
        host.install("libssl3", "1:3.0-1", Source="openssl", Architecture=NATIVE)
        host.publish("libssl3", "1:3.0-2", "stable-security", Architecture=NATIVE)
        host.install("linux-image-amd64", "1")
        host.publish("linux-image-amd64", "2", Depends="linux-image-6.1.0-2-amd64")
        host.install("stuck", "1")
        host.publish("stuck", "2", Conflicts="current")
        host.publish("linux-image-6.1.0-2-amd64", "2")
        host.install("current", "1")
        host.update()
        host.sh("apt-mark", "hold", "frozen", "current")

        status = host.status()

        pending = {"libssl3": "1:3.0-2", "linux-image-amd64": "2", "plain": "2", "stuck": "2"}
        self.assertEqual(status["pending_upgrades"], pending)
        self.assertEqual(status["pending_count"], 4)
        self.assertEqual(status["kept_back"], ["stuck"])
        self.assertEqual(status["held"], ["current", "frozen"])
        self.assertEqual(
            [(package["key"], package["state"]) for package in status["packages"]],
            [
                ("frozen", "held"),
                ("libssl3", "installable"),
                ("linux-image-amd64", "installable"),
                ("plain", "installable"),
                ("stuck", "kept_back"),
            ],
        )
        self.assertEqual(
            status["packages"][1],
            {
                "key": "libssl3",
                "name": "libssl3",
                "arch": NATIVE,
                "installed": "1:3.0-1",
                "candidate": "1:3.0-2",
                "source": "openssl",
                "origin": "Debian/stable-security",
                "security": "yes",
                "state": "installable",
                "advisories": (),
                "severity": "",
                "cves": (),
                "withheld_by": "",
                "withheld_in": "",
                "replaced_by": "",
            },
        )
        self.assertIn(["libssl3", NATIVE, "1:3.0-1", "openssl"], status["installed"])
        facts = [status[name] for name in ("contract", "manager", "boot_id", "runs", "running")]
        self.assertEqual(facts, [4, "apt", BOOT_ID, [], False])

    def test_on_debian_only_the_security_archive_tells_what_an_update_is(self) -> None:
        host = self.host
        host.outdated("fixed", "superseded", suite="stable-security")
        host.publish("superseded", "3")
        host.outdated("ordinary")
        host.outdated("third-party", suite="vendor")
        host.install("fixed-already", "2")
        host.publish("fixed-already", "2", "stable-security")
        host.publish("fixed-already", "3")
        host.update()

        self.assertEqual(
            host.pending("security"),
            {
                "fixed": "yes",
                "superseded": "yes",
                "ordinary": "unknown",
                "fixed-already": "unknown",
                "third-party": "unknown",
            },
        )

    def test_changes_no_file_and_needs_no_lock(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        for cache in ("pkgcache.bin", "srcpkgcache.bin"):
            os.remove(host.path(f"/var/cache/apt/{cache}"))
        host.lock_timeout = 0
        with host.locked_by_another("/var/lib/dpkg/lock-frontend"):
            before = host.snapshot()
            self.assertEqual(host.status()["pending_count"], 1)
            self.assertEqual(host.snapshot(), before)

    def test_a_spanish_host_has_its_three_upgrades(self) -> None:
        host = self.host
        host.outdated("a", "b", "c")
        host.update()
        host.env.update(LANG="es_ES.UTF-8", LC_ALL="es_ES.UTF-8", LANGUAGE="es")
        # The machine may have no Spanish locale, so look at what apt is given as well.
        spy = (
            f'echo "$LC_ALL/$LANG/$LANGUAGE" >> {host.path("/locales")}; exec /usr/bin/apt-get "$@"'
        )
        host.program("apt-get", spy)

        self.assertEqual(host.status()["pending_count"], 3)
        self.assertEqual(set(host.read("/locales").split()), {"C/C/"})

    def test_output_that_is_not_understood_is_an_error(self) -> None:
        self.host.outdated("a")
        self.host.update()
        self.host.program("apt-get", "echo '1 actualizados, 0 nuevos se instalarán'")
        with self.assertRaisesRegex(HostError, "Cannot understand the output of apt-get"):
            self.host.status()

    def test_having_no_lists_is_an_error(self) -> None:
        self.host.outdated("a")
        with self.assertRaisesRegex(HostError, "no package lists"):
            self.host.status()

    def test_a_source_of_fixes_that_was_never_fetched_is_an_error(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        host.write("/etc/apt/sources.list.d/new.list", "deb copy:/new stable-security main\n")
        with self.assertRaisesRegex(HostError, "never fetched copy:/new stable-security"):
            host.status()

    def test_having_no_repository_is_an_error(self) -> None:
        self.host.outdated("a")
        self.host.update()
        self.host.write("/etc/apt/sources.list")
        with self.assertRaisesRegex(HostError, "no repository is enabled"):
            self.host.status()
        self.assert_failed(self.host.apply(), "no repository is enabled")

    def test_phased_updates_are_neither_pending_nor_held_and_a_run_leaves_them(self) -> None:
        host = self.host
        for name in "abcdef":
            host.install(name, "1")
            host.publish(name, "2", Phased_Update_Percentage="0")
        host.update()

        status = host.status()

        self.assertEqual([package["state"] for package in status["packages"]], ["phased"] * 6)
        self.assertEqual(
            (status["pending_count"], status["kept_back"], status["held"]), (0, [], [])
        )
        reply = host.apply()
        self.assert_changes(reply, True, {})
        self.assertEqual(reply["saltern"]["kept_back"], [])

    def test_a_foreign_architecture_is_another_package_from_scan_to_result(self) -> None:
        host = self.host
        for arch in (NATIVE, FOREIGN):
            host.install("libfoo", "1", Architecture=arch, Multi_Arch="same")
            host.publish("libfoo", "2", Architecture=arch, Multi_Arch="same")
        host.update()

        self.assertEqual(host.pending("arch"), {"libfoo": NATIVE, "libfoo:i386": FOREIGN})
        both = {"libfoo": ("1", "2"), "libfoo:i386": ("1", "2")}
        self.assert_changes(host.dry_run(), None, both)
        self.assert_changes(host.apply(), True, both)

    def test_the_inventory_is_left_out_when_its_hash_is_known(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        digest = host.status()["installed_hash"]

        self.assertIsNone(host.status(["other", digest])["installed"])
        host.install("b", "1")
        self.assertEqual(len(host.status([digest])["installed"]), 2)

    def test_a_report_that_is_known_is_only_its_digest(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        first = host.status()
        known = [first["installed_hash"][:8], first["digest"][:8]]

        self.assertEqual(host.status(known), {"contract": 4, "unchanged": first["digest"]})
        host.publish("a", "3")
        host.update()
        second = host.status(known)
        self.assertEqual((second["pending_upgrades"], second["installed"]), ({"a": "3"}, None))
        host.install("b", "1")
        self.assertEqual(len(host.status([second["digest"]])["installed"]), 2)

    def test_a_host_over_a_limit_is_refused(self) -> None:
        self.host.outdated("a", "b")
        self.host.update()
        for limit, what in (("MOST_INSTALLED", "packages"), ("MOST_UPDATES", "updates")):
            with mock.patch.object(scan_limits, limit, 2):
                self.assertEqual(self.host.status()["pending_count"], 2)
            refusal = self.assertRaisesRegex(HostError, f"2 {what} .* limit of 1")
            with mock.patch.object(scan_limits, limit, 1), refusal:
                self.host.status()

    def test_the_inventory_gives_a_source_version_that_differs(self) -> None:
        self.host.install("bsdutils", "1:2.38-5+b1", Source="util-linux (2.38-5)")
        self.host.install("mount", "2.38-5", Source="util-linux")
        self.host.publish("mount", "2.38-5", Source="util-linux")
        self.host.update()

        self.assertEqual(
            self.host.status()["installed"],
            [
                ["bsdutils", "all", "1:2.38-5+b1", "util-linux", "2.38-5"],
                ["mount", "all", "2.38-5", "util-linux"],
            ],
        )

    def test_dates_the_lists_and_the_last_upgrade(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        status, start = host.status(), int(time.time())
        published = os.path.getmtime(host.path("/repo/dists/stable/Release"))
        self.assertEqual(status["lists_updated_epoch"], int(published))
        self.assertEqual(
            (status["last_upgrade_epoch"], status["last_upgrade_source"]), (None, None)
        )

        host.apply()
        host.sh("gzip", "--suffix=.2.gz", host.path("/var/log/dpkg.log"))

        status = host.status()
        self.assertGreaterEqual(status["lists_updated_epoch"], start - 1)
        self.assertGreaterEqual(status["last_upgrade_epoch"], start - 1)
        self.assertEqual(status["last_upgrade_source"], "dpkg.log")

    def test_unreachable_repositories_fail_with_the_age_of_the_lists(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        dated = host.status()["lists_updated_epoch"]
        shutil.rmtree(host.path("/repo"))

        day = time.strftime("%Y-%m-%d", time.gmtime(dated))
        for reply in (host.call("refresh"), host.dry_run(), host.apply()):
            self.assert_failed(reply, f"Could not refresh the package lists, which date from {day}")
            self.assertEqual(reply["saltern"]["failed"], "refresh")
        self.assertEqual(host.status()["runs"][0]["failed"], "refresh")
        self.assertEqual(host.versions(), {"a": "1"})

    def test_an_unknown_derivative_is_unsupported_until_it_names_a_provider(self) -> None:
        host = self.host
        host.outdated("a")
        host.update()
        host.os_family = "MediaOS"

        status = host.status()
        self.assertEqual(sorted(status), ["contract", "unsupported"])
        self.assertRegex(status["unsupported"], "MediaOS.*providers")
        self.assert_failed(host.apply(), "MediaOS")
        host.provider = "aptpkg"
        self.assertEqual(host.status()["pending_count"], 1)
