"""dnf, dnf5, yum and zypper, with stand-ins that replay the output in testdata/."""

import os
import time
from typing import Dict, Tuple
from unittest import mock

from support import HERE, HostTest, Root, plan, recorded, ticket

from _saltern import dnf_output
from _saltern.errors import HostError

LONG = "a-package-with-a-very-long-name-that-wraps-the-columns"
LONG_UPGRADE = ("1.0.20240101git0123456789-1.el9", "1.0.20250101git0123456789-1.el9")
CURL = {"curl": ("1:3.4.0-2.el9", "1:3.4.2-1.el9")}
RENAME = {"newname": ("", "2-1"), "oldname": ("1-1", "")}
PLAIN = {"plain": ("1-1", "2-1"), "newdep": ("", "1-1")}
KERNEL = {"kernel-core": ("5.14.0-3.el9", "5.14.0-4.el9")}
OLDEST_KERNEL = {"kernel-core@5.14.0-1.el9": ("5.14.0-1.el9", "")}
# What a stand-in prints and its exit status, by the first shell pattern that its arguments match.
Answers = Dict[str, Tuple[str, int]]


class RpmTest(HostTest):
    def setUp(self) -> None:
        machine = mock.patch("os.uname", return_value=mock.Mock(machine="x86_64"))
        machine.start()
        self.addCleanup(machine.stop)
        self.host = Root(self)
        self.host.os_family = "RedHat"
        self.host.program(
            "rpm",
            f'case "$*" in *--all*) cat {HERE}/testdata/rpm-query.txt {self.host.path("/more")};;'
            " *kernel*) echo 'installonlypkg(kernel)';; esac",
        )
        self.host.write("/more")
        # The machine that runs the tests may have any of these.
        which = mock.patch("shutil.which", lambda name, path: self.installed(name))
        which.start()
        self.addCleanup(which.stop)

    def installed(self, name: str) -> object:
        path = self.host.path(f"/bin/{name}")
        return path if os.path.exists(path) else None

    def fetched(self, folder: str, advisories: bool = True) -> None:
        entry = '<data type="updateinfo"><location href="repodata/updateinfo.xml"/></data>'
        self.host.write(f"{folder}/repomd.xml", entry if advisories else "")
        self.host.write(f"{folder}/updateinfo.xml", "<updates/>")

    def published(self, folder: str, *days_ago: int) -> int:
        """Give a fetched index entries of these ages, and return the date of the newest."""
        moments = [int(time.time()) - days * 86400 for days in days_ago]
        entries = "".join(f'<data type="x"><timestamp>{m}</timestamp></data>' for m in moments)
        self.fetched(folder)
        self.host.write(f"{folder}/repomd.xml", self.host.read(f"{folder}/repomd.xml") + entries)
        return max(moments)

    def lists_date(self) -> int:
        """Return the date of the lists just after a refresh."""
        self.assert_changes(self.host.call("refresh"), True, {})
        return int(self.host.status()["lists_updated_epoch"])

    def assert_lists_are_fresh(self) -> None:
        start = time.time()
        self.assertGreaterEqual(self.lists_date(), start - 2)

    def check_stalled_mirror(self, folder: str) -> None:
        self.published(folder, 400, 89, 200)
        self.assert_lists_are_fresh()
        dated = self.published(folder, 400, 91, 200)
        self.assertEqual(self.lists_date(), dated)

    def replay(self, program: str, answers: Answers) -> None:
        cases = ""
        for pattern, (name, code) in answers.items():
            output = f"cat {HERE}/testdata/{name}" if name else ":"
            cases += f"*{pattern.replace(' ', '?')}*) {output}; exit {code};;\n"
        self.host.program(
            program,
            f'echo "$*" >> {self.host.path("/calls")}\n'
            "echo '[notice] Visit example.com & register'; echo 'example.com has 2 offers'\n"
            f'case "$*" in\n{cases}*) echo "unexpected: $*" >&2; exit 2;; esac',
        )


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
        self.host.write("/more", "plain\tnoarch\t0:2-1\tplain-2-1.src.rpm\t1\n")
        self.assertEqual(self.host.status()["half_configured"], ["plain"])

    def test_glibc_updated_since_the_boot_needs_a_reboot(self) -> None:
        self.host.write("/more", "glibc\tx86_64\t0:2.34-100\tglibc-2.34-100.src.rpm\t2000\n")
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


