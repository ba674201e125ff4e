"""Resolve and run a transaction with dnf or yum."""

import contextlib
import os
import re
from typing import TYPE_CHECKING, Dict, Iterator, List

from . import dnf_keys, dnf_output, locks
from .dnf_config import settings
from .dnf_output import LOCKED
from .errors import HostError, UnresolvableError
from .host import Output, tail
from .model import Changes
from .rpm_model import Rpm, Steps, names_of, target

if TYPE_CHECKING:
    from .dnf import Dnf

SAME_LISTS = settings("metadata_expire=never", "*.metadata_expire=never")
# The first thing that each tool prints once rpm is at work.
_STARTED = re.compile(
    r"^ +(?:Preparing|Running scriptlet|Installing|Updating) *: +[^\d\s]|^ +Preparing +:"
    r"|Verify package files|Prepare transaction|^>>> Running",
    re.MULTILINE,
)
_UNRESOLVABLE = re.compile(
    r"Problem|No packages marked|No match for argument|Failed to resolve|Requires: |conflicts with"
    r"|Unable to find a match|protected packages"
)


def resolve(dnf: "Dnf", arguments: List[str]) -> Steps:
    """Return what a command would do, or raise UnresolvableError."""
    done = dnf.query(["--assumeno", *arguments])
    if "shell" in arguments and _UNRESOLVABLE.search(done.stdout + done.stderr):
        raise UnresolvableError(tail(done.stdout + done.stderr))  # it exits 0 whatever happens
    if done.code != 0 and "Transaction Summary" not in done.stdout:
        if _UNRESOLVABLE.search(done.stderr):
            raise UnresolvableError(done.cause())
        dnf.succeed(done)
    return dnf_output.parse_transaction(done.stdout if done.code else done.stdout + done.stderr)


def install_steps(dnf: "Dnf", wanted: Changes, full: bool) -> Steps:
    """Resolve changes, and note the options that their transaction will need."""
    if dnf.backwards:
        return resolve(dnf, _back_arguments(dnf, wanted))
    arguments = dnf.install_arguments(_targets(dnf, wanted), full)
    found = resolve(dnf, arguments)
    hiding = dnf.hiding[tuple(_targets(dnf, wanted))] = _hide_newer(dnf, wanted, found)
    return resolve(dnf, [*hiding, *arguments]) if hiding else found


def arguments_for(dnf: "Dnf", changes: Changes) -> List[str]:
    """Return the arguments that make these changes."""
    due = any(dnf.unlisted[k].entry == dnf_keys.SIGNATURE_DUE for k in dnf.unlisted_files(changes))
    options = [*SAME_LISTS, *(settings("localpkg_gpgcheck=True") if due else ())]
    if dnf.backwards:
        return [*options, "--assumeyes", *_back_arguments(dnf, changes)]
    targets = _targets(dnf, changes)
    hiding = dnf.hiding.get(tuple(targets), [])
    return [*options, "--assumeyes", *hiding, *dnf.install_arguments(targets, full=True)]


def install(dnf: "Dnf", changes: Changes, log: str) -> Output:
    """Run the transaction, and again if it found the lock taken before it began."""
    argv = dnf.command(arguments_for(dnf, changes))
    before = sorted(dnf.installed())
    attempts: List[Output] = []

    def attempt() -> bool:
        if attempts and sorted(dnf.installed()) != before:
            raise HostError(f"Another program changed packages while {dnf.name} waited.")
        done = dnf.host.transact(argv, log)
        attempts.append(done)
        locked = done.code != 0 and LOCKED.search(done.stdout)
        return not locked or bool(_STARTED.search(done.stdout))

    with _cache_seeded(dnf, changes):
        dnf.host.wait_for_lock(
            attempt, f"{dnf.name}'s lock", lambda: locks.holder_named_in(attempts[-1].stdout)
        )
    return attempts[-1]


def _hide_newer(dnf: "Dnf", wanted: Changes, steps: Steps) -> List[str]:
    """Return the options that stop added dependencies from coming at their newest."""
    added = {key: change.new for key, change in wanted.items() if not change.old}

    def overshoots(build: Rpm) -> bool:
        return build.key in added and dnf.compare(build.version, added[build.key]) > 0

    if not any(map(overshoots, steps.incoming)):
        return []
    newer = filter(overshoots, dnf.builds(names_of(added)))
    return sorted({f"--exclude={b.name}-{b.version}.{b.arch}" for b in newer})


def _targets(dnf: "Dnf", changes: Changes) -> List[str]:
    files = dnf.unlisted_files(changes)
    listed = _specs({key: change for key, change in changes.items() if key not in files})
    if not listed and not files:  # the command would upgrade everything
        raise UnresolvableError("The changes name no package from a repository.")
    return [*listed, *sorted(files.values())]


def _specs(changes: Changes) -> List[str]:
    """Name the incoming packages; the solver works out the removals, and we check them."""
    specs = [target(key, change.new).spec for key, change in sorted(changes.items()) if change.new]
    if any(spec.endswith(".rpm") for spec in specs):  # that is read as a file
        raise UnresolvableError("The changes name no package from a repository.")
    return specs


def _back_arguments(dnf: "Dnf", changes: Changes) -> List[str]:
    coming, going = dnf.comings_and_goings(changes)
    commands: Dict[str, List[str]] = {}
    for key, change in coming.items():
        commands.setdefault(dnf.back_verb(key, change), []).extend(_targets(dnf, {key: change}))
    if going:
        commands["remove"] = [build.spec for build in going]
    # A package that was renamed must come back under its old name, and nothing else may go.
    options = settings("obsoletes=False", "clean_requirements_on_remove=False")
    if len(commands) > 1:
        return [*options, *dnf.together(commands)]
    return [*options, *(word for verb, own in commands.items() for word in (verb, *own))]


@contextlib.contextmanager
def _cache_seeded(dnf: "Dnf", changes: Changes) -> Iterator[None]:
    """Link the downloads into the tool's cache, where it verifies them again like its own."""
    listed = {(key, p.version): p.path for key, p in dnf.downloaded.items()}
    steps = install_steps(dnf, changes, full=True) if listed else Steps([], [], [], 0)
    indexes, links = dnf.repository_indexes(), []
    try:
        for build in steps.incoming:
            path = listed.get((build.key, build.version))
            if path and build.repository in indexes:
                folder = dnf.packages_dir(indexes[build.repository])
                link = os.path.join(folder, os.path.basename(path))
                with contextlib.suppress(OSError):  # the tool then downloads it
                    os.makedirs(folder, exist_ok=True)
                    os.symlink(path, link)
                    links.append(link)
        yield
    finally:
        for link in filter(os.path.islink, links):
            os.remove(link)
