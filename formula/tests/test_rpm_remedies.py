"""Going back, repairs, holds, old kernels and dead repositories, on recorded dnf 4 and zypper."""

from typing import Any, Dict, Tuple

from remedies import RemedyTest, omitted, spared
from rpm_root import Pkg, RpmRoot
from support import Reply, pairs, plan, ticket
from test_rpm_recorded import ALMA, LEAP, UP, old

DOWN = ("2-1", "1-1")
KEY, EXPIRY = "/etc/dnf/acme.asc", 1577836800 + 50 * 365 * 86400
Pairs = Dict[str, Tuple[str, str]]


def kernel(number: int, name: str = "kernel-core") -> Pkg:
    provides = "Provides: installonlypkg(kernel), multiversion(kernel)"
    needs = f"\nRequires: kernel-core = 5.14.0-{number}.el9" if name != "kernel-core" else ""
    return Pkg(name, f"5.14.0-{number}.el9", tags=provides + needs)


class Cases(RemedyTest):
    tool, release, updates = "", "", ""

    def setUp(self) -> None:
        self.rpm = self.host = RpmRoot(self, self.tool, self.release)
        self.rpm.put("/etc/zypp/zypp.conf", "multiversion = provides:multiversion(kernel)\n", "a")

    def upgrade(self, **pillar: Any) -> Pairs:
        """Install every update, and return the way back."""
        self.rpm.fetch()
        self.upgraded = self.rpm.apply(run_id="upgrade", **pillar)
        self.assertTrue(self.upgraded["result"], self.upgraded["comment"])
        return {key: (new, was) for key, (was, new) in pairs(self.upgraded).items()}

    def preview(self, back: Pairs, *names: str) -> Reply:
        scope = {"packages": list(names)}
        return self.rpm.dry_run(mode="back", plan=plan(back), partial=True, scope=scope)

    def go_back(self, back: Pairs) -> None:
        self.assert_changes(self.rpm.apply(mode="back", plan=plan(back), **ticket()), True, back)

    def test_going_back(self) -> None:
        host = self.rpm
        before = (*old("lib was"), Pkg("app", "1-1", tags="Requires: lib = 1-1"))
        host.install(*before, *old("gone"))
        host.publish(
            self.updates,
            *before,
            *(Pkg(name, "2-1") for name in ("lib", "gone", "extra")),
            Pkg("app", "2-1", tags="Requires: lib = 2-1, extra"),
            Pkg("is", "2-1", tags="Obsoletes: was < 2\nProvides: was = 2"),
        )
        back = self.upgrade()

        self.assert_changes(self.preview(back, "lib"), None, {"app": DOWN, "lib": DOWN})
        reply = self.preview(back)
        self.assertEqual(omitted(reply), {"gone": "gone"})
        self.assertEqual(set(pairs(reply)), {"app", "lib", "extra", "is", "was"})
        self.go_back(pairs(reply))

    def test_going_back_to_kept_packages_without_a_repository(self) -> None:
        host = self.rpm
        host.install(*old("app lost"))
        newer = (Pkg("app", "2-1", tags="Requires: extra"), Pkg("extra", "2-1"), Pkg("lost", "2-1"))
        host.publish(self.updates, *old("app"), *newer)
        back = self.upgrade(keep=True)
        self.assertEqual(self.upgraded["saltern"]["not_kept"], ["lost"])
        host.admin("rm", "-r", f"/srv/{self.updates}")

        reply = self.preview(back)

        self.assert_changes(reply, None, {"app": DOWN, "extra": ("2-1", "")})
        self.go_back(pairs(reply))

    def test_kernels(self) -> None:
        host = self.rpm
        parts = ("kernel-core", "kernel-modules")
        host.install(*(kernel(n, name) for n in (1, 2, 3) for name in parts), how="--install")
        for number in (1, 2, 3):
            host.put(f"/boot/vmlinuz-5.14.0-{number}.el9.noarch", "")
        host.publish(self.updates, *old("unrelated"))
        host.fetch()
        one, two, three = (kernel(number).version for number in (1, 2, 3))

        self.assertEqual(host.status()["old_kernels"], [f"{one}.noarch"])
        newest = dict.fromkeys(parts, (three, two))
        self.assert_refused(host.dry_run(mode="kernels", plan=plan(newest)), "plan_outdated")
        oldest = {f"{name}@{one}": (one, "") for name in parts}
        self.assert_changes(host.dry_run(mode="kernels"), None, oldest)
        reply = host.apply(mode="kernels", plan=plan(oldest), **ticket("kernels"))
        self.assert_changes(reply, True, oldest)

        self.go_back(newest)
        running = self.preview(dict.fromkeys(parts, (two, one)))
        self.assertEqual(omitted(running), dict.fromkeys(parts, "running_kernel"))

    def test_a_repair_after_rpm_was_killed(self) -> None:
        host = self.rpm
        kill = "%post\nif mkdir /srv/killed; then kill -KILL $PPID; else echo 'set up'; fi"
        lib, app = Pkg("lib", "2-1", script=kill), Pkg("app", "2-1", tags="Requires: lib = 2-1")
        host.install(*old("lib bystander"), Pkg("app", "1-1", tags="Requires: lib = 1-1"))
        host.publish(self.updates, lib, app, Pkg("bystander", "2-1"))
        host.fetch()
        files = " ".join(f"/srv/{self.updates}/{name}-2-1.noarch.rpm" for name in ("lib", "app"))
        host.admin("sh", "-c", f"! rpm --upgrade {files}")
        self.assertEqual(host.status()["half_configured"], ["lib"])
        self.assertEqual(self.preview({"lib": DOWN})["saltern"]["failed"], "interrupted")

        steps = [("install", "app", "2-1"), ("reinstall", "lib", "2-1"), ("remove", "lib", "1-1")]
        self.mend(steps, remedy="repair")

        self.assertIn("set up", host.transactions[-1].stdout)
        status = host.status()
        self.assertEqual(status["half_configured"], [])
        self.assertEqual(status["pending_upgrades"], {"bystander": "2-1"})

    def check_holds(self) -> None:
        """The host has a hold on `outside`, and one on the pattern wide*."""
        host = self.rpm
        host.install(*old("app outside wide free"))
        host.publish(self.updates, *(Pkg(n, "2-1") for n in ("app", "outside", "wide", "free")))
        host.fetch()

        reply = self.mend([("hold", "app", "1-1")], remedy="hold", names=["app", "wide", "absent"])

        self.assertEqual(spared(reply), {"wide": "already", "absent": "not_installed"})
        self.assertEqual(host.status()["holds"], ["app", "outside", "wide"])
        self.assert_changes(host.dry_run(), None, {"free": UP})

        host.admin("rm", "-r", f"/srv/{self.updates}")
        reply = self.mend(
            [("release", "app", "1-1")], remedy="release", names=["app", "wide", "free"]
        )

        self.assertEqual(spared(reply), {"wide": "other_rule", "free": "already"})
        self.assertEqual(host.status()["holds"], ["outside", "wide"])

    def new_key(self) -> None:
        """Make a key that expires at EXPIRY, and have rpm trust it."""
        gpg = ["gpg", "--batch", "--passphrase=", "--faked-system-time=1577836800!"]
        self.rpm.admin(*gpg, "--quick-generate-key", "acme", "rsa2048", "sign", "50y")
        self.rpm.admin(*gpg, "--output", KEY, "--armor", "--export")
        self.rpm.admin("rpm", "--import", KEY)
        self.addCleanup(self.rpm.admin, "gpgconf", "--kill", "gpg-agent")

    def expiries(self) -> Dict[str, int]:
        return {r["id"]: r["key_expires_epoch"] for r in self.rpm.status()["repositories"]}

    def test_dead_repositories(self) -> None:
        host = self.rpm
        host.install(*old("fix agent browser"))
        host.publish(self.updates, Pkg("fix", "2-1", "ALSA-2026:0001"), Pkg("browser", "5-1"))
        host.publish("acme", Pkg("agent", "2-1"), *old("browser"), options="priority=10")
        host.fetch()
        host.admin("rm", "-r", "/srv/acme")
        host.configure("new", "baseurl=file:///srv/new?token=s3cret")

        found = {r["id"]: (r["vendor"], bool(r["problem"])) for r in host.status()["repositories"]}
        expected = {self.updates: (True, False), "acme": (False, False), "new": (False, True)}
        self.assertEqual(found, expected)
        reply = host.dry_run(without=["new"])
        self.assertEqual(reply["saltern"]["failed"], "refresh")
        failures = reply["saltern"]["failed_repositories"]
        self.assertEqual([failure["id"] for failure in failures], ["acme", "new"])
        self.assert_refused(host.dry_run(without=[self.updates]), "bad_request", "vendor's fixes")

        self.assert_changes(host.apply(without=["acme", "new"]), True, {"fix": UP})

        status = host.status()
        self.assertEqual(sum(bool(r["problem"]) for r in status["repositories"]), 2)
        self.assertNotIn("s3cret", str(status))


