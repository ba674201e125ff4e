"""apt's parsers, on output recorded from a real Debian host."""

import unittest

from support import recorded

from _saltern import apt_output
from _saltern.errors import HostError


class AptOutputTest(unittest.TestCase):
    def test_a_simulation_with_upgrades_an_addition_and_a_removal(self) -> None:
        changes = apt_output.parse_simulation(recorded("apt/simulate.txt"), "amd64")

        self.assertEqual(len(changes), 14)
        self.assertEqual(changes["libc6-dbg"], ("2.36-9+deb12u14", "2.36-9+deb12u15"))
        self.assertEqual(changes["dnf-plugins-core"], ("", "4.3.1-3"))
        self.assertEqual(changes["zypper"], ("1.14.42-2", ""))

    def test_a_simulation_that_is_cut_short_or_reworded_is_an_error(self) -> None:
        text = recorded("apt/simulate.txt")
        for damaged in (
            "",
            text.partition("Inst curl")[0],
            text.replace("Remv zypper [", "Remv zypper <"),
        ):
            with self.assertRaisesRegex(HostError, "Cannot understand"):
                apt_output.parse_simulation(damaged, "amd64")

    def test_archives_and_the_versions_in_them(self) -> None:
        archives = apt_output.parse_archives(recorded("apt/policy.txt"))
        policies = apt_output.parse_policies(recorded("apt/policy-packages.txt"), "amd64")

        self.assertEqual(sorted(policies), ["apt", "bsdutils", "grep", "tzdata"])
        self.assertEqual(policies["bsdutils"].candidate, "1:2.38.1-5+deb12u4")
        self.assertEqual(
            [
                (offer.version, str(archives[name]), archives[name].is_security)
                for offer in policies["tzdata"].versions
                for name in offer.lists
                if name in archives
            ],
            [
                ("2026f-0+deb12u1", "Debian/oldstable-security", True),
                ("2026b-0+deb12u1", "Debian/oldstable", False),
                ("2025b-0+deb12u1", "Debian/oldstable-updates", False),
            ],
        )

    def test_a_translated_policy_is_an_error(self) -> None:
        with self.assertRaises(HostError):
            apt_output.parse_policies("apt:\n  Instalados: 2.6.1\n  Candidato:  2.6.2\n", "amd64")
        with self.assertRaises(HostError):
            apt_output.parse_archives("Ficheros de paquetes:\n")

    def test_a_warning_from_an_older_apt_is_a_failed_refresh(self) -> None:
        failure = "W: Failed to fetch http://mirror/InRelease  Temporary failure resolving 'mirror'"
        harmless = "W: http://mirror/InRelease: Key is stored in legacy trusted.gpg keyring"
        self.assertEqual(apt_output.refresh_problems(f"{harmless}\n{failure}\n"), [failure])
