"""yum, against stand-ins."""

import os

from rpm_stand_ins import (
    CURL,
    LONG,
    LONG_UPGRADE,
    PLAIN,
    RENAME,
    Answers,
    RpmTest,
)

from _saltern.dnf_variants import Yum
from _saltern.errors import HostError
from _saltern.model import Change
from _saltern.store import Store


class YumTest(RpmTest):
    def setUp(self) -> None:
        super().setUp()
        self.answers: Answers = {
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
        self.replay("yum", self.answers)
        self.fetched("/var/cache/yum/x86_64/7/updates")
        locks = "/etc/yum/pluginconf.d/versionlock"
        self.host.write(f"{locks}.conf", f"[main]\nenabled = 1\nlocklist = {locks}.list\n")
        self.host.write(f"{locks}.list", "# Added locks\n0:frozen-1-1.*\n")

    def test_going_back_is_one_transaction_of_its_shell(self) -> None:
        yum = Yum(self.host.host())
        yum.backwards = True
        os.makedirs(self.host.host().state_path())
        self.host.write("/more", "kernel-tools\tnoarch\t0:2-1\tkernel-2-1.src.rpm\t1\t(none)\n")
        changes = {
            "kernel-core": Change("5.14.0-3.el9", "5.14.0-2.el9"),
            "kernel-tools": Change("2-1", "1-1"),
            "lost": Change("", "1-1"),
        }

        yum.resolve(changes, full=True)

        self.assertEqual(
            self.host.read("/var/lib/saltern-patch/transaction").splitlines(),
            [
                "downgrade kernel-tools-1-1",
                "install lost-1-1",
                "remove kernel-core-5.14.0-3.el9",
                "run",
            ],
        )

    def test_a_release_names_the_whole_entry(self) -> None:
        self.replay("yum", {"versionlock delete": ("", 0)})
        Yum(self.host.host()).set_holds(["frozen"], held=False)
        self.assertRegex(self.host.read("/calls"), r"versionlock delete 0:frozen-1-1\.\*\n$")

    def test_an_rpm_from_before_modules_lists_its_packages(self) -> None:
        self.host.write("/more", "mapper\tx86_64\t7:1.02-6\tlvm2-2.02-6.src.rpm\t1\t(none)\n")
        self.host.program("modern-rpm", self.host.read("/bin/rpm"))
        self.host.program(
            "rpm",
            'case "$*" in *MODULARITYLABEL*) echo "error: incorrect format: unknown tag" >&2;;'
            ' *) modern-rpm "$@";; esac',
        )

        installed = self.host.status()["installed"]

        self.assertIn(["mapper", "x86_64", "7:1.02-6", "lvm2", "2.02-6"], installed)
        self.assertIn(["curl", "noarch", "1:3.4.0-2.el9", "curl"], installed)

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

    def test_a_download_that_has_left_the_lists_still_has_its_signature_checked(self) -> None:
        self.replay("yum", {"downloadonly": ("", 0), "assumeyes": ("", 0), **self.answers})
        self.host.program("all-rpm", self.host.read("/bin/rpm"))
        query = "printf 'plain\\tnoarch\\t0:2-1'"
        self.host.program("rpm", f'case "$*" in *--package*) {query};; *) all-rpm "$@";; esac')
        changes = {"plain": Change(*PLAIN["plain"])}
        for setting, section, checked in (
            ("gpgcheck=1", "updates", True),
            ("", "updates", True),
            ("gpgcheck=0", "updates", False),
            ("gpgcheck=0", "updates$variable", True),
        ):
            self.host.write("/etc/yum.conf", f"[main]\n{setting}\n")
            self.host.write("/etc/yum.repos.d/site.repo", f"[{section}]\nenabled=1\n")
            yum, store = Yum(self.host.host()), Store(self.host.host(), "june")
            scratch = store.scratch()
            self.host.write(os.path.relpath(f"{scratch}/plain.rpm", self.host.root))
            store.keep({}, yum.fetch(changes, scratch), 0)
            yum.draw_on(store, store.intact(changes))
            yum.commit(changes, self.host.path("/log"))

            command = self.host.read("/calls").splitlines()[-1]
            self.assertTrue(command.endswith(f"update-to {store.packages_dir}/plain.rpm"), command)
            self.assertEqual("localpkg_gpgcheck=True" in command, checked, setting)
