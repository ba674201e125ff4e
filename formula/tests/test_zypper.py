"""zypper, against stand-ins."""

import os

from rpm_stand_ins import (
    CURL,
    KERNEL,
    LONG,
    LONG_UPGRADE,
    PLAIN,
    RENAME,
    Answers,
    RpmTest,
)
from support import plan

from _saltern.errors import HostError


class ZypperTest(RpmTest):
    def setUp(self) -> None:
        super().setUp()
        self.host.os_family = "Suse"
        self.answers: Answers = {
            " repos": ("zypper/repos.xml", 0),
            "list-updates --all": ("zypper/list-updates-all.xml", 0),
            "list-updates": ("zypper/list-updates.xml", 0),
            "list-patches": ("zypper/list-patches.xml", 0),
            "info --obsoletes": ("zypper/info-packages.txt", 0),
            "search --details": ("zypper/search-details.txt", 0),
            " info ": ("zypper/info.txt", 0),
            " search ": ("zypper/search.txt", 0),
            "interactive refresh": ("", 0),
            "stuck=": ("zypper/install-unresolvable.xml", 4),
            "dry-run": ("zypper/update.xml", 0),
        }
        self.replay("zypper", self.answers)
        self.host.write("/etc/zypp/locks", "type: package\nsolvable_name: frozen\n")
        self.fetched("/var/cache/zypp/raw/updates/repodata")
        self.fetched("/var/cache/zypp/raw/vendor/repodata", advisories=False)

    def test_a_refresh_does_not_freshen_a_stalled_mirror(self) -> None:
        self.check_stalled_mirror("/var/cache/zypp/raw/updates/repodata")

    def test_status(self) -> None:
        packages = {package["key"]: package for package in self.host.status()["packages"]}

        self.assertEqual(
            {key: (p["state"], p["security"], p["severity"]) for key, p in packages.items()},
            {
                LONG: ("installable", "no", ""),
                "agent": ("installable", "unknown", ""),
                "curl": ("installable", "yes", "important"),
                "frozen": ("held", "yes", "critical"),
                "kernel-core": ("installable", "no", ""),
                "libfoo": ("kept_back", "yes", "low"),
                "oldname": ("installable", "no", ""),
                "plain": ("installable", "no", ""),
                "pushy": ("kept_back", "no", ""),
                "stuck": ("kept_back", "no", ""),
            },
        )
        self.assertEqual(
            packages["curl"]["cves"], ("CVE-2026-0001", "CVE-2026-0002", "CVE-2026-0003")
        )
        self.assertEqual(packages["plain"]["advisories"], ("RHBA-2026:0003",))

    def test_dry_run(self) -> None:
        expected = {
            LONG: LONG_UPGRADE,
            "agent": ("1-1", "2-1"),
            **CURL,
            **RENAME,
            **PLAIN,
            **KERNEL,
        }
        self.assert_changes(self.host.dry_run(), None, expected)

    def test_an_unresolvable_plan_is_refused_with_the_solvers_reason(self) -> None:
        reply = self.host.dry_run(plan=plan({"stuck": ("1-1", "2-1")}))
        self.assert_refused(reply, "plan_outdated", "nothing provides missing")

    def test_only_the_full_mode_lets_an_upgrade_remove_the_other_architecture(self) -> None:
        self.host.write("/more", "curl\ti686\t1:3.4.0-2.el9\tcurl-3.4.0-2.el9.src.rpm\t1\t(none)\n")
        self.assertEqual(
            self.host.dry_run(mode="full")["changes"]["curl:i686"],
            {"old": "1:3.4.0-2.el9", "new": ""},
        )
        self.assertNotIn("curl:i686", self.host.dry_run()["changes"])

    def test_a_source_of_fixes_that_was_never_fetched_is_an_error(self) -> None:
        os.rename(self.host.path("/var/cache/zypp/raw/updates"), self.host.path("/gone"))
        with self.assertRaisesRegex(HostError, "never fetched updates"):
            self.host.status()

    def test_the_wait_for_another_zypper_is_bounded(self) -> None:
        self.host.lock_timeout = 0
        self.replay("zypper", {**self.answers, "interactive refresh": ("", 7)})
        self.assert_refused(self.host.dry_run(), "busy", "zypper's lock")
