"""A host whose dnf or zypper is played back from a recording in testdata/rpm/.

With SALTERN_RECORD=1 the same tests run the real tools instead, as root, on dummy packages in a
throwaway overlay of this machine with no network, and write the recordings.
"""

import base64
import ctypes
import glob
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
from typing import Any, Dict, List, NamedTuple, Optional, Sequence
from unittest import mock

from support import BOOT_ID, HERE, Reply, Root

from _saltern import cli
from _saltern.host import Host, Output

RECORDING = os.environ.get("SALTERN_RECORD") == "1"
_NEW_MOUNTS, _NEW_NETWORK = 0x00020000, 0x40000000
_EMPTIED = (
    "/etc/dnf",
    "/etc/yum.repos.d",
    "/etc/zypp",
    "/etc/rpm",
    "/var/lib/rpm",
    "/srv",
    "/boot",
)
# What the formula reads for itself.
_FILES = (
    "/etc/os-release",
    "/etc/dnf/**",
    "/etc/yum.repos.d/*",
    "/etc/zypp/**",
    "/var/cache/dnf/*/repodata/repomd.xml",
    "/var/cache/dnf/*/repodata/*updateinfo*",
    "/var/cache/zypp/raw/*/repodata/repomd.xml*",
    "/var/cache/zypp/raw/*/repodata/*updateinfo*",
    "/boot/*",
)
# What it reads after a command has written it.
_EFFECTS = ("/etc/dnf/plugins/*.list", "/etc/zypp/locks", "/var/cache/saltern-kept/*/incoming/**")
RUNNING_KERNEL = "5.14.0-2.el9.noarch"


class Pkg(NamedTuple):
    """A dummy package, and the advisory that announces it."""

    name: str
    version: str
    advisory: str = ""  # a security one if it has SA- or -SU- in it
    tags: str = ""
    vendor: str = "The vendor"
    module: str = ""  # name:stream
    script: str = ""  # a scriptlet, with its heading


