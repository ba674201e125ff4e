"""Whether the vendor's fixes reach a host, against real apt."""

import email.utils
import time
from typing import Tuple

from apt_root import FOREIGN, NATIVE, AptRoot
from apt_systems import BOOKWORM, ESM, SID, SYSTEMS, archive, debian, stock
from support import HostTest

from _saltern.apt_sources import Source
from _saltern.apt_vendor import Vendor

SECURITY = "bookworm-security"


def verdict(host: AptRoot) -> Tuple[str, str]:
    host.update()
    source = host.status()["fix_source"]
    return source["state"], source["subject"]


def use(host: AptRoot, *suites: str, more: str = "") -> None:
    host.write("/etc/apt/sources.list", "".join(map(host.source, suites)) + more)


class StockTest(HostTest):
    def test_each_stock_system_is_clean(self) -> None:
        bases = {
            "Mint": ("ubuntu", "22.04"),
            "LMDE": ("debian", "12"),
            "Raspbian": ("debian", "12"),
            "Devuan": ("debian", "12"),
        }
        for name in SYSTEMS:
            with self.subTest(name):
                host = stock(self, name)
                host.update()
                status = host.status()
                source, release = status["fix_source"], status["release"]
                self.assertEqual((source["state"], source["extended"]), ("ok", False))
                self.assertEqual((status["packages"], status["reboot_reasons"]), ([], []))
                base = release["base_id"], release["base_version"]
                self.assertEqual(base, bases.get(name, ("", "")))

    def test_each_is_told_which_suite_it_lacks(self) -> None:
        for name, kept, wanted in (
            ("Debian 10", "buster", "buster/updates"),
            ("Debian 12", "bookworm", SECURITY),
            ("Ubuntu", "jammy-updates", "jammy-security"),
            ("Mint", "virginia", "jammy-security"),
            ("LMDE", "faye", SECURITY),
            ("Devuan", "daedalus", "daedalus-security"),
            ("Raspbian", "pi", "bookworm"),
        ):
            with self.subTest(name):
                host = stock(self, name)
                use(host, kept)
                self.assertEqual(verdict(host), ("missing", wanted))