class DnfTest(Cases):
    tool, release, updates = "dnf", ALMA, "baseos"

    def test_holds(self) -> None:
        self.rpm.use_versionlock("outside-0:1-1.*\nwide*-0:1-1.*\n")
        self.check_holds()

    def test_keys(self) -> None:
        host = self.rpm
        self.new_key()
        host.publish("baseos", *old("plain"))
        host.publish("local", *old("tool"), options=f"gpgkey=file://{KEY}")
        host.publish("remote", *old("agent"))
        sign = ["rpmsign", "--define", "_gpg_name acme", "--define", "__gpg /usr/bin/gpg"]
        host.admin(*sign, "--addsign", "/srv/remote/agent-1-1.noarch.rpm")
        host.publish("remote", options="gpgkey=https://example.com/key")
        host.admin("dnf", "--assumeyes", "install", "agent")

        self.assertEqual(self.expiries(), {"baseos": None, "local": EXPIRY, "remote": EXPIRY})

    def test_a_hold_needs_the_plugin(self) -> None:
        self.rpm.install(*old("app"))
        reply = self.rpm.call("remedy", pillar={"remedy": "hold", "names": ["app"]}, test=True)
        self.assert_failed(reply, "Install python3-dnf-plugin-versionlock.")


class ZypperTest(Cases):
    tool, release, updates = "zypper", LEAP, "repo-update"

    def test_holds(self) -> None:
        self.rpm.admin("zypper", "addlock", "outside", "wide*")
        self.check_holds()

    def test_keys(self) -> None:
        host = self.rpm
        self.new_key()
        host.publish("repo-update", *old("plain"))
        host.publish("acme", *old("agent"), options="repo_gpgcheck=1")
        host.admin("gpg", "--batch", "--armor", "--detach-sign", "/srv/acme/repodata/repomd.xml")
        host.fetch()

        self.assertEqual(self.expiries(), {"repo-update": None, "acme": EXPIRY})


del Cases
