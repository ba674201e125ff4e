"""Plans that may hold only versions that were tested elsewhere, on real apt."""

from apt_root import AptRoot
from support import HostTest, pairs, plan, ticket


class TestedTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)

    def check(self, tested: str, changes: object, left: object) -> None:
        entries = [dict(zip(("package", "version"), word.split("="))) for word in tested.split()]
        reply = self.host.call("apply", pillar={"scope": {"tested": entries}}, test=True)
        self.assertIsNot(reply["result"], False, reply["comment"])
        found = {entry["package"]: entry["why"] for entry in reply["saltern"]["left"]}
        self.assertEqual((pairs(reply), found), (changes, left))

    def test_a_dependency_that_must_match_comes_at_its_tested_version(self) -> None:
        self.host.install("app", "1")
        for version in "23":
            self.host.publish("app", version, Depends=f"lib (= {version})")
            self.host.publish("lib", version)
        changes = {"app": ("1", "2"), "lib": ("", "2")}
        self.check("app=2 lib=2", changes, {"app": "newer_untested"})
        self.check("app=2", {}, {"app": "untested"})
        self.host.call("apply", pillar=dict(ticket("run-1"), plan=plan(changes)))
        self.assertEqual(self.host.versions(), {"app": "2", "lib": "2"})

    def test_an_addition_comes_only_as_a_dependency(self) -> None:
        self.host.outdated("app")
        self.host.publish("lib", "1")
        self.check("app=2 lib=1", {"app": ("1", "2")}, {})

    def test_a_withdrawn_version_does_not_part_packages_that_go_together(self) -> None:
        self.host.install("core", "1")
        self.host.install("gone", "1")
        self.host.install("tools", "1", Depends="core (= 1)")
        self.host.publish("gone", "3")
        for version in "23":
            self.host.publish("core", version)
            self.host.publish("tools", version, Depends=f"core (= {version})")
        left = {"core": "newer_untested", "gone": "untested", "tools": "newer_untested"}
        self.check("core=2 gone=2 tools=2", {"core": ("1", "2"), "tools": ("1", "2")}, left)

    def test_the_newest_tested_version_that_the_host_is_offered_wins(self) -> None:
        self.host.outdated("app")
        self.host.publish("app", "3")
        self.check("app=2 app=3 app=4", {"app": ("1", "3")}, {})

    def test_a_malformed_list_is_never_read_as_no_list(self) -> None:
        self.host.outdated("app")
        for tested in (None, "app", [{"package": "app"}], [{"package": "-o", "version": "2"}]):
            reply = self.host.call("apply", pillar={"scope": {"tested": tested}}, test=True)
            self.assertEqual(reply["saltern"]["refused"], "bad_request", tested)