class RpmRoot(Root):
    """Set-up methods act only while recording; `call` is what is recorded and played back."""

    def __init__(self, test: unittest.TestCase, tool: str, release: str) -> None:
        self.tool = tool
        self.os_family = "Suse" if tool == "zypper" else "RedHat"
        name = f"{tool}-{test.id().rpartition('.test_')[2].replace('_', '-')}.json"
        self._file = os.path.join(HERE, "testdata", "rpm", name)
        self._calls: List[Dict[str, Any]] = []
        self._files: Dict[str, str] = {}
        self._said: Dict[str, Any] = {}
        self.transactions: List[Output] = []  # of the latest call
        for patch in (
            mock.patch("os.uname", return_value=mock.Mock(machine="x86_64")),
            mock.patch("shutil.which", lambda name, path: name if name == tool else None),
        ):
            patch.start()
            test.addCleanup(patch.stop)
        if RECORDING:
            test.addCleanup(self._save)
            self._enter_overlay(test)
        else:
            with open(self._file, encoding="utf-8") as file:
                self._calls = json.load(file)
        super().__init__(test)
        self.write("/var/lib/zypp/AutoInstalled")
        self.put("/etc/os-release", release)
        self.put("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
        self.put(
            "/etc/dnf/dnf.conf" if tool == "dnf" else "/etc/zypp/zypp.conf",
            "[main]\n" + ("best=True\n" if tool == "dnf" else ""),
        )
        self.install(
            Pkg("release", "9-1", tags="Provides: system-release(releasever) = 9, /bin/sh")
        )

    def put(self, name: str, text: str, mode: str = "w") -> None:
        """Write one of the machine's files."""
        if RECORDING:
            os.makedirs(os.path.dirname(name), exist_ok=True)
            with open(name, mode, encoding="utf-8") as file:
                file.write(text)

    def admin(self, *argv: str) -> None:
        """Run a command as the machine's administrator."""
        if RECORDING:
            self.sh(*argv)

    def install(self, *packages: Pkg, how: str = "--upgrade") -> None:
        if RECORDING:
            self.sh("rpm", how, *map(self._build, packages))

    def use_versionlock(self, locks: str) -> None:
        """Turn on dnf's versionlock plugin, which SALTERN_DNF_PLUGINS names the folder of."""
        self.put("/etc/dnf/dnf.conf", "pluginpath=/srv/plugins\n", "a")
        self.put("/etc/dnf/plugins/versionlock.list", locks)
        self.put(
            "/etc/dnf/plugins/versionlock.conf",
            "[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n",
        )
        self.admin("cp", "-r", "/srv/plugins-core/dnfpluginscore", "/usr/lib/python3/dist-packages")
        self.admin("install", "-Dt", "/srv/plugins", "/srv/plugins-core/dnf-plugins/versionlock.py")

    def publish(self, name: str, *packages: Pkg, folder: str = "", options: str = "") -> None:
        """Fill a repository and configure it."""
        if not RECORDING:
            return
        folder = folder or f"/srv/{name}"
        os.makedirs(folder, exist_ok=True)
        for package in packages:
            shutil.copy(self._build(package), folder)
        self.sh("createrepo_c", "--no-database", "--simple-md-filenames", folder)
        for kind, text in (("updateinfo", _updateinfo(packages)), ("modules", _modules(packages))):
            if text:
                source = f"/srv/{kind}.{'xml' if kind == 'updateinfo' else 'yaml'}"
                self.put(source, text)
                self.sh("modifyrepo_c", f"--mdtype={kind}", source, f"{folder}/repodata")
        self.configure(name, f"baseurl=file://{folder}\n{options}")

    def demand_licence(self, repository: str, package: Pkg) -> None:
        """Give the one package of a repository a licence that zypper asks about."""
        if not RECORDING:
            return
        folder = f"/srv/{repository}/repodata"
        digest = re.findall(r'pkgid="YES">(\w+)', self.sh("zcat", f"{folder}/primary.xml.gz"))[0]
        version, release = package.version.split("-")
        self.put(
            "/srv/susedata.xml",
            f'<susedata><package pkgid="{digest}" name="{package.name}" arch="noarch"><version '
            f'epoch="0" ver="{version}" rel="{release}"/><eula>Terms.</eula></package></susedata>',
        )
        self.sh("modifyrepo_c", "/srv/susedata.xml", folder)

    def configure(self, name: str, options: str) -> None:
        folder = "/etc/yum.repos.d" if self.tool == "dnf" else "/etc/zypp/repos.d"
        self.put(f"{folder}/{name}.repo", f"[{name}]\nname=The {name}\ngpgcheck=0\n{options}\n")

    def fetch(self) -> None:
        self.admin(
            *(
                ["dnf", "makecache", "--refresh"]
                if self.tool == "dnf"
                else ["zypper", "-n", "refresh"]
            )
        )

    def call(self, action: str, **fields: Any) -> Reply:
        if RECORDING:
            files = _read_files(_FILES)
            changed = {name: text for name, text in files.items() if self._files.get(name) != text}
            self._files = files
            self._calls.append({"files": changed, "commands": {}})
        current = self._calls[-1] if RECORDING else self._calls.pop(0)
        _write_files(self.root, {} if RECORDING else current["files"])
        host = _Tape(self.env, "/" if RECORDING else self.root, current["commands"], self._said)
        self.transactions = host.transactions
        return cli.answer(host, self.message(action, **fields))

    def _build(self, package: Pkg) -> str:
        top = tempfile.mkdtemp()
        version, release = package.version.split("-")
        label = f"ModularityLabel: {package.module}:1:c0ffee42" if package.module else ""
        self.put(
            f"{top}/dummy.spec",
            f"Name: {package.name}\nVersion: {version}\nRelease: {release}\nSummary: dummy\n"
            f"License: none\nBuildArch: noarch\nVendor: {package.vendor}\n{label}\n{package.tags}\n"
            f"%description\ndummy\n{package.script}\n%files\n",
        )
        self.sh("rpmbuild", "-bb", "--define", f"_topdir {top}", f"{top}/dummy.spec")
        return glob.glob(f"{top}/RPMS/*/*.rpm")[0]

    def _enter_overlay(self, test: unittest.TestCase) -> None:
        if ctypes.CDLL(None).unshare(_NEW_MOUNTS | _NEW_NETWORK):
            raise AssertionError("Recording needs root, for namespaces of its own.")
        top = tempfile.mkdtemp(prefix="saltern-record-")
        script = f"""mount --make-rprivate /; mount -t tmpfs -o size=300m tmpfs {top}; cd {top}
            mkdir upper work root
            mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root; cd root
            for name in {" ".join(_EMPTIED)} /tmp /run /dev /var/cache/dnf /var/cache/zypp; do
                mkdir -p .$name; mount -t tmpfs -o size=50m tmpfs .$name
            done
            cp -a /dev/null /dev/urandom dev; mount -t proc -o ro proc proc; rm -f etc/os-release
            cp -r "$SALTERN_DNF_PLUGINS" srv/plugins-core"""
        subprocess.check_call(["sh", "-ec", script])
        outside, folder = os.open("/", os.O_RDONLY), os.getcwd()

        def leave() -> None:
            os.fchdir(outside)
            os.chroot(".")
            os.chdir(folder)
            os.close(outside)
            subprocess.check_call(["umount", "--lazy", top])
            os.rmdir(top)

        os.chroot(f"{top}/root")
        os.chdir("/")
        test.addCleanup(leave)

    def _save(self) -> None:
        os.makedirs(os.path.dirname(self._file), exist_ok=True)
        with open(self._file, "w", encoding="utf-8") as file:
            file.write(json.dumps(self._calls, indent=1) + "\n")


class _Tape(Host):
    """Records or plays back commands. An answer is written down only when it has changed."""

    def __init__(
        self, env: Dict[str, str], root: str, commands: Dict[str, Any], said: Dict[str, Any]
    ) -> None:
        super().__init__(env, root, lock_timeout=20)
        self._commands, self._said = commands, said
        self.transactions: List[Output] = []
        self._effects = 0
        self._seen: Dict[str, str] = {}

    def read(self, name: str) -> str:
        return RUNNING_KERNEL if name == "/proc/sys/kernel/osrelease" else super().read(name)

    def boot_id(self) -> str:
        return BOOT_ID

    def run(
        self, argv: Sequence[str], env: Optional[Dict[str, str]] = None, cwd: Optional[str] = None
    ) -> Output:
        self._seen = _read_files(_EFFECTS) if RECORDING else {}
        return self._answer(argv, env, super().run(argv, env) if RECORDING else None)

    def transact(
        self, argv: Sequence[str], log: str, env: Optional[Dict[str, str]] = None
    ) -> Output:
        self._seen = _read_files(_EFFECTS) if RECORDING else {}
        done = self._answer(argv, None, super().transact(argv, log, env) if RECORDING else None)
        self.transactions.append(done)
        return done

    def _answer(
        self, argv: Sequence[str], env: Optional[Dict[str, str]], real: Optional[Output]
    ) -> Output:
        words = [*sorted(env or {}), *argv]
        if "--reposd-dir" in argv:  # the same command has another answer with other repositories
            for name in sorted(glob.glob(argv[argv.index("--reposd-dir") + 1] + "/*")):
                with open(name, encoding="utf-8") as file:
                    words += re.findall(r"\[(.+)\]\nenabled=0", file.read())
        line = re.sub(
            r"/\S*/saltern-[^/\s]+", "SCRATCH", " ".join(words).replace(self.root + "/", "/")
        )
        when = "then " * (len(self.transactions) + self._effects)
        if real is not None:
            answer = [real.code, real.stdout.split("\n"), real.stderr]
            written = dict(_read_files(_EFFECTS).items() - self._seen.items())
            answer += [written] if written else []
            if self._said.get(line) != answer:
                self._commands[when + line] = answer
        self._said[line] = self._commands.get(when + line, self._said.get(line))
        if self._said[line] is None:
            raise AssertionError(f"Not in the recording (see testdata/README.md): {line}")
        code, lines, stderr, *effects = self._said[line]
        self._effects += len(effects)
        if effects and not RECORDING:
            _write_files(self.root, effects[0])
        return Output(code, "\n".join(lines), stderr)


def _is_binary(name: str) -> bool:
    return "updateinfo" in name or name.endswith(".rpm")


def _read_files(patterns: Sequence[str]) -> Dict[str, str]:
    files = {}
    for name in sorted(n for pattern in patterns for n in glob.glob(pattern, recursive=True)):
        if os.path.isfile(name):
            with open(name, "rb") as file:
                data = file.read()
            files[name] = (base64.b64encode(data) if _is_binary(name) else data).decode()
    return files


def _write_files(root: str, files: Dict[str, str]) -> None:
    for name, text in files.items():
        os.makedirs(os.path.dirname(root + name), exist_ok=True)
        with open(root + name, "wb") as file:
            file.write(base64.b64decode(text) if _is_binary(name) else _redated(text))


def _redated(text: str) -> bytes:
    """Date a recorded index today, or in time it would read as a stalled mirror's."""
    return re.sub(r"(?<=<timestamp>)\d+", str(int(time.time())), text).encode()


def _updateinfo(packages: Sequence[Pkg]) -> str:
    updates = ""
    for package in (package for package in packages if package.advisory):
        kind = "security" if re.search("SA-|-SU-", package.advisory) else "bugfix"
        version, release = package.version.split("-")
        name, _, stream = package.module.partition(":")
        module = f'<module name="{name}" stream="{stream}" version="1" context="c0ffee42"/>'
        cve = f'<reference type="cve" id="CVE-2026-{package.advisory[-4:]}" href="" title=""/>'
        updates += f"""<update from="lab" status="final" type="{kind}" version="1">
            <id>{package.advisory}</id><title>dummy</title><severity>Critical</severity>
            <issued date="2026-01-01 00:00:00"/>
            <references>{cve if kind == "security" else ""}</references>
            <pkglist><collection>{module if name else ""}<package name="{package.name}" epoch="0"
            version="{version}" release="{release}" arch="noarch"/></collection></pkglist>
            </update>"""
    return f'<?xml version="1.0"?>\n<updates>{updates}</updates>\n' if updates else ""


def _modules(packages: Sequence[Pkg]) -> str:
    text = ""
    for module in sorted({package.module for package in packages} - {""}):
        name, stream = module.split(":")
        rpms = [f"{p.name}-0:{p.version}.noarch" for p in packages if p.module == module]
        data = {
            "name": name,
            "stream": stream,
            "version": 1,
            "context": "c0ffee42",
            "arch": "noarch",
            "summary": "dummy",
            "description": "dummy",
            "license": {"module": ["none"]},
            "artifacts": {"rpms": rpms},
        }
        text += f"---\n{json.dumps({'document': 'modulemd', 'version': 2, 'data': data})}\n...\n"
    return text
