"""Fixes that a host's own configuration hides from apt, against real apt."""

from typing import Dict, Tuple

from apt_root import AptRoot
from apt_systems import ESM, SID, archive, debian, stock
from support import HostTest, plan, ticket

PINS = "/etc/apt/preferences.d/site.pref"


def pin(packages: str, what: str, priority: object) -> str:
    return f"Package: {packages}\nPin: {what}\nPin-Priority: {priority}\n\n"


def withheld(host: AptRoot) -> Dict[str, Tuple[str, ...]]:
    """Return what the status says of each update, having checked that none counts as pending."""
    status = host.status()
    assert status["held"] == [p["key"] for p in status["packages"] if p["state"] == "held"]
    assert status["pending_upgrades"] == {}, status["pending_upgrades"]
    fields = ("candidate", "security", "withheld_by", "withheld_in")
    return {p["key"]: tuple(p[field] for field in fields) for p in status["packages"]}


class WithheldTest(HostTest):
    def setUp(self) -> None:
        self.host = host = AptRoot(self)
        host.install("libssl3", "1", Source="openssl")
        host.publish("libssl3", "1", Source="openssl")
        host.publish("libssl3", "3", "stable-security", Source="openssl")
        host.update()

    def test_each_kind_of_pin_is_named(self) -> None:
        host = self.host
        bystanders = pin("other", "version *", -1) + pin("*", "release o=Acme", -1)
        host.write("/etc/apt/preferences.d/another", bystanders)
        host.write("/etc/apt/preferences.d/ignored.bak", pin("libssl3", "version 1", 1001))
        for text in (
            pin("libssl3", "version 1", 1001),
            pin("libssl*", "version 1*", 600),
            pin("/^libssl/", "release a=now", 1001),
            pin("src:openssl", "version 3", -1),
            pin("libssl3", "release *", -1),
            pin("*", "release n=bookworm-security", -1),
            pin("*", "release a=stable-security", "never"),
            pin("*", "release o=Debian, a=stable-security", 400),
            pin("*", "release a=stable", 900),
        ):
            with self.subTest(text):
                host.write(PINS, text)
                self.assertEqual(withheld(host), {"libssl3": ("3", "yes", "pin", PINS)})

    def test_it_is_never_installed_and_every_run_says_so(self) -> None:
        host = self.host
        host.write(PINS, pin("libssl3", "version 1", 1001))
        for number, scope in enumerate(({}, {"security_only": True}, {"packages": ["openssl"]})):
            reply = host.apply(mode="full", scope=scope, run_id=f"scope-{number}")
            self.assert_changes(reply, True, {})
            self.assertEqual(reply["saltern"]["left"], [{"package": "libssl3", "why": "held"}])
        reply = host.apply(plan=plan({"libssl3": ("1", "3")}), **ticket())
        self.assert_refused(reply, "plan_outdated")

    def test_a_default_release_outranks_the_security_archive(self) -> None:
        name = "/etc/apt/apt.conf.d/99default"
        self.host.write(name, 'APT::Default-Release "bookworm";\n')
        self.host.write("/etc/apt/apt.conf", '// APT::Default-Release "stable";\n')
        self.assertEqual(withheld(self.host), {"libssl3": ("3", "yes", "priority", name)})

        self.host.write(name, 'APT::Default-Release "/^bookworm(|-security)$/";\n')
        self.assertEqual(self.host.pending("state"), {"libssl3": "installable"})

    def test_an_allowed_update_is_installed_and_does_not_hide_the_withheld_one(self) -> None:
        host = self.host
        host.publish("libssl3", "2", Source="openssl")
        host.write(PINS, pin("libssl3", "release a=stable", 900))
        host.update()
        expected = {"libssl3": ("3", "yes", "pin", PINS)}
        self.assertEqual(withheld(host), expected)

        reply = host.apply()

        self.assert_changes(reply, True, {"libssl3": ("1", "2")})
        self.assertEqual(reply["saltern"]["left"], [{"package": "libssl3", "why": "held"}])
        self.assertEqual(withheld(host), expected)

    def test_a_pinned_point_release_may_be_a_fix_on_debian_alone(self) -> None:
        for name, suite, want in (
            ("Debian 12", "bookworm", {"a": ("2", "unknown", "pin", PINS)}),
            ("Ubuntu", "jammy-updates", {}),
        ):
            with self.subTest(name):
                host = stock(self, name)
                host.outdated("a", suite=suite)
                host.write(PINS, pin("a", "version 1", 1001))
                host.update()
                self.assertEqual(withheld(host), want)

    def test_a_later_point_release_does_not_blur_a_pinned_fix(self) -> None:
        host = self.host
        host.publish("libssl3", "4", Source="openssl")
        host.write(PINS, pin("libssl3", "version 1", 1001))
        host.update()
        self.assertEqual(withheld(host), {"libssl3": ("3", "yes", "pin", PINS)})

    def test_a_hold_is_named_whatever_it_holds(self) -> None:
        host = self.host
        host.outdated("ordinary")
        host.update()
        host.sh("apt-mark", "hold", "libssl3", "ordinary")
        self.assertEqual(
            withheld(host),
            {"libssl3": ("3", "yes", "hold", ""), "ordinary": ("2", "unknown", "hold", "")},
        )

    def test_a_mirror_s_own_low_priority_is_laid_to_the_mirror(self) -> None:
        host = self.host
        host.suites["stable-security"]["NotAutomatic"] = "yes"
        host.publish("unrelated", "1")
        host.sh("apt-get", "update", "--allow-releaseinfo-change")
        expected = ("3", "yes", "priority", "Debian/stable-security")
        self.assertEqual(withheld(host), {"libssl3": expected})

    def test_a_pin_within_a_derivative_s_own_archive_is_named(self) -> None:
        for name, home, suite in (
            ("Devuan", "daedalus", "daedalus-security"),
            ("Ubuntu", "jammy-infra-security", "jammy-infra-security"),
        ):
            with self.subTest(name):
                host = stock(self, name, ESM)
                host.outdated("a", suite=suite)
                host.publish("a", "1", home)
                host.write(PINS, pin("a", "version 1", 1001))
                host.update()
                self.assertEqual(withheld(host), {"a": ("2", "yes", "pin", PINS)})


