"""Hosts that look clean and are not, on recordings of real dnf 4 and zypper."""

import time
from typing import Any, Dict, Tuple
from unittest import mock

from rpm_root import RECORDING, Pkg, RpmRoot
from support import HostTest, pairs, plan, ticket

from _saltern.errors import HostError

ALMA = 'ID=almalinux\nID_LIKE="rhel centos fedora"\nVERSION_ID=9.4\n'
ROCKY = ALMA.replace("almalinux", "rocky")
LEAP = "ID=opensuse-leap\nVERSION_ID=15.6\n"
AMAZON = "ID=amzn\nID_LIKE=fedora\nVERSION_ID=2023\n"
DNF_CONF, LOCK_LIST = "/etc/dnf/dnf.conf", "/etc/dnf/plugins/versionlock.list"
LOCKS = "/etc/zypp/locks"
UP = ("1-1", "2-1")
GAUGE = {"python-gauge": ("1.0-1", ""), "python3-gauge": ("", "1.1-1")}


def rows(status: Dict[str, Any], *fields: str) -> Dict[str, Tuple[str, ...]]:
    return {package["key"]: tuple(package[f] for f in fields) for package in status["packages"]}


def verdicts(status: Dict[str, Any]) -> Dict[str, Tuple[str, ...]]:
    return rows(status, "state", "candidate", "security", "withheld_by", "withheld_in")


def source(host: RpmRoot) -> Tuple[str, str]:
    found = host.status()["fix_source"]
    return found["state"], found["subject"]


def old(names: str) -> Tuple[Pkg, ...]:
    return tuple(Pkg(name, "1-1") for name in names.split())


def renamed(new: str, was: str, advisory: str) -> Pkg:
    return Pkg(new, "1.1-1", advisory, f"Obsoletes: {was} < 1.1\nProvides: {was} = 1.1")


class RecordedTest(HostTest):
    def check_rename(self, host: RpmRoot, repository: str) -> None:
        host.install(Pkg("python-gauge", "1.0-1"), *old("plain"))
        fix = renamed("python3-gauge", "python-gauge", "ALSA-2026:0001")
        host.publish(repository, fix, Pkg("plain", "2-1"))
        host.fetch()

        start = time.time()
        with mock.patch("time.time", return_value=start + (0 if RECORDING else 365 * 86400)):
            status = host.status()
        self.assertGreater(status["lists_updated_epoch"], start - 60, "The recording has aged.")
        fields = ("state", "candidate", "replaced_by", "security", "severity", "origin")
        self.assertEqual(
            rows(status, *fields, "advisories", "cves")["python-gauge"],
            (
                *("installable", "1.1-1", "python3-gauge", "yes", "critical", repository),
                *(("ALSA-2026:0001",), ("CVE-2026-0001",)),
            ),
        )
        self.assertEqual(status["pending_upgrades"], {"plain": "2-1", "python-gauge": "1.1-1"})
        preview = host.dry_run(scope={"security_only": True})
        self.assert_changes(preview, None, GAUGE)
        self.assert_changes(host.apply(plan=plan(pairs(preview)), **ticket()), True, GAUGE)
        self.assertEqual(host.status()["pending_upgrades"], {"plain": "2-1"})


