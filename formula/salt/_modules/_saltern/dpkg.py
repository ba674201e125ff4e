"""dpkg itself: its database, and the few things that are done without apt."""

import re
import tempfile
from typing import IO, Dict, List, Optional, Sequence, Set

from . import apt_output
from .apt_output import DpkgEntry
from .errors import HostError
from .files import glob_in
from .host import Host, Output

KEEP_EDITS = ("--force-confdef", "--force-confold")
# Apt.locked holds the lock that dpkg would otherwise ask for.
LOCKED = {"DPKG_FRONTEND_LOCKED": "1"}
_STARTS = re.compile(r"Setting up |Preparing to unpack |Removing |Processing triggers for ")


def with_cause(done: Output) -> Output:
    """Make the first package that failed the cause. dpkg goes on, and ends with a bare list."""
    lines = done.stdout.splitlines()
    for at, line in enumerate(lines):
        if done.code != 0 and line.startswith("dpkg: error processing"):
            start = max((n for n in range(at) if _STARTS.match(lines[n])), default=0)
            return done._replace(stderr="\n".join(lines[start : at + 2]))
    starts = [at for at, line in enumerate(lines) if _STARTS.match(line)]
    if done.code != 0 and starts:  # it was killed, or a hook failed
        return done._replace(stderr="\n".join(lines[starts[-1] :]))
    return done


class Dpkg:
    """The database in `folder`."""

    def __init__(self, host: Host, folder: str, native: str) -> None:
        self._host, self.folder, self.native = host, folder, native
        self._merged: Optional[IO[bytes]] = None

    def entries(self) -> List[DpkgEntry]:
        """Return every package that has files on disk."""
        entries = apt_output.parse_dpkg(self.show(apt_output.DPKG_FORMAT), self.native)
        if not entries:
            raise HostError("dpkg lists no installed packages.")
        return entries

    def show(self, form: str, names: Sequence[str] = ()) -> str:
        """Return fields of some packages, or of all."""
        return self._query("--show", f"--showformat={form}", "--", *names)

    def owners(self, paths: List[str]) -> Dict[str, Set[str]]:
        """Return the names of the packages that have each of some files, where any does."""
        # It fails if any path has no owner, and still names the others'.
        found = self._host.run(["dpkg-query", f"--admindir={self.folder}", "--search", *paths])
        return {
            path: {key.partition(":")[0] for key in keys.split(", ")}
            for keys, path in re.findall(r"(?m)^(\S+(?:, \S+)*): (/.*)$", found.stdout)
        }

    def has_journal(self) -> bool:
        """Report whether dpkg is at work, or died before it wrote its status file."""
        return bool(glob_in(self.folder, "updates/[0-9]*"))

    def merged_status(self) -> str:
        """Return a status file that includes the journal, which apt does not read."""
        if self._merged is None:
            names = [f"{entry.package.name}:{entry.package.arch}" for entry in self.entries()]
            self._merged = tempfile.NamedTemporaryFile(prefix="saltern-", suffix="-status")  # noqa: SIM115
            self._merged.write(self._query("--status", "--", *names).encode())
            self._merged.flush()
        return self._merged.name

    def command(self, *arguments: str) -> List[str]:
        """Return a command with the options that apt would give it."""
        dump = ["apt-config", "dump", "--no-empty", "--format=%v%n", "DPkg::Options"]
        options = self._host.output(dump).splitlines()
        return ["dpkg", f"--admindir={self.folder}", *options, *KEEP_EDITS, *arguments]

    def transact(self, log: str, *arguments: str) -> Output:
        """Run dpkg to its end, inside `Apt.locked`."""
        return with_cause(self._host.transact(self.command(*arguments), log, env=LOCKED))

    def _query(self, *arguments: str) -> str:
        return self._host.output(["dpkg-query", f"--admindir={self.folder}", *arguments])
