"""A package script that stops the minion, with real dpkg and a stand-in for systemctl."""

from apt_root import AptRoot
from support import HostTest

UPGRADE = {"salt-minion": ("1", "2")}


class MinionUnitTest(HostTest):
    def setUp(self) -> None:
        self.host = host = AptRoot(self)
        host.write("/run/systemd/system/salt-minion.service", "active\n")
        units = host.path("/run/systemd/system")
        host.program(
            "systemctl",
            f"""case $1 in
            is-active) cat {units}/$2 || echo inactive;;
            start) [ ! -e {units}/broken ] && echo active > {units}/$2;;
            esac""",
        )
        host.install("salt-minion", "1")
        host.publish("salt-minion", "2", postinst=f"echo inactive > {units}/salt-minion.service")

    def unit(self) -> str:
        return self.host.read("/run/systemd/system/salt-minion.service").strip()

    def test_a_minion_that_its_upgrade_stopped_is_started(self) -> None:
        self.assert_changes(self.host.apply(), True, UPGRADE)
        self.assertEqual(self.unit(), "active")

    def test_a_minion_that_was_stopped_before_stays_stopped(self) -> None:
        self.host.write("/run/systemd/system/salt-minion.service", "inactive\n")
        self.assert_changes(self.host.apply(), True, UPGRADE)
        self.assertEqual(self.unit(), "inactive")

    def test_a_minion_that_does_not_start_fails_the_run(self) -> None:
        self.host.write("/run/systemd/system/broken")
        reply = self.host.apply()
        self.assert_changes(reply, False, UPGRADE)
        self.assertIn("stopped salt-minion.service, which does not start", reply["comment"])
