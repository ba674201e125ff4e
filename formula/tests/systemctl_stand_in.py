"""The program that stands in for systemctl, with its units and their processes in a root.

The tests start it hundreds of times, so it imports neither json nor typing, which would double
the cost of a start.
"""

import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict

STOPPED = {"ActiveState": "inactive", "SubState": "dead"}


def started_now() -> "Dict[str, str]":
    return {"ActiveEnterTimestampMonotonic": str(int(time.monotonic() * 1e6))}


def load(root: str, name: str) -> "Dict[str, Any]":
    try:
        with open(f"{root}/units/{name}", "rb") as file:
            return dict(marshal.load(file))
    except FileNotFoundError:
        return {"Id": name, "LoadState": "not-found", **STOPPED}


def save(root: str, name: str, unit: "Dict[str, Any]") -> None:
    os.makedirs(f"{root}/units", exist_ok=True)
    with open(f"{root}/unit", "wb") as file:
        marshal.dump(unit, file)
    os.replace(f"{root}/unit", f"{root}/units/{name}")


def _restart(root: str, name: str) -> None:
    unit = load(root, name)
    after = unit.get("after", {})
    with open(f"{root}/restarted", "a") as file:
        file.write(name + "\n")
    if not after.get("still_stale"):
        with open(f"{root}/proc/{unit['MainPID']}/maps", "w") as file:
            file.write("7f00-7f01 r-xp 00026000 fe:01 1234    /usr/bin/new\n")
    save(root, name, {**unit, "ActiveState": "active", **started_now(), **after})
    for other in unit.get("RequiredBy", "").split():
        _restart(root, other)
    if after.get("error"):
        sys.exit(after["error"])


def _main(root: str, verb: str, *words: str) -> None:
    if os.path.exists(f"{root}/systemd-is-away"):
        sys.exit("Failed to connect to bus")
    if verb == "list-units":
        for name in os.listdir(f"{root}/units"):
            if name.endswith(".service") and load(root, name)["ActiveState"] == "active":
                print(name, "loaded active running A service")
    elif verb == "show":
        wanted = words[0].partition("=")[2].split(",")
        found = [load(root, name) for name in words[2:]]
        print("\n\n".join("\n".join(f"{k}={u[k]}" for k in wanted if k in u) for u in found))
    elif verb == "is-active":
        print(load(root, words[0])["ActiveState"])
    elif verb == "is-system-running":
        print("starting" if os.path.exists(f"{root}/booting") else "running")
    elif verb == "reset-failed":
        pass
    elif verb == "change":
        save(
            root,
            words[0],
            {**load(root, words[0]), **dict(word.split("=", 1) for word in words[1:])},
        )
    else:
        _restart(root, {"restart": words[-1:], "daemon-reexec": ("init.scope",)}[verb][0])


if __name__ == "__main__":
    _main(*sys.argv[1:])
