"""rpm itself: its database, and the few things that are done without dnf, yum or zypper."""

import re
from typing import Dict, List, Optional, Set, Tuple

from . import signing_keys
from .errors import HostError, UnresolvableError, unreadable
from .host import Host, Output
from .kernels import ONE_FOR_ALL
from .model import Installed
from .rpm_model import Rpm, parse_nevra, rpm

_BUILD = r"%{NAME}\t%{ARCH}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}"
_FORMAT = _BUILD + r"\t%{SOURCERPM}\t%{INSTALLTIME}"
_MODULE = r"\t%{MODULARITYLABEL}"
_SIDE_BY_SIDE = re.compile(r"^(?:installonlypkg\(|multiversion\(|kernel\b)", re.MULTILINE)
_SCRIPT_FAILURE = re.compile(r"scriptlet failed|[Ee]rror in \S+ scriptlet|scriptlet failure")


def install_times(host: Host) -> List[Tuple[Installed, int]]:
    """Return every installed package and when it was installed."""
    query = ["rpm", "--query", "--all", "--qf"]
    done = host.run([*query, rf"{_FORMAT}{_MODULE}\n"])
    if "unknown tag" in done.stderr:  # an rpm from before modules, as on EL7 and SLES
        done = host.run([*query, rf"{_FORMAT}\t(none)\n"])
    if done.code != 0:
        raise HostError(f"rpm failed: {done.cause()}")
    found = _parse_installed(done.stdout)
    if not found:
        raise HostError("rpm lists no installed packages.")
    return found


def streams_installed(host: Host) -> Dict[str, str]:
    """Return the name:stream of each installed package that came from a module."""
    text = host.output(["rpm", "--query", "--all", "--qf", r"%{NAME} %{MODULARITYLABEL}\n"])
    return dict(re.findall(r"^(\S+) ([^:\s]+:[^:\s]+):", text, re.MULTILINE))


def owners(host: Host, paths: List[str]) -> Dict[str, Set[str]]:
    """Return the names of the packages that have each of some files, where any does."""
    # An answer does not repeat its path, so each package lists its files.
    found = host.run(["rpm", "--query", "--qf", r"[%{=NAME} %{FILENAMES}\n]", "--file", *paths])
    owners: Dict[str, Set[str]] = {}
    for name, path in re.findall(r"(?m)^(\S+) (/.*)$", found.stdout):
        owners.setdefault(path, set()).add(name)
    return owners


def trusted_keys(host: Host) -> Dict[str, int]:
    """Return when each of the imported keys expires."""
    done = host.run(["rpm", "--query", "--qf", r"%{DESCRIPTION}\n", "gpg-pubkey"])
    return signing_keys.expiries([signing_keys.unarmoured(done.stdout.encode())])


def is_side_by_side(host: Host, key: str) -> bool:
    """Report whether a new version of a package leaves the installed one in place."""
    if key.startswith("kernel") and ONE_FOR_ALL.search(key):
        return False
    provided = host.output(["rpm", "--query", "--provides", "--", key.replace(":", ".")])
    return bool(_SIDE_BY_SIDE.search(provided))


def build_in(host: Host, path: str) -> Optional[Rpm]:
    """Return the build that a file holds, if it is a package."""
    done = host.run(["rpm", "--query", "--package", "--nosignature", "--qf", _BUILD, path])
    return rpm(*done.stdout.splitlines()[-1].split("\t")) if done.code == 0 else None


def check_erasure(host: Host, builds: List[Rpm]) -> None:
    """Raise UnresolvableError unless these builds can be removed with no other."""
    done = host.run(["rpm", "--erase", "--test", "--", *(build.spec for build in builds)])
    if done.code != 0:
        raise UnresolvableError(done.stderr.strip() or done.cause())


def erase(host: Host, builds: List[Rpm], log: str) -> Output:
    """Remove builds."""
    argv = ["rpm", "--erase", "--verbose", "--", *sorted(build.spec for build in builds)]
    return judged_by_scripts(host.transact(argv, log))


def judged_by_scripts(done: Output) -> Output:
    """Return a transaction as failed if a script did. To rpm a failed %post is only a warning."""
    lines = done.stdout.splitlines()
    failures = [at for at, line in enumerate(lines) if _SCRIPT_FAILURE.search(line)]
    if not failures:
        return done
    # What the first script itself said comes just before.
    said = lines[max(0, failures[0] - 8) : failures[0]]
    return Output(
        done.code or 1, done.stdout, "\n".join([*said, *(lines[n] for n in failures[:6])])
    )


def _parse_installed(text: str) -> List[Tuple[Installed, int]]:
    """Parse `rpm --query --all` into packages and their install times."""
    found = []
    for line in text.splitlines():
        if "\t" not in line:  # a plugin's notice
            continue
        fields = line.split("\t")
        if len(fields) != 6 or not fields[4].isdigit():
            raise unreadable("rpm", line)
        package = rpm(*fields[:3])
        source = parse_nevra(fields[3].rpartition(".")[0]) or package  # "(none)" is not one
        # The name of a source rpm has no epoch.
        same = source.version.rpartition(":")[2] == package.version.rpartition(":")[2]
        stream = "" if fields[5] == "(none)" else ":".join(fields[5].split(":")[:2])
        if package.name != "gpg-pubkey":
            own = package.key, package.name, package.arch, package.version
            entry = Installed(*own, source.name, "" if same else source.version, stream)
            found.append((entry, int(fields[4])))
    return found
