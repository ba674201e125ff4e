"""apt-mark: holds, and which packages count as dependencies."""

from typing import TYPE_CHECKING, List, Set

from . import apt_output
from .apt_config import UNCACHED, UNLOCKED
from .dpkg import LOCKED
from .errors import HostError

if TYPE_CHECKING:
    from .apt import Apt


def set_holds(apt: "Apt", keys: List[str], held: bool) -> str:
    """Hold or release packages, and return what apt-mark said."""
    options = [*UNLOCKED, *UNCACHED, "hold" if held else "unhold"]
    done = apt.host.run(["apt-mark", *options, "--", *map(apt.qualified, keys)], LOCKED)
    if done.code != 0:
        raise HostError(f"apt-mark failed: {done.cause()}")
    return done.stdout


def automatic(apt: "Apt") -> Set[str]:
    """Return the keys that count as dependencies."""
    names = apt.host.output(["apt-mark", *apt.query_options, "showauto"]).split()
    return {apt_output.package_key(name, apt.config.native) for name in names}


def set_automatic(apt: "Apt", dependencies: Set[str]) -> None:
    """Have these keys count as dependencies, and all others as chosen by hand."""
    wanted, actual = dependencies & set(apt.versions()), automatic(apt)
    for mark, keys in (("auto", wanted - actual), ("manual", actual - wanted)):
        if keys:
            names = sorted(map(apt.qualified, keys))
            apt.host.output(["apt-mark", *apt.query_options, mark, "--", *names])
