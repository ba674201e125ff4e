"""patch.download, and runs that draw on it or lack a version, on real apt."""

import glob
import os
import time
from typing import Any, Dict, List, Tuple
from unittest import mock

from apt_root import AptRoot
from support import HostTest, Reply, plan, ticket

from _saltern import apt_download, store
from _saltern.errors import HostError

Pairs = Dict[str, Tuple[str, str]]
APP = {"app": ("1", "2")}


class DownloadTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)

    def download(self, changes: Pairs, **pillar: Any) -> Reply:
        pillar = {"downloads": "rollout-1", "plan": plan(changes), **pillar}
        return self.host.call("download", pillar=pillar)

    def apply(self, changes: Pairs, run_id: str = "run-1") -> Reply:
        settings = dict(ticket(run_id), downloads="rollout-1", partial=True)
        return self.host.apply(plan=plan(changes), **settings)

    def files(self) -> List[str]:
        return glob.glob(self.host.path(f"{store.ROOT}/**/*.deb"), recursive=True)

    def delete(self, name: str, version: str) -> None:
        self.host.withdraw(name, version)
        for path in glob.glob(self.host.path(f"/repo/pool/{name}_{version.replace(':', '_')}_*")):
            os.remove(path)

    def spoil(self, path: str) -> None:
        with open(path, "r+b") as file:
            file.seek(-4, os.SEEK_END)
            file.write(b"XXXX")

    def omitted(self, reply: Reply) -> Dict[str, str]:
        return {entry["package"]: entry["why"] for entry in reply["saltern"].get("omitted", [])}

    def test_a_link_that_apt_leaves_is_not_followed(self) -> None:
        folder, secret = self.host.path("/incoming"), self.host.path("/secret")
        os.mkdir(folder)
        os.close(os.open(secret, os.O_CREAT, 0o600))
        os.symlink(secret, os.path.join(folder, "app_2_all.deb"))
        host = mock.Mock(**{"run.return_value.code": 0})
        with self.assertRaisesRegex(HostError, "other than a plain file"):
            apt_download.fetch(
                host, [], "Package: app\nVersion: 2\nArchitecture: all", "amd64", folder
            )
        self.assertEqual(os.stat(secret).st_mode & 0o777, 0o600)

    def test_a_version_that_has_left_the_repository_is_installed(self) -> None:
        self.host.install("app", "1")
        self.host.install("libc", "1", Architecture="i386")
        self.host.publish("app", "1:2", Depends="lib (= 2)")
        self.host.publish("lib", "2")
        self.host.publish("libc", "2", Architecture="i386")
        changes = {"app": ("1", "1:2"), "lib": ("", "2"), "libc:i386": ("1", "2")}
        reply = self.download(changes)
        self.assert_changes(reply, True, {})
        self.assertEqual(reply["saltern"]["downloaded"]["packages"], 3)
        self.assertEqual(self.host.status()["runs"], [])

        for name, version in (("app", "1:2"), ("lib", "2"), ("libc", "2")):
            self.delete(name, version)
        self.host.publish("app", "1:3", Depends="lib (= 3)")
        self.host.publish("lib", "3")
        self.host.sh("apt-get", "clean")
        self.assertEqual(self.download(changes)["saltern"]["downloaded"]["packages"], 3)
        self.assert_changes(self.apply(changes), True, changes)
        self.assertEqual(self.host.sh("apt-mark", "showauto").split(), ["lib"])
        self.assertEqual(os.listdir(self.host.path(store.ROOT)), [])
        self.assertEqual(self.host.status()["pending_upgrades"], {"app": "1:3", "lib": "3"})

    def test_the_run_does_not_download_again(self) -> None:
        self.host.outdated("app")
        self.download(APP)
        os.remove(self.host.path("/repo/pool/app_2_all.deb"))
        self.assert_changes(self.apply(APP), True, APP)

    def test_a_file_that_differs_from_the_lists_is_not_kept(self) -> None:
        self.host.outdated("app")
        self.spoil(self.host.path("/repo/pool/app_2_all.deb"))
        self.assert_failed(self.download(APP), "Hash Sum mismatch")
        self.assertEqual(self.files(), [])

    def test_a_repository_that_is_not_trusted_yields_nothing(self) -> None:
        self.host.outdated("app")
        sources = self.host.read("/etc/apt/sources.list")
        self.host.write("/etc/apt/sources.list", sources.replace("trusted=", "allow-insecure="))
        self.assert_failed(self.download(APP), "authenticated")
        self.assertEqual(self.files(), [])

    def test_a_damaged_download_is_never_installed(self) -> None:
        self.host.outdated("app", "gone")
        changes = {**APP, "gone": ("1", "2")}
        self.download(changes)
        for path in self.files():
            self.spoil(path)
        self.delete("gone", "2")
        with mock.patch.object(store.Store, "discard"):
            reply = self.apply(changes)
        self.assert_changes(reply, True, APP)
        self.assertEqual((self.omitted(reply), self.files()), ({"gone": "gone"}, []))

    def test_a_download_overrides_no_later_pin_or_hold(self) -> None:
        self.host.outdated("app", "other")
        self.download(APP)
        self.delete("app", "2")
        self.host.publish("app", "3")
        for number, pin in enumerate(("release o=Debian", "version 2*")):
            text = f"Package: app\nPin: {pin}\nPin-Priority: -1\n"
            if number:
                self.delete("app", "3")
            self.host.write("/etc/apt/preferences", text)
            self.assert_refused(self.apply(APP, f"run-{number}"), "plan_outdated", "preferences")
        self.host.write("/etc/apt/preferences")
        self.host.sh("apt-mark", "hold", "app")
        self.assert_refused(self.apply(APP, "run-3"), "plan_outdated", "held")

    def test_a_download_leaves_room(self) -> None:
        self.host.outdated("app")
        nearly_full = mock.Mock(f_blocks=10**6, f_bavail=10**4, f_frsize=4096)
        with mock.patch("os.statvfs", return_value=nearly_full):
            reply = self.download(APP)
            self.assert_failed(reply, "Too little disk space")
            self.assertEqual((reply["saltern"]["failed"], self.files()), ("room", []))
            self.assert_changes(self.apply(APP), True, APP)

    def test_a_store_goes_when_told_to_or_once_it_is_stale(self) -> None:
        self.host.outdated("app")
        month_ago = time.time() - store.UNUSED_LIFE - 60
        for name, until in (("awaited", time.time() + 3600), ("stale", 0), ("told", 0), ("new", 0)):
            self.download(APP, downloads=name, keep_until=until)
        for name in ("awaited", "stale"):
            os.utime(self.host.path(f"{store.ROOT}/{name}"), (month_ago, month_ago))
        self.host.call("refresh")
        self.assertEqual(sorted(os.listdir(self.host.path(store.ROOT))), ["awaited", "new", "told"])
        self.assert_changes(self.download({}, downloads="told"), True, {})
        self.assertEqual(sorted(os.listdir(self.host.path(store.ROOT))), ["awaited", "new"])

    def test_the_rest_goes_in_without_what_needs_a_version_that_is_gone(self) -> None:
        for name in ("app", "core", "tools", "user", "mta", "obsolete"):
            self.host.install(name, "1", **({"Depends": "core (= 1)"} if name == "tools" else {}))
        for version in "23":
            self.host.publish("app", version, Depends=f"extra (= {version})")
            self.host.publish("extra", version)
            self.host.publish("core", version)
            self.host.publish("tools", version, Depends=f"core (= {version})")
            self.host.publish("lib", version)
        self.host.publish("user", "2", Depends="lib (>= 2)")
        self.host.publish("mta", "2", Conflicts="obsolete", Depends="queue")
        self.host.publish("queue", "2")
        rest = {**dict.fromkeys(("app", "core", "tools"), ("1", "2")), "extra": ("", "2")}
        changes = {**rest, "user": ("1", "2"), "mta": ("1", "2"), "obsolete": ("1", "")}
        changes.update(lib=("", "2"), queue=("", "2"))
        self.delete("lib", "2")
        self.delete("mta", "2")

        self.assert_refused(self.host.dry_run(plan=plan(changes)), "plan_outdated")
        reply = self.apply(changes)
        self.assert_changes(reply, True, rest)
        left = dict.fromkeys(("obsolete", "queue", "user"), "needs_gone")
        self.assertEqual(self.omitted(reply), {"lib": "gone", "mta": "gone", **left})
        self.assertEqual(self.host.status()["runs"][0]["omitted"], reply["saltern"]["omitted"])

    def test_a_plan_that_has_grown_is_not_trimmed(self) -> None:
        self.host.outdated("other")
        self.host.install("app", "1")
        self.host.publish("app", "2", Depends="lib")
        self.host.publish("lib", "1")
        self.assert_refused(self.apply({**APP, "other": ("1", "2")}), "plan_outdated", "add lib")
