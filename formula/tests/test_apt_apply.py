"""patch.apply against real apt and dpkg."""

import os
from typing import Dict

from apt_root import AptRoot
from apt_systems import stock
from support import BOOT_ID, HostTest, Reply, pairs, plan, ticket

UP = ("1", "2")


def left(reply: Reply) -> Dict[str, str]:
    return {entry["package"]: entry["why"] for entry in reply["saltern"]["left"]}


class AptScopeTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)

    def test_without_pillar_it_previews_and_then_upgrades_everything(self) -> None:
        host = self.host
        host.outdated("a", "g++")

        preview = host.dry_run()
        self.assert_changes(preview, None, {"a": UP, "g++": UP})
        self.assertEqual(
            preview["saltern"],
            {
                "contract": 4,
                "boot_id": BOOT_ID,
                "kept_back": [],
                "left": [],
                "refused": "",
                "busy_with": "",
            },
        )
        self.assertEqual(host.versions(), {"a": "1", "g++": "1"})

        self.assert_changes(host.apply(), True, {"a": UP, "g++": UP})
        self.assertEqual(host.versions(), {"a": "2", "g++": "2"})
        self.assert_changes(host.dry_run(), True, {})

    def test_by_default_a_kernel_fix_brings_its_new_package(self) -> None:
        host = self.host
        host.install("linux-image-amd64", "1")
        host.publish("linux-image-amd64", "2", "stable-security", Depends="image-2")
        host.publish("image-2", "2", "stable-security")
        both = {"linux-image-amd64": UP, "image-2": ("", "2")}

        self.assert_changes(host.dry_run(scope={"security_only": True}), None, both)
        self.assertEqual(host.pending("state"), {"linux-image-amd64": "installable"})
        reply = host.apply()

        self.assert_changes(reply, True, both)
        self.assertEqual(left(reply), {})

    def test_an_exclusion_of_one_version_lets_the_next_in(self) -> None:
        host = self.host
        host.outdated("bad", "free")
        host.install("app", "1")
        host.publish("app", "2", Depends="bad (>= 2)")
        scope = {"exclude": ["b*=2", "free=3"]}

        reply = host.dry_run(scope=scope)
        self.assert_changes(reply, None, {"free": UP})
        self.assertEqual(left(reply), {"app": "excluded", "bad": "excluded"})
        tested = [{"package": name, "version": "2"} for name in ("bad", "free")]
        self.assert_changes(host.dry_run(scope={**scope, "tested": tested}), None, {"free": UP})

        host.publish("bad", "3")
        self.assertEqual(pairs(host.dry_run(scope=scope))["bad"], ("1", "3"))

    def test_a_run_names_what_it_leaves_of_its_scope(self) -> None:
        host = stock(self, "Ubuntu", {"vendor": {"Origin": "Acme"}})
        host.outdated("fix", "held-fix", "unwanted", suite="jammy-security")
        host.outdated("ordinary", "held-ordinary", suite="jammy-updates")
        host.outdated("agent", "held-agent", suite="vendor")
        host.install("stuck", "1")
        host.publish("stuck", "2", "jammy-security", Conflicts="libc6")
        host.install("phased", "1")
        host.publish("phased", "2", "jammy-updates", Phased_Update_Percentage="0")
        host.update()
        host.sh("apt-mark", "hold", "held-fix", "held-ordinary", "held-agent")
        always = {"held-fix": "held", "held-agent": "held", "stuck": "kept_back"}

        for pillar, expected in (
            ({}, always),
            (
                {"scope": {"security_only": True, "exclude": ["unw*", "ordinary"]}},
                dict(always, agent="unclassified", unwanted="excluded"),
            ),
            ({"scope": {"packages": ["fix", "phased"]}}, {}),
            ({"scope": {"packages": ["held-ordinary"]}}, {"held-ordinary": "held"}),
            ({"plan": plan({"fix": UP})}, always),
        ):
            with self.subTest(pillar):
                self.assertEqual(left(host.dry_run(**pillar)), expected)

    def test_removals_need_the_full_mode(self) -> None:
        host = self.host
        host.install("linux-image-amd64", "1")
        host.install("old-tool", "1")
        host.publish("linux-image-amd64", "2", Depends="image-2", Conflicts="old-tool")
        host.publish("image-2", "2")

        for reply in (host.dry_run(), host.apply()):
            self.assert_changes(reply, True, {})
            self.assertEqual(reply["saltern"]["kept_back"], ["linux-image-amd64"])

        full = {"linux-image-amd64": UP, "image-2": ("", "2"), "old-tool": ("1", "")}
        self.assert_changes(host.dry_run(mode="full"), None, full)
        self.assert_changes(host.apply(mode="full", plan=plan(full), **ticket()), True, full)
        self.assertEqual(host.versions(), {"linux-image-amd64": "2", "image-2": "2"})

    def test_security_only_brings_its_dependencies_and_names_what_it_cannot_judge(self) -> None:
        host = self.host
        host.outdated("needed", "ordinary")
        host.outdated("agent", suite="vendor")
        host.install("curl", "1")
        host.publish("curl", "2", "stable-security", Depends="needed (>= 2)")

        reply = host.apply(scope={"security_only": True})

        self.assert_changes(reply, True, {"curl": UP, "needed": UP})
        self.assertIn("not known to be security updates: agent, ordinary.", reply["comment"])

    def test_packages_are_chosen_by_binary_or_source_name(self) -> None:
        host = self.host
        host.outdated("a", "b")
        host.install("libssl3", "1", Source="openssl")
        host.publish("libssl3", "2", Source="openssl")
        host.publish("absent", "1")

        reply = host.dry_run(scope={"packages": ["a", "openssl", "absent"]})

        self.assert_changes(reply, None, {"a": UP, "libssl3": UP})
        self.assert_changes(host.apply(scope={"packages": ["absent"]}), True, {})

    def test_an_exclusion_also_keeps_back_what_depends_on_it(self) -> None:
        host = self.host
        host.outdated("a", "postgresql-15", "z")
        host.install("extension", "1")
        host.publish("extension", "2", Depends="postgresql-15 (>= 2)")

        reply = host.apply(scope={"exclude": ["postgresql-*"]})

        self.assert_changes(reply, True, {"a": UP, "z": UP})
        self.assertEqual(reply["saltern"]["kept_back"], ["extension"])
        self.assertEqual(
            reply["saltern"]["left"],
            [{"package": name, "why": "excluded"} for name in ("extension", "postgresql-15")],
        )

    def test_holds_and_versions_stand_whatever_the_site_configures(self) -> None:
        host = self.host
        host.outdated("a", "frozen")
        host.install("pinned", "2")
        host.publish("pinned", "1")
        host.install("unused", "1")
        host.update()
        host.sh("apt-mark", "hold", "frozen")
        host.sh("apt-mark", "auto", "unused")
        host.write("/etc/apt/preferences", "Package: pinned\nPin: version 1\nPin-Priority: 1001\n")
        host.write(
            "/etc/apt/apt.conf.d/reckless",
            'APT::Ignore-Hold "true"; APT::Get { force-yes "true"; AutomaticRemove "true"; };',
        )

        self.assertEqual(host.pending("state"), {"a": "installable", "frozen": "held"})
        self.assert_changes(host.apply(mode="full"), True, {"a": UP})


class AptPlanTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.outdated("a", "b")
        self.plan = plan({"a": UP, "b": UP})

    def assert_outdated(self, words: str) -> None:
        before = self.host.versions()
        self.assert_refused(self.host.dry_run(plan=self.plan), "plan_outdated", words)
        self.assert_refused(self.host.apply(plan=self.plan, **ticket()), "plan_outdated", words)
        self.assertEqual(self.host.versions(), before)

    def test_updates_published_after_the_dry_run_are_not_installed(self) -> None:
        self.host.publish("a", "3")
        self.host.outdated("c")

        reply = self.host.apply(plan=self.plan, **ticket())

        self.assert_changes(reply, True, {"a": UP, "b": UP})
        self.assertEqual(self.host.versions(), {"a": "2", "b": "2", "c": "1"})

    def test_what_is_already_done_is_left_out(self) -> None:
        self.host.install("a", "2")
        self.assert_changes(self.host.dry_run(plan=self.plan), None, {"b": UP})
        self.assert_changes(self.host.apply(plan=self.plan, **ticket()), True, {"b": UP})

    def test_an_empty_plan_installs_nothing(self) -> None:
        self.assert_changes(self.host.apply(plan=[], **ticket()), True, {})

    def test_a_withdrawn_version_refuses_the_whole_plan(self) -> None:
        self.host.withdraw("a", "2")
        self.host.publish("a", "3")
        self.assert_outdated("Version '2' for 'a' was not found")

    def test_a_new_hold_refuses_it(self) -> None:
        self.host.sh("apt-mark", "hold", "a")
        self.assert_outdated("a is held")

    def test_a_new_pin_refuses_it(self) -> None:
        self.host.write("/etc/apt/preferences", "Package: a\nPin: version 1\nPin-Priority: 1001\n")
        self.assert_outdated("preferences keep a below 2")

    def test_a_package_that_moved_past_the_plan_is_not_downgraded(self) -> None:
        self.host.install("a", "3")
        self.assert_outdated("a is now 3, not 1")

    def test_a_package_that_was_removed_is_not_brought_back(self) -> None:
        self.host.sh(*self.host.dpkg, "--remove", "a")
        self.assert_outdated("a is now absent, not 1")

    def test_an_unreviewed_dependency_refuses_it(self) -> None:
        self.host.withdraw("a", "2")
        self.host.publish("a", "2", Depends="extra")
        self.host.publish("extra", "1")
        self.assert_outdated("Not in the plan: add extra 1")

    def test_an_unreviewed_removal_refuses_it(self) -> None:
        self.host.install("needs-old-a", "1", Depends="a (<< 2)")
        self.assert_outdated("Not in the plan: remove needs-old-a 1")

    def test_a_plan_cannot_ask_for_a_downgrade(self) -> None:
        self.host.publish("a", "0.9")
        reply = self.host.apply(plan=plan({"a": ("1", "0.9")}), **ticket())
        self.assert_refused(reply, "bad_request", "downgrade")

    def test_automatic_and_manual_marks_stay_and_additions_are_automatic(self) -> None:
        host = self.host
        host.install("app", "1", Depends="a")
        host.publish("app", "2", Depends="a, new-library", Recommends="suggestion")
        host.publish("new-library", "1")
        host.publish("suggestion", "1")
        host.sh("apt-mark", "auto", "a")
        reviewed = pairs(host.dry_run(mode="full"))

        self.assert_changes(host.apply(plan=plan(reviewed), **ticket()), True, reviewed)

        self.assertEqual(
            host.sh("apt-mark", "showauto").split(), ["a", "new-library", "suggestion"]
        )


class AptTroubleTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.outdated("a")

    def test_a_failing_postinst_is_named_and_blocks_later_runs(self) -> None:
        host = self.host
        host.install("broken", "1")
        host.publish("broken", "2", postinst="echo no database >&2; exit 1")

        reply = host.apply(**ticket())

        self.assert_changes(reply, False, {"a": UP, "broken": UP})
        self.assertIn("no database", reply["comment"])
        self.assertIn("Left half-configured: broken.", reply["comment"])
        status = host.status()
        self.assertEqual(status["half_configured"], ["broken"])
        self.assertEqual(status["runs"][0]["state"], "failed")
        self.assertEqual(status["runs"][0]["changes"], reply["changes"])
        self.assert_failed(host.dry_run(), "half-configured: broken")

    def test_a_dry_run_fails_while_dpkg_has_an_unfinished_journal(self) -> None:
        self.host.write("/var/lib/dpkg/updates/0000")
        self.assert_failed(self.host.dry_run(), "Repair the host first")

    def test_an_edited_config_file_stays_and_is_mentioned(self) -> None:
        host = self.host
        host.install("agent", "1", conffile="shipped\n")
        host.write("/etc/agent.conf", "edited\n")
        host.publish("agent", "2", conffile="new\n")

        reply = host.apply()

        self.assert_changes(reply, True, {"a": UP, "agent": UP})
        self.assertEqual(host.read("/etc/agent.conf"), "edited\n")
        self.assertIn("kept in place of new versions: /etc/agent.conf.", reply["comment"])
        for fields in (reply["saltern"], host.status()["runs"][0]):
            self.assertEqual(fields["kept_configs"], ["/etc/agent.conf"])

    def test_package_scripts_are_told_not_to_prompt_or_restart_services(self) -> None:
        host = self.host
        host.env.update(NEEDRESTART_MODE="a", PYTHONHOME="/opt/saltstack")
        seen = '"$DEBIAN_FRONTEND $NEEDRESTART_MODE $NEEDRESTART_SUSPEND [$PYTHONHOME]"'
        host.publish("a", "3", postinst=f"echo {seen} > {host.path('/seen')}")
        host.apply()
        self.assertEqual(host.read("/seen"), "noninteractive l 1 []\n")

    def test_too_little_disk_fails_before_anything_changes(self) -> None:
        self.host.publish("a", "3", Installed_Size=str(2**50))
        for reply in (self.host.dry_run(), self.host.apply()):
            self.assert_failed(reply, "Too little disk space")
        self.assertEqual(self.host.versions(), {"a": "1"})

    def test_a_failed_download_changes_nothing(self) -> None:
        self.host.outdated("b")
        os.remove(self.host.path("/repo/pool/b_2_all.deb"))
        self.assert_failed(self.host.apply(), "Failed to fetch")
        self.assertEqual(self.host.versions(), {"a": "1", "b": "1"})
