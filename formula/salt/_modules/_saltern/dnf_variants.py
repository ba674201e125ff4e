"""How dnf 5 and yum differ from dnf 4."""

import os
import tempfile
from typing import Dict, List, Sequence, Set

from . import dnf_output
from .dnf import Dnf, only
from .dnf_config import settings
from .dnf_output import Updates
from .errors import HostError
from .files import glob_in
from .host import Host, Output
from .model import Change
from .rpm_model import Advisory, Rpm


class Dnf5(Dnf):
    """dnf 5."""

    name = "dnf5"
    lock_files = (
        "/run/dnf/rpmtransaction.lock",
        "/var/lib/dnf/system-repo.lock",
        "/usr/lib/sysimage/libdnf5/system-repo.lock",
    )
    default_cache = "/var/cache/libdnf5"
    download_option = "--destdir"
    checks_downloaded_signatures = False
    config_files = (
        "/usr/share/dnf5/libdnf.conf.d/*.conf",
        "/etc/dnf/libdnf5.conf.d/*.conf",
        "/etc/dnf/dnf.conf",
    )
    list_repositories = ("repo", "list", "--all")
    unfiltered = settings("disable_excludes=*", "*.priority=99")

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        # Only later versions lock the system in order to read it, and know this option.
        locks_to_read = "--skip-file-locks" in host.output([self.name, "--help"])
        self._unlocked = ["--skip-file-locks"] if locks_to_read else []

    def lock_list(self) -> str:
        return "/etc/dnf/versionlock.toml"

    def check_update(self, unfiltered: bool) -> Updates:
        if not unfiltered:
            return super().check_update(unfiltered)
        # No option lifts version locks, but `list` ignores them. It also shows every replacement.
        newer, obsoleting = (self._list(kind) for kind in ("--upgrades", "--obsoletes"))
        return Updates(dnf_output.parse_list(newer), dnf_output.parse_obsoletes(obsoleting))

    def _list(self, kind: str) -> str:
        done = self.query([*self.quiet, *self.unfiltered, "list", kind])
        return "" if "No matching packages" in done.stderr else self.succeed(done).stdout

    def list_advisories(self, cves: bool) -> List[Advisory]:
        arguments = ["advisory", "list", "--json", *(["--with-cve"] if cves else [])]
        return dnf_output.parse_advisory_json(self.listing([*self.unfiltered, *arguments]))

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        return super().install_arguments(["--skip-unavailable", *specs], full)

    def together(self, commands: Dict[str, List[str]]) -> List[str]:
        return [
            "do",
            *(word for verb, own in commands.items() for word in (f"--action={verb}", *own)),
        ]

    def read_lists(self, arguments: Sequence[str]) -> Output:
        with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
            return self.run(
                [*settings(f"logdir={scratch}"), *self._unlocked, "--cacheonly", *arguments]
            )


class Yum(Dnf):
    """yum 3, as on CentOS 7 and Amazon Linux 2."""

    name = "yum"
    lock_files = ("/var/run/yum.pid",)
    config_files = ("/etc/yum.conf",)
    lock_plugin = "/etc/yum/pluginconf.d/versionlock.conf"
    lock_package = "yum-plugin-versionlock"
    list_repositories = ("repolist", "all")
    list_installed = ("list", "installed")
    unfiltered = (
        "--disableexcludes=all",
        "--obsoletes",
        "--disableplugin=versionlock,priorities,protectbase",
    )
    default_cache = "/var/cache/yum"
    checks_downloaded_signatures = False
    quiet = ("--debuglevel=0",)  # with --quiet, some builds of check-update list nothing

    def check_update(self, unfiltered: bool) -> Updates:
        missing = {r.id for r in self.repositories() if r.enabled and not r.repomd}
        if missing:
            self.do_without(missing, self.configured())
        return super().check_update(unfiltered)

    def builds(self, names: Sequence[str]) -> List[Rpm]:
        # `available` would leave out the builds that are installed.
        arguments = ["--showduplicates", "list", "all", *sorted(names)]
        done = self.query([*self.quiet, *self.unfiltered, *arguments])
        text = "" if "No matching Packages" in done.stderr else self.succeed(done).stdout
        enabled = {repository.id for repository in self.repositories() if repository.enabled}
        return [build for build in dnf_output.parse_list(text) if build.repository in enabled]

    def obsoletes(self, name: str) -> Set[str]:
        # Unlike dnf's, yum's list of obsoleted packages goes by name and needs no second look.
        return {package.name for package in self.current().values()}

    def has_modules(self) -> bool:
        return False

    def list_advisories(self, cves: bool) -> List[Advisory]:
        arguments = ["updateinfo", "list", *(["cves"] if cves else [])]
        return dnf_output.parse_updateinfo(self.listing([*self.unfiltered, *arguments]))

    def repository_indexes(self) -> Dict[str, str]:
        names = glob_in(self.cache_dir(), "**/repomd.xml")
        return {name.split("/")[-2]: name for name in sorted(names, key=os.path.getmtime)}

    def packages_dir(self, index: str) -> str:
        return os.path.join(os.path.dirname(index), "packages")

    def download_lists(self, repository: str = "") -> None:
        self.succeed(self.run([*only(repository), "clean", "expire-cache"]))
        done = self.succeed(self.run([*only(repository), "--assumeyes", "makecache"]))
        if "No more mirrors to try" in done.stdout + done.stderr:  # it fell back on the old lists
            raise HostError(done.cause())

    def back_verb(self, key: str, change: Change) -> str:
        return "downgrade" if change.old and not self.is_side_by_side(key) else "install"

    def upgrade_arguments(self) -> List[str]:
        return ["--skip-broken", "update"]

    def install_arguments(self, specs: List[str], full: bool) -> List[str]:
        return ["update-to", *specs]

    def read_lists(self, arguments: Sequence[str]) -> Output:
        return self.run([*settings("autosavets=False"), "--cacheonly", *arguments])
