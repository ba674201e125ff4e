"""The contract cases, on real apt. The simulator's tests run the same table.

A case's packages are installed at version 1 and offered at 2, with traits. Each call gives its
result, its changes, and the fields under "saltern" that are not empty. "ticket" is the run id of
a valid ticket, and "withdraw" names packages whose update leaves the repository before the call.
No repository has version 1. "failed_repositories" is true if there are any.
"pending" and "records" are what the status shows afterwards.
"""

import json
import shutil
from typing import Dict, List

from apt_root import AptRoot
from support import HostTest, recorded, ticket


class ContractTest(HostTest):
    def build(self, packages: Dict[str, List[str]]) -> AptRoot:
        host = AptRoot(self)
        for name, traits in packages.items():
            old, new = {}, {}
            if "edited" in traits:
                old["conffile"], new["conffile"] = "shipped\n", "new\n"
            if "fails" in traits:
                new["postinst"] = "exit 1"
            if "removes" in traits:
                host.install("obsolete", "1")
                new["Conflicts"] = "obsolete"
            host.install(name, "1", **old)
            host.publish(name, "2", "stable-security" if "security" in traits else "stable", **new)
            if "edited" in traits:
                host.write(f"/etc/{name}.conf", "edited\n")
            if "held" in traits:
                host.sh("apt-mark", "hold", name)
        host.update()
        return host

    def test_every_case(self) -> None:
        for case in json.loads(recorded("contract.json")):
            with self.subTest(case["name"]):
                host = self.build(case["packages"])
                if case.get("repository_down"):
                    shutil.rmtree(host.path("/repo"))
                for call in case["calls"]:
                    for name in call.get("withdraw", []):
                        host.withdraw(name, "2")
                    pillar = ticket(call["ticket"]) if "ticket" in call else {}
                    pillar.update(call.get("pillar", {}))
                    reply = host.call(call["state"], pillar=pillar, test=call.get("test", False))
                    fields = {name: value for name, value in reply["saltern"].items() if value}
                    del fields["contract"], fields["boot_id"]
                    fields.get("downloaded", {}).pop("bytes", None)
                    if "failed_repositories" in fields:
                        fields["failed_repositories"] = True
                    self.assertEqual(
                        (reply["result"], reply["changes"], fields),
                        (call["result"], call.get("changes", {}), call.get("fields", {})),
                        reply["comment"],
                    )
                status = host.status()
                self.assertEqual(sorted(status["pending_upgrades"]), case["pending"])
                records = [f"{run['kind']} {run['state']}" for run in status["runs"]]
                self.assertEqual(records, case["records"])
