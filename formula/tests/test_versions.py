"""Version order, against dpkg itself and against answers recorded from rpm."""

import random
import subprocess
import unittest

from support import recorded, require

from _saltern.versions import compare_deb, compare_rpm


class VersionTest(unittest.TestCase):
    def test_agrees_with_dpkg_on_generated_pairs(self) -> None:
        require("dpkg", "dpkg")
        chance = random.Random(1)
        pieces = ["0", "1", "00", "10", "9" * 20, "a", "rc", "Z", ".", "+", "~", "~~", "-1"]

        def version(start: str) -> str:
            return start + "".join(chance.choice(pieces) for _ in range(chance.randrange(4)))

        for _ in range(300):
            shared = version(chance.choice(["1", "1", "0:1", "1:1"]))
            left, right = version(shared), version(chance.choice([shared, shared, "1"]))
            relation = ("eq", "gt", "lt")[compare_deb(left, right)]
            code = subprocess.call(["dpkg", "--compare-versions", left, relation, right])
            self.assertEqual(code, 0, f"dpkg denies {left} {relation} {right}")

    def test_agrees_with_rpm_on_generated_pairs(self) -> None:
        for line in recorded("rpm-version-order.txt").splitlines():
            left, right, order = line.split()
            self.assertEqual(compare_rpm(left, right), int(order), line)

    def test_a_missing_epoch_is_zero(self) -> None:
        for compare in (compare_deb, compare_rpm):
            self.assertEqual(compare("1:3.4.0-2.el9", "1:3.4.2-1.el9"), -1)
            self.assertEqual(compare("1:1-1", "9-1"), 1)
            self.assertEqual(compare("0:9-1", "9-1"), 0)