class FixSourceTest(HostTest):
    def test_a_source_that_is_turned_off_is_disabled(self) -> None:
        host = stock(self, "Debian 12")
        stanza = f"Types: deb\nURIs: copy:{host.root}/repo\nSuites: {SECURITY}\nComponents: main\n"
        for line, parts, state in (
            ("# " + host.source(SECURITY), "", "disabled"),
            ("", stanza + "Enabled: no\n", "disabled"),
            ("", "".join("# " + line for line in stanza.splitlines(True)), "disabled"),
            ("# " + host.source(SECURITY).replace("deb", "deb-src", 1), "", "missing"),
            ("# " + host.source("bullseye-security"), "", "missing"),
            ("# " + host.source(SECURITY), stanza + "Trusted: yes\n", "ok"),
        ):
            with self.subTest(line + parts):
                use(host, "bookworm", more=line)
                host.write("/etc/apt/sources.list.d/debian.sources", parts)
                self.assertEqual(verdict(host), (state, SECURITY))

    def test_an_archive_without_packages_is_empty(self) -> None:
        host = stock(self, "Debian 12")
        host.withdraw("libc6", "1")
        host.publish("libc6", "1", "bookworm")
        self.assertEqual(verdict(host), ("empty", SECURITY))
        self.assertEqual(host.status()["fix_source"]["repositories"], ("Debian/oldstable",))

    def test_the_archives_of_strangers_and_other_releases_prove_nothing(self) -> None:
        others = {
            "acme-security": {"Origin": "Acme"},
            "agent": archive("Acme", SECURITY, SECURITY),
            "stable-security": debian("trixie", "stable")["trixie-security"],
            **SID,
        }
        host = stock(self, "Debian 12", others)
        for suite in others:
            host.publish("agent", "1", suite)
        use(host, "bookworm", *others)
        self.assertEqual(verdict(host), ("missing", SECURITY))

    def test_a_mirror_is_known_by_its_fields_or_by_its_name_and_packages(self) -> None:
        for suite, fields, package, state in (
            ("prod", debian("bookworm", "oldstable")[SECURITY], "a", "ok"),
            (SECURITY, {"Origin": f". {SECURITY}"}, "a", "ok"),
            (SECURITY, {"Origin": "Example"}, "openssl", "ok"),
            ("prod", {"Origin": "Example"}, "openssl", "missing"),
        ):
            with self.subTest(fields):
                host = AptRoot(self, {suite: fields, "bookworm": BOOKWORM["bookworm"]})
                host.publish("other", "1", "bookworm")
                host.outdated(package, suite=suite)
                self.assertEqual(verdict(host), (state, SECURITY))
                status = host.status()
                [update] = status["packages"]
                repositories = set(status["fix_source"]["repositories"])
                self.assertEqual(repositories, {update["origin"], "Debian/oldstable"})
                self.assertEqual(update["security"], "yes" if state == "ok" else "unknown")

    def test_the_form_of_an_address_does_not_matter(self) -> None:
        host = stock(self, "Debian 12")
        host.publish("libc6", "2", SECURITY)
        host.write("/etc/apt/preferences", "Package: libc6\nPin: version 1\nPin-Priority: 1001\n")
        host.write("/mirror_list", f"copy:{host.root}/repo\n")  # as in Debian's cloud images
        flat = f"deb [trusted=yes] copy:{host.root}/repo dists/bookworm/main/binary-{NATIVE}/\n"
        for address in (f"mirror+file:{host.root}/mirror_list", f"file://{host.root}/repo/"):
            with self.subTest(address):
                use(host, more=f"{flat}deb [trusted=yes] {address} {SECURITY} main\n")
                self.assertEqual(verdict(host), ("ok", SECURITY))
                self.assertEqual(host.pending("withheld_in"), {"libc6": "/etc/apt/preferences"})

    def test_it_must_cover_the_components_in_use(self) -> None:
        host = stock(self, "Debian 12")
        host.publish("firmware", "1", "bookworm", Section="contrib")
        both = host.source("bookworm", "main contrib")
        use(host, SECURITY, more=both)
        self.assertEqual(verdict(host), ("ok", SECURITY))
        host.install("firmware", "1")
        self.assertEqual(verdict(host), ("missing", f"{SECURITY}/contrib"))
        use(host, more=both + host.source(SECURITY, "main contrib"))  # with no fix in it so far
        self.assertEqual(verdict(host), ("ok", SECURITY))

    def test_it_must_cover_the_architectures_in_use(self) -> None:
        host = stock(self, "Debian 12")
        use(host, "bookworm", more=host.source(SECURITY, options=f"arch={NATIVE}"))
        self.assertEqual(verdict(host), ("ok", SECURITY))
        host.install("wine", "1", Architecture=FOREIGN)
        host.publish("wine", "1", "bookworm", Architecture=FOREIGN)
        self.assertEqual(verdict(host), ("missing", f"{SECURITY}/main for {FOREIGN}"))
        use(host, "bookworm", more=host.source(SECURITY, options=f"arch={FOREIGN}"))
        self.assertEqual(verdict(host), ("missing", f"{SECURITY} for {NATIVE}"))

    def test_proxmox_needs_its_own_repository_too(self) -> None:
        host = stock(self, "Proxmox")
        host.install("pve-manager", "1")
        host.publish("pve-manager", "1", "pve")
        self.assertEqual(verdict(host), ("ok", SECURITY))
        use(host, "bookworm", SECURITY)
        self.assertEqual(verdict(host), ("missing", "Proxmox VE"))

    def test_ubuntu_pro_counts_only_on_an_attached_host(self) -> None:
        host = stock(self, "Ubuntu", ESM)
        host.publish("libc6", "1+esm1", "jammy-infra-security")
        for priority, extended, security in (("never", False, {}), ("510", True, {"libc6": "yes"})):
            pin = f"Package: *\nPin: release o=UbuntuESM\nPin-Priority: {priority}\n"
            host.write("/etc/apt/preferences.d/ubuntu-pro-esm-infra", pin)
            self.assertEqual(verdict(host), ("ok", "jammy-security"))
            self.assertIs(host.status()["fix_source"]["extended"], extended)
            self.assertEqual(host.pending("security"), security)

    def test_freexian_extends_debian_and_may_replace_its_sources(self) -> None:
        elts = archive("Freexian", "buster-lts", "buster-lts", "Freexian-Extended-LTS")
        host = stock(self, "Debian 10", {"buster-lts": elts})
        host.publish("libc6", "2", "buster-lts")
        use(host, "buster", "buster-lts")
        self.assertEqual(verdict(host)[0], "ok")
        self.assertIs(host.status()["fix_source"]["extended"], True)
        self.assertEqual(host.pending("security"), {"libc6": "yes"})

    def test_ubuntu_s_updates_are_ordinary_only_beside_its_security_pocket(self) -> None:
        host = stock(self, "Ubuntu")
        host.outdated("ordinary", suite="jammy-updates")
        host.outdated("backport", suite="jammy-backports")
        host.outdated("fix", suite="jammy-security")
        host.publish("fix", "3", "jammy-updates", Phased_Update_Percentage="0")
        host.update()
        expected = {"ordinary": "no", "backport": "unknown", "fix": "yes"}
        self.assertEqual(host.pending("security"), expected)
        self.assertIn("fix", host.status()["pending_upgrades"])
        use(host, "jammy", "jammy-updates")
        self.assertEqual(host.pending("security")["ordinary"], "unknown")


