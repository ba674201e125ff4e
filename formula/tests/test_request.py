"""What pillar may and may not say."""

import unittest
from typing import Any, List

from support import plan

from _saltern import request
from _saltern.errors import RefusedError
from _saltern.model import Change


class RequestTest(unittest.TestCase):
    def test_no_pillar_is_a_plain_upgrade_of_everything(self) -> None:
        parsed = request.parse({})
        self.assertEqual((parsed.full, parsed.plan), (False, None))
        self.assertFalse(any(parsed.scope))

    def test_real_names_and_versions_pass(self) -> None:
        changes = {
            "libstdc++6:i386": ("1:2.38.1-5+deb12u3", "2:1.0~rc1-1"),
            "NetworkManager": ("", "1.0^git1-2.el9_4"),
            "kernel-core@5.14.0-1.el9": ("5.14.0-1.el9", ""),
        }
        parsed = request.parse({"plan": plan(changes)})
        self.assertEqual(parsed.plan, {key: Change(*pair) for key, pair in changes.items()})

    def test_malformed_remedies_are_refused(self) -> None:
        step = {"action": "restart", "name": "a.service"}
        cases: List[Any] = [
            {},
            {"remedy": ["restart"]},
            {"remedy": "hold"},
            {"remedy": "hold", "names": ["a*"]},
            {"remedy": "release", "names": ["--all"]},
            {"remedy": "repair", "names": ["a"]},
            {"remedy": "restart", "plan": []},
            {"remedy": "restart", "never": "dbus"},
            {"remedy": "restart", "steps": None},
            {"remedy": "restart", "steps": [dict(step, name="a b")]},
            {"remedy": "restart", "steps": [dict(step, unit="a")]},
        ]
        for pillar in cases:
            with self.subTest(pillar), self.assertRaises(RefusedError) as caught:
                request.parse_remedy(pillar)
            self.assertEqual(caught.exception.code, "bad_request")

    def test_malformed_requests_are_refused(self) -> None:
        entry = {"package": "a", "old": "1", "new": "2"}
        cases: List[Any] = [
            None,
            "full",
            {"plans": []},
            {"mode": "dist-upgrade"},
            {"plan": None},
            {"plan": {}},
            {"plan": [entry, entry]},
            {"plan": [dict(entry, new="1")]},
            {"plan": [dict(entry, new=2.0)]},
            {"plan": [dict(entry, package="a@3")]},
            {"plan": [{"package": "a", "old": "1"}]},
            {"plan": [dict(entry, package=f"p{n}") for n in range(request.MAX_ENTRIES + 1)]},
            {"scope": None},
            {"scope": {"excludes": ["a"]}},
            {"scope": {"packages": "a"}},
            {"scope": {"packages": [""]}},
            {"scope": {"security_only": "false"}},
            {"start_by": "soon"},
            {"start_by": True},
            {"start_by": float("nan")},
            {"start_by": 1.8e12},
            {"boot_ids": ["x"]},
            {"mode": "back"},
            {"mode": ["full"]},
            {"keep": "yes"},
            {"without": "epel"},
            {"without": ["a\nb"]},
        ]
        for text in (
            "-y",
            "--purge",
            "../a",
            "./a.deb",
            "a b",
            "a\n",
            "a*",
            "?obsolete",
            "a=1",
            "$(a)",
        ):
            cases += [{"plan": [dict(entry, **{field: text})]} for field in entry]
            cases.append({"run_id": text})
        for pillar in cases:
            with self.subTest(str(pillar)[:80]):
                with self.assertRaises(RefusedError) as caught:
                    request.parse(pillar)
                self.assertEqual(caught.exception.code, "bad_request")
