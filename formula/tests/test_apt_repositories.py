"""Repositories that fail, and their keys, against real apt and gpg."""

import os
import shutil
import subprocess
from typing import Any, Dict

from apt_root import AptRoot
from apt_systems import stock
from support import HostTest, plan, require, ticket

from _saltern import repositories

UP = ("1", "2")
JANUARY_2020, YEAR = 1577836800, 365 * 86400


def listed(host: AptRoot, field: str) -> Dict[str, Any]:
    """Return a field of each repository, by its suite."""
    return {entry["id"].split()[-1]: entry[field] for entry in host.status()["repositories"]}


class DeadRepositoryTest(HostTest):
    def setUp(self) -> None:
        self.host = host = stock(self, "Debian 12", {"acme": {"Origin": "Acme"}})
        self.acme = f"copy:{host.root}/repo acme"
        host.outdated("fix", suite="bookworm-security")
        host.outdated("agent", suite="acme")

    def kill(self, suite: str = "acme") -> None:
        shutil.rmtree(self.host.path(f"/repo/dists/{suite}"))

    def test_a_run_goes_on_without_it_only_when_told_to(self) -> None:
        host = self.host
        host.update()
        self.kill()
        sources = host.read("/etc/apt/sources.list")

        for reply in (host.dry_run(), host.call("refresh")):
            self.assertEqual((reply["result"], reply["saltern"]["failed"]), (False, "refresh"))
            (failure,) = reply["saltern"]["failed_repositories"]
            self.assertEqual(failure["id"], self.acme)
            self.assertIn("No such file", failure["problem"])

        self.assert_changes(host.dry_run(without=[self.acme, "unknown"]), None, {"fix": UP})
        stale = host.dry_run(without=[self.acme], plan=plan({"agent": UP}))
        self.assert_refused(stale, "plan_outdated")
        pillar = {"without": [self.acme], "plan": plan({"fix": UP}), "downloads": "june"}
        self.assertEqual(
            host.call("download", pillar=pillar)["saltern"]["downloaded"]["packages"], 1
        )
        reply = host.apply(**pillar, **ticket())

        self.assert_changes(reply, True, {"fix": UP})
        self.assertEqual([f["id"] for f in reply["saltern"]["failed_repositories"]], [self.acme])
        self.assertEqual(host.read("/etc/apt/sources.list"), sources)
        self.assertEqual(host.status()["pending_upgrades"], {"agent": "2"})
        self.assertEqual([name for name, why in listed(host, "problem").items() if why], ["acme"])

        host.publish("agent", "3", "acme")
        self.assert_changes(host.call("refresh"), True, {})
        self.assertFalse(any(listed(host, "problem").values()))

    def test_the_source_of_fixes_cannot_be_left_out(self) -> None:
        host = self.host
        host.update()
        self.kill("bookworm-security")

        self.assertEqual(
            [name for name, own in listed(host, "vendor").items() if not own], ["acme"]
        )
        for suite in ("bookworm", "bookworm-security"):
            reply = host.dry_run(without=[f"copy:{host.root}/repo {suite}"])
            self.assert_refused(reply, "bad_request", "the vendor's fixes")
        self.assertEqual(host.dry_run(without=[self.acme])["saltern"]["failed"], "refresh")

    def test_one_that_was_never_fetched_is_a_problem_and_not_an_error(self) -> None:
        host = self.host
        host.update()
        address = "copy://deploy:s3cret@/mirror/Xy12AbCd34EfGh56/debian"
        host.write("/etc/apt/sources.list.d/new.list", f"deb {address} tools main\n")

        self.assertIn("never been fetched", listed(host, "problem")["tools"])
        (failure,) = host.dry_run()["saltern"]["failed_repositories"]
        self.assertEqual(failure["id"], "copy:/mirror/***/debian tools")
        reply = host.dry_run(without=[failure["id"]])
        self.assert_changes(reply, None, {"fix": UP, "agent": UP})
        self.assertNotRegex(f"{host.status()} {reply}", "s3cret|Xy12")

    def test_its_packages_are_not_replaced_by_those_that_its_pin_kept_out(self) -> None:
        host = self.host
        host.install("browser", "1")
        host.publish("browser", "1", "acme")
        host.publish("browser", "5", "bookworm")
        host.write("/etc/apt/preferences", "Package: *\nPin: release o=Acme\nPin-Priority: 900\n")
        host.update()
        self.kill()

        self.assert_changes(host.dry_run(without=[self.acme]), None, {"fix": UP})

    def test_addresses_lose_their_credentials_and_nothing_else(self) -> None:
        for address, expected in {
            "https://u:p@example.com/a?token=x": "https://example.com/a",
            "https://example.com/0123456789abcdef0123/el9": "https://example.com/***/el9",
            "https://example.com/rhel-9-for-x86_64-baseos/xUbuntu_22.04/repositories": "",
        }.items():
            self.assertEqual(repositories.masked(address), expected or address)