class MainArchiveTest(HostTest):
    def test_the_security_archive_is_not_enough(self) -> None:
        for name, kept, wanted in (
            ("Debian 10", ["buster/updates"], "buster"),
            ("Debian 12", [SECURITY], "bookworm"),
            ("Debian 12", [SECURITY, "bookworm-updates"], "bookworm"),
            ("Ubuntu", ["jammy-security", "jammy-backports"], "jammy"),
            ("Mint", ["jammy-security", "virginia"], "jammy"),
            ("Devuan", ["daedalus-security"], "daedalus"),
            ("Proxmox", [SECURITY, "pve"], "bookworm"),
            ("Raspberry Pi OS", [SECURITY, "pi"], "bookworm"),
        ):
            with self.subTest(name, kept=kept):
                host = stock(self, name)
                use(host, *kept)
                self.assertEqual(verdict(host), ("missing", wanted))

    def test_what_counts_as_the_main_archive(self) -> None:
        for suite, fields, source, counts in (
            ("prod", BOOKWORM["bookworm"], "other", True),
            ("bookworm", {"Origin": "Example"}, "glibc", True),
            ("prod", {"Origin": ". prod"}, "glibc", True),
            ("bookworm", {"Origin": "Acme"}, "openssl", False),
            ("bookworm", {"Origin": ". bookworm"}, "other", False),
            ("bookworm-updates", {"Origin": ". bookworm-updates"}, "glibc", False),
            ("stable", debian("trixie", "stable")["trixie"], "glibc", False),
            ("bookworm", BOOKWORM["bookworm"], "", False),
        ):
            with self.subTest(suite, fields=fields, source=source):
                host = AptRoot(self, {suite: fields, SECURITY: BOOKWORM[SECURITY]})
                host.publish("fix", "1", SECURITY)
                host.install("a", "1", Source=source or "other")
                if source:
                    host.publish("a", "1", suite, Source=source)
                expected = ("ok", SECURITY) if counts else ("missing", "bookworm")
                self.assertEqual(verdict(host), expected)

    def test_the_install_disc_is_not_the_main_archive(self) -> None:
        vendor = Vendor(AptRoot(self).host())
        for site, counts in (("http://deb.debian.org/debian", True), ("cdrom://[Debian]", False)):
            source = Source(site, "bookworm", True, BOOKWORM["bookworm"], None, [], "")
            self.assertIs(vendor.may_be_main(source), counts)

    def test_extended_lts_needs_no_main_archive(self) -> None:
        elts = archive("Freexian", "buster-lts", "buster-lts", "Freexian-Extended-LTS")
        host = stock(self, "Debian 10", {"buster-lts": elts})
        host.publish("libc6", "1", "buster-lts")
        use(host, "buster-lts")
        self.assertEqual(verdict(host)[0], "ok")


class ListAgeTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.now = int(time.time())

    def date_security(self, field: str, days: int) -> int:
        moment = self.now + days * 86400
        self.host.suites["stable-security"][field] = email.utils.formatdate(moment, usegmt=True)
        self.host.outdated("a", suite="stable-security")
        self.host.publish("agent", "1", "vendor")
        return moment

    def test_a_fresh_third_party_does_not_freshen_the_vendor_s_lists(self) -> None:
        dated = self.date_security("Date", -20)
        self.host.update()
        self.assertEqual(self.host.status()["lists_updated_epoch"], dated)
        self.host.call("refresh")
        self.assertGreaterEqual(self.host.status()["lists_updated_epoch"], self.now - 1)

    def test_a_refresh_does_not_freshen_a_security_archive_that_stands_still(self) -> None:
        dated = self.date_security("Date", -40)
        self.assert_changes(self.host.call("refresh"), True, {})
        self.assertEqual(self.host.status()["lists_updated_epoch"], dated)

    def test_a_refresh_does_not_freshen_expired_lists(self) -> None:
        dated = self.date_security("Date", -10)
        self.date_security("Valid-Until", -3)
        self.assert_failed(self.host.call("refresh"), "expired")
        self.host.write("/etc/apt/apt.conf.d/old", 'Acquire::Check-Valid-Until "false";')
        self.assert_changes(self.host.call("refresh"), True, {})
        self.assertEqual(self.host.status()["lists_updated_epoch"], dated)
