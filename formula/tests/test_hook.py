"""Admitting, judging and recording hooks. test/realsalt runs their states under Salt."""

import os
import subprocess
import time
from typing import Any, List, Optional, Tuple

from apt_root import AptRoot
from support import MINION, HostTest, Reply, Root, ticket

from _saltern import runs


def state(result: Optional[bool], **fields: Any) -> Reply:
    return {"result": result, "comment": "said so", "changes": {}, **fields}


class HookTest(HostTest):
    def setUp(self) -> None:
        self.host = Root(self)
        self.host.os_family = "FreeBSD"  # a hook needs no package manager

    def begin(self, run_id: str = "run-1", owner: int = 0, **fields: Any) -> Reply:
        pillar = {"hook": "drain", **ticket(run_id), **fields}
        return self.host.call("begin_hook", pillar=pillar, owner=owner or os.getpid())

    def finish(self, returned: Any, run_id: str = "run-1", test: bool = False) -> Reply:
        pillar = {"hook": "drain", **ticket(run_id)}
        return self.host.call(
            "finish_hook", pillar=pillar, owner=os.getpid(), returned=returned, test=test
        )

    def records(self) -> List[Tuple[str, str]]:
        return [(run["kind"], run["state"]) for run in runs.recent(self.host.host())]

    def test_a_hook_is_recorded_and_never_runs_again(self) -> None:
        self.assert_changes(self.begin(), True, {})
        self.assertEqual(self.records(), [("hook", "running")])
        self.assert_refused(self.begin(), "repeat", "running")

        reply = self.finish({"a": state(True), "b": state(True)})

        self.assert_changes(reply, True, {})
        self.assertEqual(reply["saltern"]["hook_states"], 2)
        self.assert_refused(self.begin(), "repeat", "succeeded")
        self.assert_failed(self.finish({"a": state(False)}), "not this process's")
        self.assertEqual(self.records(), [("hook", "succeeded")])

    def test_late_and_misdirected_hooks_are_refused(self) -> None:
        self.assert_refused(self.begin("late", start_by=time.time() - 1), "late")
        self.assert_refused(self.begin("rebooted", boot_ids={MINION: "other"}), "boot_mismatch")
        self.assertEqual(self.records(), [("hook", "refused")] * 2)

    def test_a_name_stands_for_one_sls(self) -> None:
        for name in ("", "*", "a,patch.apply", "../apply", "a..b", "a.", "a\n", "é", "a" * 101, 7):
            self.assert_refused(self.begin(hook=name), "bad_request", "hook")
        self.assert_refused(self.begin(plan=[]), "bad_request", "unknown key")
        bare = self.host.call("begin_hook", pillar={"hook": "drain"}, owner=os.getpid())
        self.assert_refused(bare, "bad_request", "needs run_id")
        self.assertEqual(self.records(), [])
        self.assert_changes(self.begin(hook="k8s.drain-2_b"), True, {})

    def test_anything_but_passing_states_is_a_failure(self) -> None:
        command = state(False, __id__="wait", changes={"stderr": "3 pods left"})
        cases: List[Tuple[Any, str]] = [
            (["No matching sls found"], "patch.hooks.drain did not run: No matching sls found"),
            (None, "did not run"),
            ({"a": "text"}, "did not run"),
            ({}, "has no states"),
            ({"a": state(True), "b": command}, "wait: said so\n3 pods left"),
            ({"a": state(None)}, "failed"),
            ({"a": {}}, "failed"),
        ]
        for number, (returned, words) in enumerate(cases):
            self.assert_changes(self.begin(f"run-{number}"), True, {})
            self.assert_failed(self.finish(returned, f"run-{number}"), words)
        self.assertEqual(self.records(), [("hook", "failed")] * len(cases))

    def test_a_preview_leaves_no_record(self) -> None:
        reply = self.host.call("begin_hook", pillar={"hook": "drain"}, owner=1, test=True)
        self.assert_changes(reply, True, {})
        self.assert_changes(self.finish({"a": state(True), "b": state(None)}, test=True), None, {})
        self.assert_failed(self.finish({"a": state(False)}, test=True), "failed")
        self.assertEqual(self.records(), [])

    def test_the_host_is_busy_until_the_hooks_process_ends(self) -> None:
        self.host = AptRoot(self)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job:
            self.assert_changes(self.begin(owner=job.pid), True, {})
            self.assert_refused(self.begin("run-2"), "busy", "running a hook")
            self.assert_refused(self.host.apply(**ticket("run-3")), "busy", "running a hook")
            self.assert_refused(self.host.call("reboot", pillar=ticket("run-4")), "busy")

        self.assertIn(("hook", "interrupted"), self.records())
        self.assert_changes(self.begin("run-5"), True, {})

    def test_a_hook_cannot_apply_or_reboot_with_its_pillar(self) -> None:
        self.host = AptRoot(self)
        for action in ("apply", "reboot"):
            reply = self.host.call(action, pillar={"hook": "drain", **ticket()})
            self.assert_refused(reply, "bad_request", "unknown key")
