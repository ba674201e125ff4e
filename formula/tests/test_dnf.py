"""dnf and dnf5, against stand-ins."""

import os
import time
from typing import Dict

from rpm_stand_ins import (
    CURL,
    KERNEL,
    LONG,
    LONG_UPGRADE,
    OLDEST_KERNEL,
    PLAIN,
    RENAME,
    Answers,
    RpmTest,
)
from support import HERE, plan, recorded, ticket

from _saltern import dnf_output
from _saltern.errors import HostError


class DnfTest(RpmTest):
    def setUp(self) -> None:
        super().setUp()
        self.answers: Answers = {
            "repolist": ("dnf/repolist.txt", 0),
            "repoquery": ("dnf/repoquery.txt", 0),
            "priority=99 check-update": ("dnf/check-update-without-holds.txt", 100),
            "check-update": ("dnf/check-update.txt", 100),
            "with-cve": ("dnf/updateinfo-cves.txt", 0),
            "updateinfo": ("dnf/updateinfo.txt", 0),
            "makecache": ("", 0),
            "allowerasing pushy": ("dnf/upgrade-allowerasing.txt", 1),
            "assumeno": ("dnf/upgrade.txt", 1),
        }
        self.replay("dnf", self.answers)
        self.fetched("/var/cache/dnf/updates-cd56/repodata")
        self.fetched("/var/cache/dnf/vendor-3925/repodata", advisories=False)
        self.host.write("/etc/dnf/dnf.conf", "[main]\nexclude=frozen-2*\n")

    def test_status(self) -> None:
        status = self.host.status()

        packages = {package["key"]: package for package in status["packages"]}
        self.assertEqual(
            {key: (package["state"], package["security"]) for key, package in packages.items()},
            {
                LONG: ("installable", "no"),
                "agent": ("installable", "unknown"),
                "curl": ("installable", "yes"),
                "frozen": ("held", "no"),
                "kernel-core": ("installable", "no"),
                "libfoo": ("installable", "yes"),
                "libfoo:i686": ("installable", "yes"),
                "oldname": ("installable", "no"),
                "plain": ("installable", "no"),
                "pushy": ("kept_back", "no"),
                "stuck": ("kept_back", "no"),
            },
        )
        curl = packages["curl"]
        self.assertEqual((curl["installed"], curl["candidate"]), CURL["curl"])
        self.assertEqual(curl["advisories"], ("RHSA-2026:0001", "RHSA-2026:0002"))
        self.assertEqual(curl["cves"], ("CVE-2026-0001", "CVE-2026-0002", "CVE-2026-0003"))
        self.assertEqual(curl["severity"], "important")
        self.assertEqual(packages["kernel-core"]["installed"], "5.14.0-3.el9")
        facts = [status[name] for name in ("manager", "held", "half_configured", "pending_count")]
        self.assertEqual(facts, ["dnf", ["frozen"], [], 10])

    def test_the_dry_run_shows_dependencies_renames_and_the_kernel_that_goes(self) -> None:
        plain = dict.fromkeys(("agent", "libfoo", "libfoo:i686"), ("1-1", "2-1"))
        expected = {
            LONG: LONG_UPGRADE,
            **plain,
            **CURL,
            **RENAME,
            **PLAIN,
            **KERNEL,
            **OLDEST_KERNEL,
        }
        self.assert_changes(self.host.dry_run(), None, expected)
        self.assert_changes(self.host.dry_run(plan=plan(expected)), None, expected)

    def test_an_unreviewed_removal_refuses_the_plan(self) -> None:
        reply = self.host.apply(plan=plan({"pushy": ("1-1", "2-1")}), **ticket())
        self.assert_refused(reply, "plan_outdated", "Not in the plan: remove rival 1-1")
        self.assertNotRegex(self.host.read("/calls"), "assumeyes.*upgrade")

    def test_a_plan_with_no_repository_package_never_becomes_a_bare_upgrade(self) -> None:
        for changes in ({"rival": ("1-1", "")}, {"local": ("", "1-1.rpm")}):
            self.assert_refused(
                self.host.dry_run(plan=plan(changes)), "plan_outdated", "no package"
            )

    def test_a_transaction_that_exits_0_but_changes_nothing_has_failed(self) -> None:
        self.replay("dnf", {"assumeyes": ("", 0), **self.answers})
        reviewed = plan({"pushy": ("1-1", "2-1"), "rival": ("1-1", "")})
        self.assert_failed(
            self.host.apply(plan=reviewed, **ticket()), "Left undone: pushy 1-1 -> 2-1"
        )

    def test_a_failed_advisory_query_means_unknown(self) -> None:
        self.replay("dnf", {**self.answers, "updateinfo": ("", 1)})
        self.assertEqual(set(self.host.pending("security").values()), {"unknown"})
        self.assert_failed(self.host.dry_run(scope={"security_only": True}), "Cannot tell which")

    def test_a_failed_or_contradictory_check_is_an_error(self) -> None:
        for answer in (("", 1), ("", 100), ("dnf/check-update.txt", 0)):
            self.replay("dnf", {**self.answers, "check-update": answer})
            with self.subTest(answer), self.assertRaises(HostError):
                self.host.status()

    def test_a_table_that_lost_a_row_or_gained_a_section_is_an_error(self) -> None:
        text = recorded("dnf/upgrade.txt")
        without_curl = "".join(line for line in text.splitlines(True) if "curl" not in line)
        for damaged in ("", without_curl, text.replace("Removing:", "Eliminando:")):
            with self.assertRaisesRegex(HostError, "Cannot understand"):
                dnf_output.parse_transaction(damaged)

    def test_a_damaged_row_is_no_notice(self) -> None:
        for row in ("RHSA-2026:0001 Important/Sec. curl", "RHSA-2026:0001 curl-1-1.noarch"):
            with self.subTest(row), self.assertRaisesRegex(HostError, "Cannot understand"):
                dnf_output.parse_updateinfo(row)
        with self.assertRaisesRegex(HostError, "Cannot understand"):
            dnf_output.parse_updates(100, "curl.noarch 2-1 updates\nplain.noarch 2-1\n")

    def test_a_transaction_that_started_is_never_run_again(self) -> None:
        with open(self.host.path("/bin/dnf")) as file:
            script = file.read().partition("\n")[2]
        output = "  Preparing        :   1/1\nRPMDB already locked by 1"
        fail = f'case "$*" in *assumeyes*upgrade*) echo x >> {self.host.path("/runs")};'
        self.host.program("dnf", f"{fail} echo '{output}'; exit 1;; esac\n{script}")
        self.host.lock_timeout = 2
        self.assert_failed(self.host.apply(), "dnf failed")
        self.assertEqual(self.host.read("/runs"), "x\n")

    def test_a_fresh_third_party_does_not_hide_the_age_of_the_vendors_lists(self) -> None:
        os.utime(self.host.path("/var/cache/dnf/updates-cd56/repodata/repomd.xml"), (1000, 1000))
        self.assertEqual(self.host.status()["lists_updated_epoch"], 1000)

    def test_a_refresh_does_not_freshen_a_stalled_mirror(self) -> None:
        self.published("/var/cache/dnf/vendor-3925/repodata", 0)
        self.check_stalled_mirror("/var/cache/dnf/updates-cd56/repodata")

    def use_repositories(self, release: str, urls: Dict[str, str]) -> None:
        self.host.write("/etc/os-release", release)
        stanzas = "".join(f"[{name}]\nbaseurl={url}\n" for name, url in urls.items())
        self.host.write("/etc/yum.repos.d/os.repo", stanzas)
        rows = "".join(f"{name}  {name}  enabled\n" for name in urls)
        self.host.write("/repolist", f"repo id  repo name  status\n{rows}")
        self.host.program(
            "dnf", f'case "$*" in *repolist*) cat {self.host.path("/repolist")}; esac'
        )

    def test_a_frozen_repository_beside_a_live_one_is_current(self) -> None:
        for release, frozen, live in (
            ("ID=fedora\nVERSION_ID=42\n", "fedora", "updates"),
            ("ID=almalinux\nVERSION_ID=9.4\n", "baseos", "baseos-updates"),
            ("ID=almalinux\nVERSION_ID=9.4\n", "site-ga", "site-updates"),
        ):
            with self.subTest(frozen):
                self.use_repositories(release, dict.fromkeys((frozen, live), "https://m/"))
                self.published(f"/var/cache/dnf/{frozen}-cd56/repodata", 400)
                self.check_stalled_mirror(f"/var/cache/dnf/{live}-cd56/repodata")

    def test_a_locked_release_of_amazon_linux_is_meant_to_stand_still(self) -> None:
        self.use_repositories(
            "ID=amzn\nVERSION_ID=2023\n", {"amazonlinux": "https://m/$releasever"}
        )
        dated = self.published("/var/cache/dnf/amazonlinux-cd56/repodata", 200)
        self.host.write("/etc/dnf/vars/releasever", "2023.5.20260101")
        self.assert_lists_are_fresh()
        self.host.write("/etc/dnf/vars/releasever", "latest")
        self.assertEqual(self.lists_date(), dated)

    def test_an_index_that_is_dated_1970_has_no_date(self) -> None:
        self.published("/var/cache/dnf/updates-cd56/repodata", int(time.time()) // 86400)
        self.assert_lists_are_fresh()

    def test_advisories_that_were_not_downloaded_prove_nothing(self) -> None:
        os.remove(self.host.path("/var/cache/dnf/updates-cd56/repodata/updateinfo.xml"))
        self.assertEqual(self.host.pending("security")["plain"], "unknown")

    def test_a_duplicate_left_by_an_interrupted_upgrade_is_named(self) -> None:
        self.host.write("/more", "plain\tnoarch\t0:2-1\tplain-2-1.src.rpm\t1\t(none)\n")
        self.assertEqual(self.host.status()["half_configured"], ["plain"])

    def test_glibc_updated_since_the_boot_needs_a_reboot(self) -> None:
        self.host.write(
            "/more", "glibc\tx86_64\t0:2.34-100\tglibc-2.34-100.src.rpm\t2000\t(none)\n"
        )
        for booted, reasons in ((3000, []), (1000, ["Updated since the last boot: glibc."])):
            self.host.write("/proc/stat", f"btime {booted}\n")
            status = self.host.status()
            self.assertEqual(
                (status["reboot_required_file"], status["reboot_reasons"]), (bool(reasons), reasons)
            )

    def test_a_failed_refresh_names_the_repository_without_its_secrets(self) -> None:
        url = "https://site:pass@word@repo.example.com/el9?token"
        self.host.program("dnf", f"echo \"Cannot download '{url}': 503\" >&2; exit 1")
        self.assert_failed(self.host.call("refresh"), "'https://repo.example.com/el9': 503")

    def test_the_wait_for_another_dnf_is_bounded(self) -> None:
        self.host.lock_timeout = 0
        self.host.write("/var/lib/dnf/rpmdb_lock.pid", str(os.getpid()))
        self.assert_refused(self.host.dry_run(), "busy", "rpmdb_lock.pid")

    def test_an_image_based_system_is_unsupported(self) -> None:
        self.host.write("/run/ostree-booted")
        self.assertIn("image", self.host.status()["unsupported"])


class Dnf5Test(RpmTest):
    def setUp(self) -> None:
        super().setUp()
        self.answers: Answers = {
            "--help": ("", 0),
            "repo list": ("dnf5/repo-list.txt", 0),
            "list --upgrades": ("dnf5/list-upgrades.txt", 0),
            "list --obsoletes": ("dnf5/list-obsoletes.txt", 0),
            "repoquery": ("dnf/repoquery.txt", 0),
            "check-update": ("dnf5/check-update.txt", 100),
            "advisory list --json --with-cve": ("dnf5/advisory-cves.json", 0),
            "advisory list --json": ("dnf5/advisory.json", 0),
            "makecache": ("", 0),
            "assumeno": ("dnf5/upgrade.txt", 1),
        }
        self.replay("dnf5", self.answers)
        os.symlink("dnf5", self.host.path("/bin/dnf"))
        self.host.write("/etc/dnf/versionlock.toml", '[[packages]]\nname = "frozen"\n')

    def test_going_back_is_one_do(self) -> None:
        back = {"frozen": ("1-1", "0.9-1"), "rival": ("1-1", "")}
        self.host.write("/etc/dnf/versionlock.toml")
        self.host.write("/listed", "frozen.noarch 0:0.9-1 updates\n")
        listed = os.path.relpath(self.host.path("/listed"), f"{HERE}/testdata")
        self.replay("dnf5", {**self.answers, "repoquery": (listed, 0)})

        self.host.dry_run(mode="back", plan=plan(back))

        command = " do --action=install frozen-0.9-1 --action=remove rival-1-1\n"
        self.assertIn(command, self.host.read("/calls"))

    def test_curl_is_a_security_update(self) -> None:
        status = self.host.status()

        curl = status["packages"][0]
        self.assertEqual(
            [curl[name] for name in ("key", "security", "severity", "advisories", "cves")],
            ["curl", "yes", "moderate", ("FEDORA-2026-3fa9c01b7e",), ("CVE-2026-0003",)],
        )
        facts = [status[name] for name in ("manager", "held", "kept_back", "pending_count")]
        self.assertEqual(facts, ["dnf5", ["frozen"], ["stuck"], 4])

    def test_a_version_lock_and_a_rename_on_fedora(self) -> None:
        self.host.write("/etc/os-release", "ID=fedora\nVERSION_ID=42\n")
        self.fetched("/var/cache/libdnf5/updates-cd56/repodata")
        status = self.host.status()

        packages = {package["key"]: package for package in status["packages"]}
        self.assertEqual(
            [packages["frozen"][name] for name in ("state", "withheld_by", "withheld_in")],
            ["held", "version_lock", "/etc/dnf/versionlock.toml"],
        )
        self.assertEqual(packages["oldname"]["replaced_by"], "newname")
        self.assertEqual(packages["kernel-core"]["security"], "unknown")
        self.assertEqual(status["fix_source"]["state"], "ok")

    def test_dry_run(self) -> None:
        self.assert_changes(
            self.host.dry_run(), None, {**CURL, **RENAME, **KERNEL, **OLDEST_KERNEL}
        )

    def test_having_no_repository_is_an_error(self) -> None:
        self.replay("dnf5", {**self.answers, "repo list": ("", 0), "check-update": ("", 0)})
        with self.assertRaisesRegex(HostError, "no enabled repositories"):
            self.host.status()
