"""Choosing updates, and saying why the others are left."""

from typing import Dict, List, Tuple, Union
from unittest import mock

from support import HostTest

from _saltern.errors import HostError, UnresolvableError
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
        manager.shielded = set()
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

    def test_an_unrelated_exclusion_is_not_blamed(self) -> None:
        left = {"curl": "excluded", "gauge": "kept_back"}
        self.assertEqual(self.select(Scope(exclude=["curl"]), "gauge3"), ({}, left))


class LeftTest(HostTest):
    def why(self, needs: Union[Changes, HostError], planned: bool) -> str:
        """Return why app is left, if it needs these changes too, or resolving it fails so."""
        step = Change("1", "2")

        def resolve(wanted: Changes, full: bool) -> Transaction:
            if isinstance(needs, HostError):
                raise needs
            return Transaction({**wanted, **needs}, {})

        manager = mock.Mock(spec=Manager, advisory_error="", compare=compare_rpm, resolve=resolve)
        manager.shielded = set()
        manager.held.return_value = {"frozen"}
        manager.installed.return_value = []
        manager.preview.return_value = {"app": step, "db": step}
        app = Pending("app", "app", "noarch", "1", "2", "app", "os", "yes", "installable")
        selection = Selection(manager, [app], False, Scope(exclude=["db"]))
        return selection.left({} if planned else selection.transaction().changes)["app"]

    def test_an_update_is_excluded_only_if_an_exclusion_is_all_that_stops_it(self) -> None:
        step = Change("1", "2")
        cases: List[Tuple[Union[Changes, HostError], str]] = [
            ({"db": step}, "excluded"),
            (UnresolvableError("app"), "kept_back"),
            ({"frozen": step}, "kept_back"),
            ({"library": Change("2", "1")}, "kept_back"),
            ({"db": step, "frozen": step}, "kept_back"),
        ]
        for needs, why in cases:
            for planned in (False, True):
                with self.subTest(needs=needs, planned=planned):
                    self.assertEqual(self.why(needs, planned), why)

    def test_an_update_that_a_plan_merely_omits_is_not_excluded(self) -> None:
        self.assertEqual(self.why({}, planned=True), "kept_back")

    def test_an_update_that_a_plan_omits_cannot_fail_it(self) -> None:
        self.assertEqual(self.why(HostError("A licence."), planned=True), "kept_back")
