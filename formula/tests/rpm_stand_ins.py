"""Stand-ins for dnf, dnf5, yum and zypper that replay the output in testdata/."""

import os
import time
from typing import Dict, Tuple
from unittest import mock

from support import HERE, HostTest, Root

LONG = "a-package-with-a-very-long-name-that-wraps-the-columns"
LONG_UPGRADE = ("1.0.20240101git0123456789-1.el9", "1.0.20250101git0123456789-1.el9")
CURL = {"curl": ("1:3.4.0-2.el9", "1:3.4.2-1.el9")}
RENAME = {"newname": ("", "2-1"), "oldname": ("1-1", "")}
PLAIN = {"plain": ("1-1", "2-1"), "newdep": ("", "1-1")}
KERNEL = {"kernel-core": ("5.14.0-3.el9", "5.14.0-4.el9")}
OLDEST_KERNEL = {"kernel-core@5.14.0-1.el9": ("5.14.0-1.el9", "")}
# What a stand-in prints and its exit status, by the first shell pattern that its arguments match.
Answers = Dict[str, Tuple[str, int]]


class RpmTest(HostTest):
    def setUp(self) -> None:
        machine = mock.patch("os.uname", return_value=mock.Mock(machine="x86_64"))
        machine.start()
        self.addCleanup(machine.stop)
        self.host = Root(self)
        self.host.os_family = "RedHat"
        self.host.program(
            "rpm",
            f'case "$*" in *--all*) cat {HERE}/testdata/rpm-query.txt {self.host.path("/more")};;'
            " *kernel*) echo 'installonlypkg(kernel)';; esac",
        )
        self.host.write("/more")
        # The machine that runs the tests may have any of these.
        which = mock.patch("shutil.which", lambda name, path: self.installed(name))
        which.start()
        self.addCleanup(which.stop)

    def installed(self, name: str) -> object:
        path = self.host.path(f"/bin/{name}")
        return path if os.path.exists(path) else None

    def fetched(self, folder: str, advisories: bool = True) -> None:
        entry = '<data type="updateinfo"><location href="repodata/updateinfo.xml"/></data>'
        self.host.write(f"{folder}/repomd.xml", entry if advisories else "")
        self.host.write(f"{folder}/updateinfo.xml", "<updates/>")

    def published(self, folder: str, *days_ago: int) -> int:
        """Give a fetched index entries of these ages, and return the date of the newest."""
        moments = [int(time.time()) - days * 86400 for days in days_ago]
        entries = "".join(f'<data type="x"><timestamp>{m}</timestamp></data>' for m in moments)
        self.fetched(folder)
        self.host.write(f"{folder}/repomd.xml", self.host.read(f"{folder}/repomd.xml") + entries)
        return max(moments)

    def lists_date(self) -> int:
        """Return the date of the lists just after a refresh."""
        self.assert_changes(self.host.call("refresh"), True, {})
        return int(self.host.status()["lists_updated_epoch"])

    def assert_lists_are_fresh(self) -> None:
        start = time.time()
        self.assertGreaterEqual(self.lists_date(), start - 2)

    def check_stalled_mirror(self, folder: str) -> None:
        self.published(folder, 400, 89, 200)
        self.assert_lists_are_fresh()
        dated = self.published(folder, 400, 91, 200)
        self.assertEqual(self.lists_date(), dated)

    def replay(self, program: str, answers: Answers) -> None:
        cases = ""
        for pattern, (name, code) in answers.items():
            output = f"cat {HERE}/testdata/{name}" if name else ":"
            cases += f"*{pattern.replace(' ', '?')}*) {output}; exit {code};;\n"
        self.host.program(
            program,
            f'echo "$*" >> {self.host.path("/calls")}\n'
            "echo '[notice] Visit example.com & register'; echo 'example.com has 2 offers'\n"
            f'case "$*" in\n{cases}*) echo "unexpected: $*" >&2; exit 2;; esac',
        )