class YumTest(RpmTest):
    def setUp(self) -> None:
        super().setUp()
        answers: Answers = {
            "repolist": ("yum/repolist.txt", 0),
            "list all": ("yum/list.txt", 0),
            "protectbase check-update": ("yum/check-update-without-holds.txt", 100),
            "check-update": ("yum/check-update.txt", 100),
            "updateinfo list cves": ("yum/updateinfo-cves.txt", 0),
            "updateinfo": ("yum/updateinfo.txt", 0),
            "expire-cache": ("", 0),
            "makecache": ("", 0),
            "assumeno": ("yum/update.txt", 1),
        }
        self.replay("yum", answers)
        self.fetched("/var/cache/yum/x86_64/7/updates")
        locks = "/etc/yum/pluginconf.d/versionlock"
        self.host.write(f"{locks}.conf", f"[main]\nenabled = 1\nlocklist = {locks}.list\n")
        self.host.write(f"{locks}.list", "# Added locks\n0:frozen-1-1.*\n")

    def test_a_refresh_does_not_freshen_a_stalled_mirror(self) -> None:
        self.check_stalled_mirror("/var/cache/yum/x86_64/7/updates")

    def test_status(self) -> None:
        status = self.host.status()
        self.assertEqual(
            [
                (p["key"], p["state"], p["security"], p["severity"], p["cves"])
                for p in status["packages"]
            ],
            [
                (LONG, "installable", "no", "", ()),
                ("curl", "installable", "yes", "moderate", ("CVE-2026-0003",)),
                ("frozen", "held", "no", "", ()),
                ("oldname", "installable", "no", "", ()),
                ("plain", "installable", "no", "", ()),
                ("stuck", "kept_back", "no", "", ()),
            ],
        )
        self.assertEqual(status["manager"], "yum")
        self.assertEqual(self.host.pending("withheld_by")["frozen"], "version_lock")
        self.assertEqual(self.host.pending("replaced_by")["oldname"], "newname")

    def test_a_repository_that_was_never_fetched_is_an_error(self) -> None:
        os.remove(self.host.path("/var/cache/yum/x86_64/7/updates/repomd.xml"))
        with self.assertRaisesRegex(HostError, "never fetched updates"):
            self.host.status()

    def test_dry_run_with_folded_rows(self) -> None:
        self.assert_changes(
            self.host.dry_run(), None, {LONG: LONG_UPGRADE, **CURL, **RENAME, **PLAIN}
        )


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
        self.host.write("/more", "curl\ti686\t1:3.4.0-2.el9\tcurl-3.4.0-2.el9.src.rpm\t1\n")
        self.assertEqual(
            self.host.dry_run(mode="full")["changes"]["curl:i686"],
            {"old": "1:3.4.0-2.el9", "new": ""},
        )
        self.assertNotIn("curl:i686", self.host.dry_run()["changes"])

    def test_a_repository_that_was_never_fetched_is_an_error(self) -> None:
        os.rename(self.host.path("/var/cache/zypp/raw/vendor"), self.host.path("/gone"))
        with self.assertRaisesRegex(HostError, "never fetched vendor"):
            self.host.status()

    def test_the_wait_for_another_zypper_is_bounded(self) -> None:
        self.host.lock_timeout = 0
        self.replay("zypper", {**self.answers, "interactive refresh": ("", 7)})
        self.assert_refused(self.host.dry_run(), "busy", "zypper's lock")