class DnfTest(RecordedTest):
    def test_exclusions(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        host.install(*old("main main-plain own own-plain pg pg-plain left free"))
        host.put(DNF_CONF, "exclude=main*\n", "a")
        host.publish(
            "baseos",
            Pkg("main", "2-1", "ALSA-2026:0001"),
            Pkg("own", "2-1", "ALSA-2026:0002"),
            Pkg("pg", "2-1", "ALSA-2026:0003"),
            *(Pkg(name, "2-1") for name in ("main-plain", "own-plain", "pg-plain", "free")),
            options="excludepkgs=own*,\n  pg*",
        )
        host.publish("pgdg", *old("pg pg-plain"))
        host.publish("extras", Pkg("left", "2-1", "ALSA-2026:0004"), options="includepkgs=other")
        host.fetch()

        status = host.status()
        self.assertEqual(
            verdicts(status),
            {
                "free": ("installable", "2-1", "no", "", ""),
                "left": ("held", "2-1", "yes", "exclude", "extras"),
                "main": ("held", "2-1", "yes", "exclude", DNF_CONF),
                "main-plain": ("held", "2-1", "no", "exclude", DNF_CONF),
                "own": ("held", "2-1", "yes", "exclude", "baseos"),
                "own-plain": ("held", "2-1", "no", "exclude", "baseos"),
                "pg": ("held", "2-1", "yes", "exclude", "baseos"),
            },
        )
        self.assertEqual(status["held"], ["left", "main", "main-plain", "own", "own-plain", "pg"])
        self.assert_refused(host.dry_run(plan=plan({"own": UP})), "plan_outdated", "own is held")
        self.assert_changes(host.apply(), True, {"free": UP})

    def test_locks_priorities_and_vendors(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        host.install(*old("locked series low low-plain foreign foreign-plain"), Pkg("was", "1.0-1"))
        host.put(DNF_CONF, "allow_vendor_change=False\n", "a")
        host.use_versionlock("# Added\nlocked-0:1-1.*\nseries-0:1*\nwas-0:1.0-1.*\n")
        host.publish(
            "baseos",
            Pkg("locked", "2-1", "ALSA-2026:0001"),
            Pkg("series", "1.5-1"),
            Pkg("series", "2-1", "ALSA-2026:0002"),
            Pkg("low", "2-1", "ALSA-2026:0003"),
            Pkg("low-plain", "2-1"),
            Pkg("foreign", "2-1", "ALSA-2026:0004", vendor="Another"),
            Pkg("foreign-plain", "2-1", vendor="Another"),
            renamed("is", "was", "ALSA-2026:0005"),
        )
        host.publish("site", *old("low low-plain"), options="priority=10")
        host.publish("third", Pkg("low", "9-1"))
        host.fetch()

        status = host.status()
        self.assertEqual(
            verdicts(status),
            {
                "foreign": ("held", "2-1", "yes", "vendor", DNF_CONF),
                "locked": ("held", "2-1", "yes", "version_lock", LOCK_LIST),
                "low": ("held", "2-1", "yes", "priority", "site"),
                "series": ("held", "2-1", "yes", "version_lock", LOCK_LIST),
                "was": ("held", "1.1-1", "yes", "version_lock", LOCK_LIST),
            },
        )
        self.assertEqual(status["held"], ["foreign", "locked", "low", "series", "was"])
        self.assert_changes(host.apply(), True, {"series": ("1-1", "1.5-1")})

    def test_modules(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        node = Pkg("node", "18.1-1.module+el9", module="node:18")
        ruby = Pkg("ruby", "3.1-1.module+el9", module="ruby:3")
        host.install(node, ruby, Pkg("php", "8.0-1"), Pkg("perl", "5.1-1"))
        host.publish(
            "appstream",
            *(node, ruby),
            Pkg("node", "20.1-1.module+el9", "ALSA-2026:0001", module="node:20"),
            Pkg("node", "19-1", "ALSA-2026:0002"),
            Pkg("php", "8.2-1.module+el9", "ALSA-2026:0003", module="php:new"),
            Pkg("ruby", "3.2-1.module+el9", "ALSA-2026:0004", module="ruby:3"),
            Pkg("ruby", "4.0-1.module+el9", "ALSA-2026:0005", module="ruby:4"),
            Pkg("perl", "5.2-1", "ALSA-2026:0006"),
            Pkg("perl", "4.9-1.module+el9", module="perl:old"),
        )
        host.fetch()
        host.admin("dnf", "-y", "module", "enable", "node:18", "perl:old")
        host.admin("dnf", "-y", "module", "disable", "ruby")

        folder, status = "/etc/dnf/modules.d", host.status()
        self.assertIn(["node", "noarch", node.version, "node", "", "node:18"], status["installed"])
        self.assertIn(["php", "noarch", "8.0-1", "php"], status["installed"])
        self.assertEqual(
            verdicts(status),
            {
                "perl": ("held", "5.2-1", "yes", "module", folder),
                "ruby": ("held", "3.2-1.module+el9", "yes", "module", f"{folder}/ruby.module"),
            },
        )

    def test_rename(self) -> None:
        self.check_rename(RpmRoot(self, "dnf", ALMA), "baseos")

    def test_split_and_merge(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        host.install(Pkg("whole", "1.0-1"), *old("host guest"))
        host.publish(
            "baseos",
            renamed("part-a", "whole", "ALSA-2026:0001"),
            renamed("part-b", "whole", ""),
            Pkg("host", "2-1", "ALSA-2026:0002", "Obsoletes: guest < 2"),
        )
        host.fetch()

        self.assertEqual(
            rows(host.status(), "replaced_by", "security"),
            {"whole": ("part-a", "yes"), "guest": ("host", "yes"), "host": ("", "yes")},
        )
        split = {"whole": ("1.0-1", ""), "part-a": ("", "1.1-1"), "part-b": ("", "1.1-1")}
        merge = {"guest": ("1-1", ""), "host": UP}
        self.assert_changes(host.apply(scope={"security_only": True}), True, {**split, **merge})

    def test_renames_that_an_upgrade_does_not_make(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        host.install(Pkg("compat", "1-1", tags="Provides: gone = 1"), Pkg("was", "1.0-1"))
        stuck = Pkg("is", "2-1", "ALSA-2026:0001", "Obsoletes: was < 2\nRequires: absent")
        host.publish("baseos", stuck, Pkg("heir", "2-1", "ALSA-2026:0002", "Obsoletes: gone < 2"))
        host.fetch()
        self.assertEqual(
            rows(host.status(), "state", "replaced_by", "security"),
            {"was": ("kept_back", "is", "yes")},
        )

    def test_no_only_where_advisories_are_complete(self) -> None:
        host = RpmRoot(self, "dnf", ROCKY)
        host.install(*old("announced silent htop"), Pkg("rocky-release", "9.4-1"))
        announced = Pkg("announced", "2-1", "RLBA-2026:0001")
        host.publish("baseos", announced, Pkg("silent", "2-1"))
        host.publish("addons", Pkg("htop", "2-1", "FEDORA-EPEL-2026-0002"))
        host.fetch()
        expected = {"announced": "no", "silent": "unknown", "htop": "unknown"}
        self.assertEqual(host.pending("security"), expected)

        host.publish("baseos", announced, Pkg("rocky-release", "9.5-1"))
        host.fetch()
        self.assertEqual(set(host.pending("security").values()), {"unknown"})

    def test_source_of_fixes(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        glibc = Pkg("glibc", "2.34-1.el9")
        host.install(glibc)
        host.publish("epel", Pkg("htop", "2-1.el9", "FEDORA-EPEL-2026-0001"))
        host.publish("copy", glibc)
        host.fetch()
        self.assertEqual(source(host), ("missing", "baseos"))

        host.publish("baseos", options="enabled=0")
        self.assertEqual(source(host), ("disabled", "baseos"))

        host.publish("baseos")
        with self.assertRaisesRegex(HostError, "dnf has never fetched baseos"):
            host.status()
        host.fetch()
        self.assertEqual(source(host), ("empty", "baseos"))

        host.publish("site", glibc._replace(advisory="ALSA-2026:0001"))
        host.fetch()
        self.assertEqual(
            host.status()["fix_source"],
            {
                "state": "ok",
                "subject": "",
                "extended": False,
                "repositories": ("copy", "epel", "site"),
            },
        )

    def test_release_lock(self) -> None:
        host = RpmRoot(self, "dnf", AMAZON)
        first, second = "2023.5.20260101", "2023.6.20260301"
        release = Pkg("system-release", f"{first}-0.amzn2023", "ALAS2023-2026-0001")
        host.install(release, *old("curl"))
        host.put("/etc/dnf/vars/releasever", first)
        host.publish("amazonlinux", release, folder=f"/srv/al/{first}")
        host.configure("amazonlinux", "baseurl=file:///srv/al/$releasever")
        host.fetch()
        self.assert_changes(host.call("refresh"), True, {})
        self.assertEqual(source(host), ("release_locked", ""))

        host.admin("cp", "-r", f"/srv/al/{first}", "/srv/al/latest")
        host.call("refresh")
        self.assertEqual(source(host), ("ok", ""))

        newer = release._replace(version=f"{second}-0.amzn2023")
        host.publish("amazonlinux", newer, Pkg("curl", "2-1", "ALSA-0002"), folder="/srv/al/latest")
        host.configure("amazonlinux", "baseurl=file:///srv/al/$releasever")
        host.call("refresh")
        self.assertEqual((source(host), host.pending("state")), (("release_locked", second), {}))

        host.put("/etc/dnf/vars/releasever", "latest")
        host.call("refresh")
        self.assertEqual((source(host), host.pending("security")["curl"]), (("ok", ""), "yes"))

    def test_a_notice_and_a_lock_taken_just_before_the_transaction(self) -> None:
        host = RpmRoot(self, "dnf", ALMA)
        host.install(*old("curl"))
        host.publish("baseos", Pkg("curl", "2-1", "ALSA-2026:0001"))
        host.fetch()
        host.put(DNF_CONF, "pluginpath=/srv/plugins\n", "a")
        host.put("/srv/plugins/notice.py", NOTICE_AND_LOCK)

        self.assertEqual(
            rows(host.status(), "security", "cves"), {"curl": ("yes", ("CVE-2026-0001",))}
        )
        self.assert_changes(host.apply(), True, {"curl": UP})
        self.assertEqual([done.code for done in host.transactions], [200, 0])


NOTICE_AND_LOCK = """import dnf, os, sys
class Notice(dnf.Plugin):
    name = "notice"
    def config(self):
        print("This system is not registered.\\n  See example.com today\\nexample.com has more")
        lock = "/var/cache/dnf/metadata_lock.pid"
        if "--assumeyes" in sys.argv and "upgrade" in sys.argv:
            if os.path.exists(lock):
                os.remove(lock)
            else:
                open(lock, "w").write(str(os.getppid()))
"""


class ZypperTest(RecordedTest):
    def test_locks_priorities_and_vendors(self) -> None:
        host = RpmRoot(self, "zypper", LEAP)
        names = "locked series patched low low-plain foreign foreign-plain stuck"
        host.install(*old(names), Pkg("was", "1.0-1"))
        host.publish(
            "repo-update",
            Pkg("locked", "2-1", "openSUSE-SU-0001"),
            Pkg("series", "1.5-1"),
            Pkg("series", "2-1", "openSUSE-SU-0002"),
            Pkg("patched", "2-1", "openSUSE-SU-0003"),
            Pkg("low", "2-1", "openSUSE-SU-0004"),
            Pkg("low-plain", "2-1"),
            Pkg("foreign", "2-1", "openSUSE-SU-0005", vendor="Another"),
            Pkg("foreign-plain", "2-1", vendor="Another"),
            Pkg("stuck", "2-1", tags="Requires: absent"),
            renamed("is", "was", "openSUSE-SU-0006"),
        )
        host.publish("site", *old("low low-plain"), options="priority=10")
        host.fetch()
        host.admin("zypper", "addlock", "locked", "was", "series>=2")
        host.admin("zypper", "addlock", "--type", "patch", "openSUSE-SU-0003")

        status = host.status()
        self.assertEqual(
            verdicts(status),
            {
                "foreign": ("held", "2-1", "yes", "vendor", "repo-update"),
                "locked": ("held", "2-1", "yes", "lock", LOCKS),
                "low": ("held", "2-1", "yes", "priority", "site"),
                "patched": ("held", "2-1", "yes", "lock", LOCKS),
                "series": ("held", "2-1", "yes", "lock", LOCKS),
                "stuck": ("kept_back", "2-1", "no", "", ""),
                "was": ("held", "1.1-1", "yes", "lock", LOCKS),
            },
        )
        self.assertEqual(status["held"], ["foreign", "locked", "low", "patched", "series", "was"])
        self.assert_changes(host.apply(), True, {"series": ("1-1", "1.5-1")})

    def test_rename(self) -> None:
        self.check_rename(RpmRoot(self, "zypper", LEAP), "repo-update")

    def test_licence(self) -> None:
        host = RpmRoot(self, "zypper", LEAP)
        host.install(*old("gpu-driver openssl"))
        host.publish("repo-update", Pkg("openssl", "2-1", "openSUSE-SU-0001"))
        host.publish("gpu", Pkg("gpu-driver", "2-1"))
        host.demand_licence("gpu", Pkg("gpu-driver", "2-1"))
        host.fetch()

        sentence = "The update of gpu-driver needs a licence to be accepted"
        self.assert_failed(host.apply(), sentence)
        self.assert_failed(host.apply(plan=plan({"gpu-driver": UP}), **ticket()), sentence)
        reply = host.apply(scope={"exclude": ["gpu-driver"]}, mode="full", **ticket("run-2"))
        self.assert_changes(reply, True, {"openssl": UP})
        self.assertEqual(host.pending("state"), {"gpu-driver": "installable"})

    def test_source_of_fixes(self) -> None:
        host = RpmRoot(self, "zypper", "ID=sles\nVERSION_ID=15.6\n")
        glibc, updates = Pkg("glibc", "2.38-1"), "SLE-Module-Basesystem15-SP6-Updates"
        host.install(glibc)
        host.publish("SLE-Module-Basesystem15-SP6-Pool", glibc)
        host.fetch()
        self.assertEqual(source(host), ("missing", updates))

        host.publish(updates)
        host.fetch()
        self.assertEqual(source(host), ("empty", updates))

        host.publish("site", glibc._replace(advisory="SUSE-SLE-Module-Basesystem-15-SP6-2026-0001"))
        host.fetch()
        self.assertEqual(source(host), ("ok", ""))
