"""Real apt and dpkg, confined to a temporary folder with local repositories."""

import email.utils
import hashlib
import io
import itertools
import os
import tarfile
import time
import unittest
from typing import Dict, List, Optional, Tuple

from support import Root, require

NATIVE, FOREIGN = "amd64", "i386"
DEBIAN_12 = 'ID=debian\nVERSION_ID="12"\nVERSION_CODENAME=bookworm\n'
# The Release fields of each suite, by its name in sources.list.
Suites = Dict[str, Dict[str, str]]
SUITES: Suites = {
    "stable": {"Origin": "Debian", "Codename": "bookworm"},
    "stable-security": {"Origin": "Debian", "Codename": "bookworm-security"},
    "vendor": {"Origin": "Acme"},
}
_SCRIPTS = ("preinst", "postinst", "prerm", "postrm")


class AptRoot(Root):
    """A host with apt: by default Debian 12, with the suites stable, stable-security and vendor."""

    def __init__(
        self, test: unittest.TestCase, suites: Suites = SUITES, os_release: str = DEBIAN_12
    ) -> None:
        require("apt-get", "apt")
        super().__init__(test)
        self._stanzas: Dict[str, List[Tuple[str, str, str]]] = {suite: [] for suite in suites}
        self.suites = {suite: dict(fields) for suite, fields in suites.items()}
        self.write("/etc/os-release", os_release)
        self._published = time.time() - 86400
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/log/apt", "repo/pool"):
            os.makedirs(self.path(folder))
        for folder in ("lib/apt/lists/partial", "cache/apt/archives/partial", "lib/dpkg/updates"):
            os.makedirs(self.path(f"var/{folder}"))
        self.write("/var/lib/dpkg/status")
        self.write("/var/lib/dpkg/arch", f"{NATIVE}\n{FOREIGN}\n")
        self.write("/etc/apt/sources.list", "".join(map(self.source, suites)))
        self.dpkg = [
            "dpkg",
            f"--root={self.root}",
            f"--log={self.path('/var/log/dpkg.log')}",
            "--force-not-root,script-chrootless,unsafe-io,architecture",
        ]
        options = " ".join(f'"{option}";' for option in self.dpkg[1:])
        self.write(
            "/apt.conf",
            f"""Dir "{self.root}/";
            Dir::State::status "{self.path("/var/lib/dpkg/status")}";
            Dpkg::Options {{ {options} }};
            APT::Architecture "{NATIVE}";
            APT::Architectures {{ "{NATIVE}"; "{FOREIGN}"; }};
            APT::Sandbox::User "root";
            APT::Machine-ID "0123456789abcdef0123456789abcdef";
            Dir::Bin::ischroot "/bin/false";
            Acquire::Languages "none";
            // Every command fills and walks this table, which by default suits a whole archive.
            APT::Cache-HashTableSize "503";
            """,
        )
        self.env["APT_CONFIG"] = self.path("/apt.conf")

    def source(self, suite: str, components: str = "main", options: str = "") -> str:
        """Return a line for sources.list."""
        return f"deb [trusted=yes {options}] copy:{self.root}/repo {suite} {components}\n"

    def install(self, name: str, version: str, **fields: str) -> None:
        """Install a package that no repository offers."""
        self.sh(
            *self.dpkg, "--install", self.path("/repo/" + self._build(name, version, fields)[0])
        )

    def publish(self, name: str, version: str, suite: str = "stable", **fields: str) -> None:
        """Offer a package. Fields are control's, scripts, or the text of conffile or program."""
        filename, control = self._build(name, version, fields)
        with open(self.path(f"/repo/{filename}"), "rb") as file:
            data = file.read()
        digest = hashlib.sha256(data).hexdigest()
        stanza = f"{control}Filename: {filename}\nSize: {len(data)}\nSHA256: {digest}\n\n"
        self._stanzas[suite].append((name, version, stanza))
        self._index()

    def outdated(self, *names: str, suite: str = "stable") -> None:
        """Install version 1 of each package and offer version 2."""
        debs = [self.path("/repo/" + self._build(name, "1", {})[0]) for name in names]
        self.sh(*self.dpkg, "--install", *debs)
        for name in names:
            self.publish(name, "2", suite)

    def withdraw(self, name: str, version: str) -> None:
        for stanzas in self._stanzas.values():
            stanzas[:] = [entry for entry in stanzas if entry[:2] != (name, version)]
        self._index()

    def update(self) -> None:
        self.sh("apt-get", "update")

    def versions(self) -> Dict[str, str]:
        text = self.sh(
            "dpkg-query",
            f"--admindir={self.path('/var/lib/dpkg')}",
            "--show",
            r"--showformat=${db:Status-Status} ${Package}:${Architecture} ${Version}\n",
        )
        rows = [line.split() for line in text.splitlines() if line.startswith("installed ")]
        return {row[1].replace(":all", "").replace(f":{NATIVE}", ""): row[2] for row in rows}

    def _build(self, name: str, version: str, fields: Dict[str, str]) -> Tuple[str, str]:
        fields = {"Architecture": "all", "Installed_Size": "1", **fields}
        program, conffile = fields.pop("program", None), fields.pop("conffile", None)
        own = {kind: f"#!/bin/sh\n{fields.pop(kind)}\n" for kind in _SCRIPTS if kind in fields}
        own.update({"triggers": fields.pop("triggers") + "\n"} if "triggers" in fields else {})
        control = f"Package: {name}\nVersion: {version}\nMaintainer: Test <test@example.com>\n"
        control += "".join(f"{k.replace('_', '-')}: {v}\n" for k, v in fields.items())
        control += "Description: a test package\n"
        scripts: Dict[str, Optional[str]] = {"control": control, **own}
        data: Dict[str, Optional[str]] = {}
        if program is not None:
            data = {"usr": None, "usr/bin": None, f"usr/bin/{name}": program}
        if conffile is not None:
            scripts["conffiles"] = f"/etc/{name}.conf\n"
            data.update({"etc": None, f"etc/{name}.conf": conffile})
        filename = f"pool/{name}_{version.replace(':', '_')}_{fields['Architecture']}.deb"
        members = {"debian-binary": b"2.0\n", "control.tar": _tar(scripts), "data.tar": _tar(data)}
        with open(self.path(f"/repo/{filename}"), "wb") as file:
            file.write(b"!<arch>\n")
            for member, content in members.items():
                file.write(f"{member:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode())
                file.write(content)
        return filename, control

    def _index(self) -> None:
        self._published += 2  # apt only fetches a Release file that is newer, to the second
        for suite, stanzas in self._stanzas.items():
            fields = {
                "Suite": suite,
                "Codename": suite,
                "Components": "main contrib",
                "Architectures": f"{NATIVE} {FOREIGN}",
                "Date": email.utils.formatdate(self._published, usegmt=True),
                **self.suites[suite],
            }
            release = "".join(f"{k}: {v}\n" for k, v in fields.items() if v) + "SHA256:\n"
            for component, arch in itertools.product(("main", "contrib"), (NATIVE, FOREIGN)):
                index = "".join(
                    stanza
                    for _, _, stanza in stanzas
                    if ("Section: contrib" in stanza) == (component == "contrib")
                    and (f"Architecture: {arch}" in stanza or "Architecture: all" in stanza)
                )
                name = f"{component}/binary-{arch}/Packages"
                self.write(f"/repo/dists/{suite}/{name}", index)
                release += f" {hashlib.sha256(index.encode()).hexdigest()} {len(index)} {name}\n"
            self.write(f"/repo/dists/{suite}/Release", release)
            os.utime(self.path(f"/repo/dists/{suite}/Release"), (self._published,) * 2)


def _tar(files: Dict[str, Optional[str]]) -> bytes:
    """Return an archive; None makes a folder."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(f"./{name}")
            info.mode, info.uid, info.gid = 0o755, os.getuid(), os.getgid()
            info.type = tarfile.DIRTYPE if text is None else tarfile.REGTYPE
            info.size = len(text or "")
            archive.addfile(info, io.BytesIO((text or "").encode()))
    return buffer.getvalue()
