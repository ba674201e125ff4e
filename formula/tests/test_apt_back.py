"""Going back, and keeping packages for it, against real apt and dpkg."""

import os
import shutil
from typing import Any, Dict, Tuple
from unittest import mock

from apt_root import AptRoot
from remedies import omitted
from support import HostTest, Reply, pairs, plan, ticket

from _saltern import store

DOWN = ("2", "1")
Pairs = Dict[str, Tuple[str, str]]


class BackTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.publish("unrelated", "1")

    def offer(self, name: str, listed: bool = True, **fields: str) -> None:
        """Install version 1, which the repository may still have."""
        self.host.install(name, "1", **fields)
        if listed:
            self.host.publish(name, "1", **fields)

    def upgrade(self, **pillar: Any) -> Pairs:
        """Install every update, and return the way back."""
        self.upgraded = self.host.apply(**pillar)
        return {key: (new, old) for key, (old, new) in pairs(self.upgraded).items()}

    def preview(self, back: Pairs, *names: str) -> Reply:
        scope = {"packages": list(names)}
        return self.host.dry_run(mode="back", plan=plan(back), partial=True, scope=scope)

    def go_back(self, back: Pairs) -> None:
        self.assert_changes(self.preview(back), None, back)
        self.assert_changes(self.host.apply(mode="back", plan=plan(back), **ticket()), True, back)


class GoingBackTest(BackTest):
    def test_it_undoes_upgrades_additions_and_removals(self) -> None:
        host = self.host
        self.offer("lib")
        self.offer("app", Depends="lib (= 1)")
        self.offer("rival")
        host.sh("apt-mark", "auto", "lib")
        host.publish("lib", "2")
        host.publish("extra", "2")
        host.publish("app", "2", Depends="lib (= 2), extra", Conflicts="rival")
        before = host.versions()
        back = self.upgrade(mode="full")
        self.assertEqual(set(back), {"app", "lib", "extra", "rival"})

        self.assert_refused(host.dry_run(plan=plan(back)), "bad_request", "would downgrade")
        self.go_back(back)

        self.assertEqual(host.versions(), before)
        self.assertEqual(host.sh("apt-mark", "showauto"), "lib\n")
        self.assert_changes(self.preview(back), True, {})
        forwards = host.dry_run(mode="back", plan=plan({"lib": ("1", "2")}))
        self.assert_refused(forwards, "bad_request", "would upgrade")

    def test_a_named_package_takes_only_what_it_needs_with_it(self) -> None:
        self.offer("lib")
        self.offer("app", Depends="lib (= 1)")
        self.offer("other")
        self.host.publish("app", "2", Depends="lib (= 2)")
        for name in ("lib", "other"):
            self.host.publish(name, "2")
        back = self.upgrade()

        for name in ("app", "lib"):
            reply = self.preview(back, name)
            self.assert_changes(reply, None, {"app": DOWN, "lib": DOWN})
            self.assertEqual(omitted(reply), {})
        alone = self.host.dry_run(mode="back", plan=plan({"lib": DOWN}))
        self.assert_refused(alone, "plan_outdated", "remove app")

    def test_the_preview_says_why_some_cannot_go_back(self) -> None:
        host = self.host
        self.offer("gone", listed=False)
        self.offer("app", Depends="gone (= 1)")
        host.publish("app", "2", Depends="gone (= 2), extra")
        host.publish("extra", "2")
        host.publish("gone", "2")
        for name in ("fine", "held", "changed", "needed", "pinned"):
            self.offer(name)
            host.publish(name, "2")
        back = self.upgrade()
        host.sh("apt-get", "clean")
        host.sh("apt-mark", "hold", "held")
        host.install("changed", "3")
        host.install("later", "1", Depends="needed (>= 2)")
        host.write("/etc/apt/preferences", "Package: pinned\nPin: version 2\nPin-Priority: 1001\n")

        reply = self.preview(back)

        self.assert_changes(reply, None, {"fine": DOWN})
        self.assertEqual(
            omitted(reply),
            {
                **{name: name for name in ("gone", "held", "changed")},
                **dict.fromkeys(("app", "extra"), "needs_gone"),
                **dict.fromkeys(("needed", "pinned"), "blocked"),
            },
        )
        self.assertIn("remove later", reply["comment"])
        exact = host.apply(mode="back", plan=plan(back), **ticket())
        self.assert_refused(exact, "plan_outdated", "gone (gone)")

    def test_a_replacement_stays_if_what_it_replaced_is_gone(self) -> None:
        self.offer("was", listed=False)
        self.offer("app", Depends="was | is")
        self.host.publish("is", "2", Conflicts="was")
        self.host.publish("app", "2", Depends="is")
        back = self.upgrade(mode="full")

        reply = self.preview(back)

        self.assert_changes(reply, None, {"app": DOWN})
        self.assertEqual(omitted(reply), {"was": "gone", "is": "needs_gone"})

    def test_it_never_removes_the_running_kernel(self) -> None:
        old, new = "linux-image-6.1.0-1-amd64", "linux-image-6.1.0-2-amd64"
        modules = "linux-modules-extra-6.1.0-2-amd64"
        self.offer(old)
        self.offer("linux-image-amd64", Depends=old)
        self.host.publish(new, "2")
        self.host.publish(modules, "2")
        self.host.publish("linux-image-amd64", "2", Depends=f"{new}, {modules}")
        back = self.upgrade()
        self.host.write("/proc/sys/kernel/osrelease", "6.1.0-1-amd64\n")
        self.assert_changes(self.preview(back), None, back)

        self.host.write("/proc/sys/kernel/osrelease", "6.1.0-2-amd64\n")
        reply = self.preview(back)

        self.assert_changes(reply, None, {"linux-image-amd64": DOWN})
        self.assertEqual(omitted(reply), dict.fromkeys((new, modules), "running_kernel"))
        exact = self.host.apply(mode="back", plan=plan(back), **ticket())
        self.assert_refused(exact, "plan_outdated", "running kernel")

    def test_it_undoes_an_upgrade_whose_script_failed(self) -> None:
        self.offer("lib")
        self.offer("app", Depends="lib")
        self.host.publish("lib", "2", postinst="exit 1")
        self.host.publish("app", "2", Depends="lib")
        back = self.upgrade()
        self.assertEqual(self.host.status()["half_configured"], ["app", "lib"])

        outside = self.host.dry_run(mode="back", plan=plan({"lib": DOWN}))
        self.assert_failed(outside, "half-configured: app. Repair")
        self.assertEqual(outside["saltern"]["failed"], "interrupted")
        self.assert_changes(self.preview(back, "lib"), None, back)
        self.go_back(back)

        self.assertEqual(self.host.versions(), {"app": "1", "lib": "1"})

    def test_triggers_that_a_failed_run_left_are_no_obstacle(self) -> None:
        host = self.host
        host.install("index", "1", triggers="interest-noawait refresh", postinst="true")
        self.offer("app")
        host.publish("app", "2")
        back = self.upgrade()
        host.sh("dpkg-trigger", f"--admindir={host.path('/var/lib/dpkg')}", "--no-await", "refresh")
        self.assertEqual(host.status()["half_configured"], ["index"])

        self.go_back(back)

        self.assertEqual(host.versions(), {"app": "1", "index": "1"})

    def test_a_version_in_the_cache_needs_no_repository(self) -> None:
        host = self.host
        host.publish("app", "1:1")
        host.update()
        host.sh("apt-get", "--yes", "install", "app")
        host.publish("app", "1:2")
        back = self.upgrade()
        shutil.rmtree(host.path("/repo"))

        self.go_back(back)

        self.assertEqual(len(host.status()["runs"][0]["failed_repositories"]), 3)