class KeyTest(HostTest):
    def setUp(self) -> None:
        require("gpg", "gnupg")
        self.host = AptRoot(self)
        self.host.outdated("a")
        os.mkdir(self.host.path("/.gnupg"), 0o700)
        self.addCleanup(subprocess.run, ["gpgconf", "--kill", "gpg-agent"], env=self.host.env)

    def gpg(self, *arguments: str, years: int = 0) -> str:
        clock = f"--faked-system-time={JANUARY_2020 + years * YEAR}!"
        return self.host.sh(
            "gpg", "--batch", "--quiet", "--yes", "--passphrase=", clock, *arguments
        )

    def new_key(self, name: str, life: str) -> str:
        self.gpg("--quick-generate-key", name, "ed25519", "sign", life)
        return self.gpg("--with-colons", "--list-keys", name).split("fpr:::::::::")[1][:40]

    def sign(self, suite: str, key: str) -> None:
        folder = self.host.path(f"/repo/dists/{suite}")
        options = ["--local-user", key, "--output", f"{folder}/InRelease"]
        self.gpg(*options, "--clearsign", f"{folder}/Release", years=2)

    def test_the_key_is_the_one_that_signs_as_the_host_has_it(self) -> None:
        host = self.host
        lasting, renewed = self.new_key("lasting", "never"), self.new_key("renewed", "50y")
        parent = self.new_key("parent", "60y")
        self.gpg("--quick-add-key", parent, "ed25519", "sign", "40y")
        os.mkdir(host.path("/etc/apt/trusted.gpg.d"))
        self.gpg("--output", host.path("/etc/apt/trusted.gpg.d/all.gpg"), "--export")
        self.gpg("--quick-set-expire", renewed, "69y", years=1)
        self.gpg("--output", host.path("/own.asc"), "--armor", "--export", renewed)
        for suite, key in (("stable", lasting), ("stable-security", parent), ("vendor", renewed)):
            self.sign(suite, key)
        sources = host.source("stable") + host.source("stable-security")
        host.write("/etc/apt/sources.list", sources + host.source("vendor"))
        host.update()

        self.assertEqual(
            listed(host, "key_expires_epoch"),
            {
                "stable": None,
                "stable-security": JANUARY_2020 + 40 * YEAR,
                "vendor": JANUARY_2020 + 50 * YEAR,
            },
        )

        own = host.source("vendor", options=f"signed-by={host.path('/own.asc')}")
        host.write("/etc/apt/sources.list", sources + own)
        self.assertEqual(listed(host, "key_expires_epoch")["vendor"], JANUARY_2020 + 70 * YEAR)

        block = "".join(f" {line or '.'}\n" for line in host.read("/own.asc").splitlines())
        stanza = f"Types: deb\nURIs: copy:{host.root}/repo\nSuites: vendor\nComponents: main\n"
        host.write("/etc/apt/sources.list", sources)
        host.write("/etc/apt/sources.list.d/own.sources", f"{stanza}Signed-By:\n{block}")
        self.assertEqual(listed(host, "key_expires_epoch")["vendor"], JANUARY_2020 + 70 * YEAR)
