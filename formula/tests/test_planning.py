"""Choosing an update whose package is replaced by one of another name."""

from typing import Dict, Tuple
from unittest import mock

from support import HostTest

from _saltern.errors import UnresolvableError
from _saltern.manager import Manager, Transaction
from _saltern.model import Change, Changes, Installed, Pending
from _saltern.planning import Selection
from _saltern.request import Scope
from _saltern.versions import compare_rpm

REPLACEMENT = {"gauge": Change("1", ""), "gauge3": Change("", "2")}


class ReplacementTest(HostTest):
    def select(self, scope: Scope, broken: str = "") -> Tuple[Changes, Dict[str, str]]:
        def resolve(wanted: Changes, full: bool) -> Transaction:
            if broken in wanted:
                raise UnresolvableError(broken)
            return Transaction(wanted, {})

        installed = [Installed(name, name, "noarch", "1", name) for name in ("curl", "gauge")]
        manager = mock.Mock(spec=Manager, advisory_error="", compare=compare_rpm, resolve=resolve)
        manager.held.return_value = set()
        manager.installed.return_value = installed
        manager.preview.return_value = dict(REPLACEMENT, curl=Change("1", "2"))
        curl, gauge = (
            Pending(n, n, "noarch", "1", "2", n, "os", "yes", "installable")
            for n in ("curl", "gauge")
        )
        selection = Selection(manager, [curl, gauge._replace(replaced_by="gauge3")], False, scope)
        changes = selection.transaction().changes
        return changes, selection.left(changes)

    def test_either_name_chooses_both_steps(self) -> None:
        for name in ("gauge", "gauge3"):
            self.assertEqual(self.select(Scope(True, [name])), (REPLACEMENT, {}))

    def test_neither_step_is_taken_alone(self) -> None:
        rest = {"curl": Change("1", "2")}
        self.assertEqual(self.select(Scope(True), "gauge3"), (rest, {"gauge": "kept_back"}))
        self.assertEqual(self.select(Scope(exclude=["gauge3"])), (rest, {"gauge": "excluded"}))