class KeepingTest(BackTest):
    def test_a_kept_version_outlives_its_repository_for_30_days(self) -> None:
        host = self.host
        self.offer("app")
        host.publish("app", "2")
        back = self.upgrade(keep=True)
        self.assertNotIn("not_kept", self.upgraded["saltern"])
        host.withdraw("app", "1")
        self.assert_changes(self.preview(back), None, back)

        (kept,) = store.stores(host.host(), store.KEPT)
        old = os.path.getmtime(kept.folder) - 31 * 86400
        os.utime(kept.folder, (old, old))
        host.call("refresh")

        self.assertEqual(omitted(self.preview(back)), {"app": "gone"})

    def test_a_kept_file_that_was_altered_is_not_used(self) -> None:
        self.offer("app", listed=False)
        self.host.publish("app", "2")
        back = self.upgrade(keep=True)
        (kept,) = store.stores(self.host.host(), store.KEPT)
        with open(kept.find({"app": "1"})["app"].path, "ab") as file:
            file.write(b"\n")

        self.assertEqual(omitted(self.preview(back)), {"app": "gone"})

    def test_a_version_that_no_repository_has_is_rebuilt_from_its_files(self) -> None:
        host = self.host
        mark = f"echo $0 >> {host.path('/configured')}"
        for name in ("plain", "edited", "deleted", "altered"):
            self.offer(name, listed=False, program="one\n", conffile="one\n", postinst=mark)
            host.publish(name, "2", program="two\n", conffile="two\n")
        host.write("/etc/edited.conf", "mine\n")
        os.remove(host.path("/etc/deleted.conf"))
        host.write("/usr/bin/altered", "not the vendor's\n")
        back = self.upgrade(keep=True)
        self.assertEqual(self.upgraded["saltern"]["not_kept"], ["altered"])
        self.assertTrue(self.upgraded["result"])
        host.write("/configured")

        del back["altered"]
        self.go_back(back)

        def configuration() -> Tuple[str, ...]:
            return tuple(host.read(f"/etc/{name}.conf") for name in ("plain", "edited", "deleted"))

        self.assertEqual(host.read("/usr/bin/plain"), "one\n")
        self.assertEqual(len(host.read("/configured").split()), 3)
        self.assertEqual(configuration(), ("one\n", "mine\n", ""))
        self.assertTrue(host.apply()["result"])
        self.assertEqual(configuration(), ("two\n", "mine\n", ""))

    def test_nothing_is_kept_on_a_disk_that_is_nearly_full(self) -> None:
        self.offer("app")
        self.host.publish("app", "2")

        with mock.patch("_saltern.disk.reserve", return_value=2**60):
            self.upgrade(keep=True)

        self.assert_changes(self.upgraded, True, {"app": ("1", "2")})
        self.assertEqual(self.upgraded["saltern"]["not_kept"], ["app"])
        self.assertEqual(store.stores(self.host.host(), store.KEPT), [])
