"""A run's progress and its log."""

import os
from typing import Any, Dict, Tuple

from apt_root import AptRoot
from support import HostTest, Root, plan, ticket

from _saltern import runs, transcript
from _saltern.errors import RefusedError
from _saltern.masking import mask


class TranscriptTest(HostTest):
    def setUp(self) -> None:
        self.host = Root(self)
        self.started = runs.Run.claim(self.host.host(), "20270101", "apply")

    def report(self, log: bool = False) -> Dict[str, Any]:
        return dict(self.host.call("status", run="20270101", log=log)["run"])

    def progress(self) -> Tuple[str, str]:
        found = self.report()
        return found["phase"], found["package"]

    def test_each_manager_s_output_gives_the_phase_and_the_package(self) -> None:
        self.started.note_phase("installing")
        self.assertEqual(self.progress(), ("installing", ""))
        lines = {
            "Get:1 http://a stable/main amd64 libssl3 amd64 3.0 [2 kB]": "downloading libssl3",
            "Get:2 file:/srv/flat ./ tool 1.0 [2 kB]": "downloading tool",
            "Preparing to unpack .../03-libstdc++6_12.2_amd64.deb ...": "unpacking libstdc++6",
            "Unpacking libc6:amd64 (2.36-9) over (2.36-8) ...": "unpacking libc6",
            "Setting up nginx (1.22) ...\nRemoving stale files": "configuring nginx",
            "Processing triggers for man-db (2.11) ...": "configuring man-db",
            "Removing old-tool (1:2.0) ...": "removing old-tool",
            "(1/2): ModemManager-1.46-1.el9.x86_64.rpm  1 MB/s": "downloading ModemManager",
            "curl-7.76.1-29.el9.x86_64.rpm    1.2 MB/s | 294 kB": "downloading curl",
            "  Upgrading        : java-17-1:17.0.1-2.el9.x86_64  1/6 ": "installing java-17",
            "  Running scriptlet: part-b-1.1-1.noarch     2/6 ": "configuring part-b",
            "  Obsoleting       : guest-1-1.noarch        4/6 ": "removing guest",
            "  Verifying        : host-2-1.noarch         4/6 ": "checking host",
            "  Updating   : 1:openssl-libs-1.0.2k-26.el7.x86_64   1/2": "installing openssl-libs",
            "[3/8] Upgrading glibc-common-0:2.40-3.f 100% | 1 MiB/s": "installing glibc-common",
            "Retrieving package py-gauge-1.1-1.noarch (1/1),   5.5 KiB": "downloading py-gauge",
            "(1/1) Installing: libz1-1.2.13-150500.4.x86_64 [...": "installing libz1",
            "( 2/12) Removing gauge-1.1-1.noarch [..done]": "removing gauge",
        }
        for line, expected in lines.items():
            with self.subTest(line):
                self.started.log(line)
                self.assertEqual(" ".join(self.progress()), expected)

    def test_a_later_phase_and_the_end_outrank_the_log(self) -> None:
        self.started.log("Setting up nginx (1.22) ...")
        self.started.note_phase("restarting", "nginx.service")
        self.assertEqual(self.progress(), ("restarting", "nginx.service"))
        self.started.finish("succeeded", "Done.")
        expected = {"run_id": "20270101", "state": "succeeded", "phase": "", "package": ""}
        self.assertEqual(self.report(), expected)

    def test_an_id_is_checked_and_may_be_unknown_or_a_number(self) -> None:
        self.assertEqual(self.host.call("status", run="other", log=True)["run"], None)
        self.assertEqual(self.host.call("status", run=20270101, log=False)["run"], self.report())
        for run in ("../core", None, ["a"]):
            with self.assertRaises(RefusedError):
                self.host.call("status", run=run, log=True)

    def test_the_log_is_plain_masked_text_that_ends_with_the_result(self) -> None:
        with open(self.started.open_log(), "wb") as file:
            file.write(b"5%\r100%\r\n\x1b[1mE\x1b[0m \xff\x00 https://u:pw@a/b\n")
        self.started.finish("failed", "It failed: token=abc")
        found = self.report(log=True)
        text = "100%\nE \ufffd https://[REDACTED]@a/b\n\nIt failed: token=[REDACTED]\n"
        self.assertEqual((found["log"], found["log_cut"]), (text, 0))

    def test_a_long_log_keeps_its_start_and_its_end(self) -> None:
        self.started.finish("failed", "The result.")
        lines = [
            b"password=%s\n" % (b"s" * 90),
            b"\xff" * 99 + b"\n",
            b"x" * 99 + b"\n",
            b"y" * 100,
        ]
        for line, count in ((line, count) for line in lines for count in (3000, 30000)):
            with self.subTest(line=line[:9], count=count):
                with open(self.started.open_log(), "wb") as file:
                    file.write(b"first\n" + line * count + b"\nlast\n")
                found = self.report(log=True)
                self.assertLessEqual(len(found["log"].encode()), transcript.MOST_BYTES)
                self.assertRegex(found["log"], r"(?s)\Afirst\n.*last\n\nThe result.\n\Z")
                self.assertNotIn("sss", found["log"])
                marker = f"[... {found['log_cut']} bytes left out ...]"
                self.assertEqual(marker in found["log"], found["log_cut"] > 0)
                if line[:1] == b"x":
                    self.assertAlmostEqual(len(found["log"]) + found["log_cut"], count * 100, -3)

    def test_secrets_are_masked_and_package_names_are_not(self) -> None:
        for text in (
            "https://hunter2@a/b",
            "https://u:p@hunter2@a/b",
            "https://a/b?auth=hunter2",
            "DB_PASSWORD=hunter2",
            'password = "a hunter2"',
            '{"api_key":"hunter2"}',
            "Secret: hunter2",
            "tool --admin-password hunter2",
            "Authorization: Basic hunter2",
            "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\nhunter2",
        ):
            self.assertNotIn("hunter2", mask(text), text)
        plain = "libsecret:amd64 (1) ...\ninstall passwd=1:4.13 base-passwd=3\nhttp://a/b c@d"
        self.assertEqual(mask(plain), plain)


class ApplyLogTest(HostTest):
    def setUp(self) -> None:
        self.host = AptRoot(self)
        self.host.install("a", "1")

    def failed_log(self) -> str:
        self.assertIs(self.host.apply(plan=plan({"a": ("1", "2")}), **ticket())["result"], False)
        return str(self.host.call("status", run="run-1", log=True)["run"]["log"])

    def test_it_has_all_that_a_failing_script_printed(self) -> None:
        self.host.publish("a", "2", postinst="seq 1000 1100; echo password=hunter2; exit 1")
        log = self.failed_log()
        self.assertIn("Setting up a (2) ...\n1000\n1001\n", log)
        self.assertNotIn("hunter2", log + str(self.host.status()))

    def test_a_run_that_fails_before_the_transaction_has_one(self) -> None:
        self.host.publish("a", "2")
        os.remove(self.host.path("/repo/dists/stable-security/Release"))
        os.remove(self.host.path("/repo/dists/stable-security/main/binary-amd64/Packages"))
        self.assertRegex(self.failed_log(), "(?s)Could not refresh.*stable-security")