class NoFalseAlarmTest(HostTest):
    def test_ordinary_versions_and_other_releases_stay_uncounted(self) -> None:
        backports = archive("Debian Backports", "oldstable-backports", "bookworm-backports")
        others = {
            "backports": dict(backports, NotAutomatic="yes"),
            **SID,
            **debian("trixie", "stable"),
            "acme": archive("Acme", "acme", "acme"),
        }
        host = stock(self, "Debian 12", others)
        for suite in others.keys() - {"acme"}:
            host.publish("libc6", "2", suite)
        host.outdated("preferred", suite="bookworm")
        host.publish("preferred", "1", "acme")
        host.write(PINS, pin("*", "release n=/trixie|sid/", 90) + pin("*", "release o=Acme", 900))
        host.update()
        self.assertEqual(withheld(host), {})

    def test_a_package_that_the_system_takes_from_its_own_archive_is_not_withheld(self) -> None:
        for name, suite, origin in (
            ("Mint", "virginia", "linuxmint"),
            ("Ubuntu", "jammy-infra-security", "UbuntuESM"),
        ):
            with self.subTest(name):
                host = stock(self, name, ESM)
                host.outdated("browser", suite="jammy-security")
                host.publish("browser", "1", suite)
                host.write(PINS, pin("*", f"release o={origin}", 700))
                host.update()
                self.assertEqual(withheld(host), {})

    def test_a_snap_s_stand_in_is_no_fix(self) -> None:
        host = stock(self, "Ubuntu")
        host.install("thunderbird", "1:128.0")
        host.publish("thunderbird", "2:1snap1-0ubuntu3", "jammy-security")
        host.write(PINS, pin("thunderbird", "release o=Ubuntu", -1))
        host.update()
        self.assertEqual(withheld(host), {})

    def test_without_a_security_archive_any_pinned_update_may_be_a_fix(self) -> None:
        for name, suite in (("Raspbian", "bookworm"), ("testing", "forky")):
            with self.subTest(name):
                host = stock(self, name, SID)
                host.outdated("a", suite=suite)
                host.publish("libc6", "2", "sid")
                host.write(PINS, pin("a", "version 1", 1001) + pin("*", "release n=sid", 90))
                host.update()
                self.assertEqual(withheld(host), {"a": ("2", "unknown", "pin", PINS)})
