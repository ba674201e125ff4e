"""Takes a remedy through its dry runs and its real run, as the console does."""

import itertools
from typing import Any, Dict, List, Tuple

from support import HostTest, Reply, Root, ticket

Steps = List[Tuple[str, str, str]]


def spared(reply: Reply) -> Dict[str, str]:
    return {entry["name"]: entry["why"] for entry in reply["saltern"].get("spared", [])}


def omitted(reply: Reply) -> Dict[str, str]:
    return {entry["package"]: entry["why"] for entry in reply["saltern"].get("omitted", [])}


def steps_of(reply: Reply) -> Steps:
    return [(s["action"], s["name"], s["version"]) for s in reply["saltern"].get("steps", [])]


class RemedyTest(HostTest):
    host: Root

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._runs = itertools.count(1)

    def steps(self, **pillar: Any) -> Steps:
        """Return what a first dry run finds."""
        reply = self.host.call("remedy", pillar=pillar, test=True)
        self.assertIs(reply["result"], None if steps_of(reply) else True, reply["comment"])
        return steps_of(reply)

    def run_steps(self, steps: Steps, **pillar: Any) -> Reply:
        listed = [dict(zip(("action", "name", "version"), step)) for step in steps]
        pillar.update(ticket(f"run-{next(self._runs)}"), steps=listed)
        return self.host.call("remedy", pillar=pillar)

    def carry_out(self, steps: Steps, **pillar: Any) -> Reply:
        reply = self.run_steps(steps, **pillar)
        self.assertEqual((reply["result"], steps_of(reply)), (True, steps), reply["comment"])
        return reply

    def mend(self, expected: Steps, **pillar: Any) -> Reply:
        """Check that the preview has these steps, and that the run takes them."""
        self.assertEqual(self.steps(**pillar), expected)
        return self.carry_out(expected, **pillar)
