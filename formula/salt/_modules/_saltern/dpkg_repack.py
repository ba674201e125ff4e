"""Rebuild an installed package from its files, for when no repository has it any more."""

import glob
import io
import os
import re
import shutil
import tarfile
import tempfile
from typing import BinaryIO, Dict, List, Optional, Tuple

from .errors import HostError
from .files import md5
from .host import Host
from .model import Installed

# Small images tell dpkg not to unpack these.
_OPTIONAL = re.compile(r"/usr/share/(?:doc|man|info|locale|lintian|groff|linda)(?:/|$)")
_DIVERTED = re.compile(r"(?:diverted by \S+ to|locally diverted to): (/.*)")
_STATE_FIELDS = r"(?m)^(?:Status|Conffiles|Config-Version|Triggers-\w+):.*\n(?: .*\n)*"
# dpkg's own notes, which no package carries.
_NOT_SHIPPED = ("list", "conffiles")


def repack(host: Host, dpkg_dir: str, package: Installed, path: str) -> None:
    """Write a package's file, or raise HostError unless its files are still as they shipped."""
    name = f"{package.name}:{package.arch}"
    query = ["dpkg-query", f"--admindir={dpkg_dir}"]
    status = host.output([*query, "--status", "--", name])
    if not re.search(r"(?m)^Status: \w+ ok installed$", status):
        raise HostError(f"{package.key} is not fully installed.")
    control = _control_files(dpkg_dir, package)
    sums = re.findall(r"(?m)^(\w{32}) [ *](?:\./)?(.*)$", control.get("md5sums", b"").decode())
    digests = {f"/{file}": digest for digest, file in sums}
    listed = re.findall(r"(?m)^ (/.*?) (\w{32}|newconffile)((?: [\w-]+)*)$", status)
    conffiles = {file: "" if flags else digest for file, digest, flags in listed}
    files = _files(host.output([*query, "--listfiles", "--", name]))
    folders = {os.path.dirname(file) for file in files}

    shipped = []
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as data:
        with _archive(data) as archive:
            for file, place in files.items():
                if file in conffiles:
                    if _add_conffile(archive, file, host.path(place), conffiles[file]):
                        shipped.append(f"{file}\n")
                elif not _OPTIONAL.match(file) or os.path.lexists(host.path(place)):
                    # A folder may have become a link, as /bin has.
                    source = host.path(place) + ("/." if file in folders else "")
                    _add(archive, file, source, digests.get(file))
        control["control"] = re.sub(_STATE_FIELDS, "", status.strip() + "\n").encode()
        if shipped:
            control["conffiles"] = "".join(shipped).encode()
        _write(path, [("control.tar.gz", _control_archive(control)), ("data.tar.gz", data)])


def _control_files(dpkg_dir: str, package: Installed) -> Dict[str, bytes]:
    found = {}
    for stem in (package.name, f"{package.name}:{package.arch}"):
        prefix = os.path.join(dpkg_dir, "info", f"{stem}.")
        for path in glob.glob(glob.escape(prefix) + "*"):
            kind = path[len(prefix) :]
            if "." not in kind and kind not in _NOT_SHIPPED:  # python3.11.list is not python3's
                with open(path, "rb") as file:
                    found[kind] = file.read()
    return found


def _files(listing: str) -> Dict[str, str]:
    """Return where each of a package's files is, after diversions."""
    files: Dict[str, str] = {}
    last = ""
    for line in listing.splitlines():
        diverted = _DIVERTED.fullmatch(line)
        if diverted:
            files[last] = diverted.group(1)
        elif line.startswith("/") and line != "/.":
            files[line] = last = line
    return files


def _add(archive: tarfile.TarFile, name: str, source: str, digest: Optional[str]) -> None:
    member = archive.gettarinfo(source, f".{name}")
    # A plain file without a digest cannot be vouched for, nor can a link that stands in for one.
    plain = member.isfile() or member.islnk()
    if (md5(source) if plain else None) != digest:
        raise HostError(f"{name} is not as its package shipped it.")
    if plain:
        _add_file(archive, member, source)
    else:
        archive.addfile(member)


def _add_file(archive: tarfile.TarFile, member: tarfile.TarInfo, source: str) -> None:
    with open(source, "rb") as file:
        archive.addfile(member, file)


def _add_conffile(archive: tarfile.TarFile, name: str, source: str, digest: str) -> bool:
    """Add a configuration file unless it was edited: dpkg would take the edits for the vendor's."""
    if digest and not os.path.lexists(source):
        archive.addfile(tarfile.TarInfo(f".{name}"))  # or the next upgrade would bring it back
        return True
    if not os.path.isfile(source) or os.path.islink(source) or md5(source) != digest:
        return False
    _add_file(archive, archive.gettarinfo(source, f".{name}"), source)
    return True


def _control_archive(files: Dict[str, bytes]) -> BinaryIO:
    buffer = io.BytesIO()
    with _archive(buffer) as archive:
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"./{name}")
            runs = name in ("preinst", "postinst", "prerm", "postrm", "config")
            member.size, member.mode = len(content), 0o755 if runs else 0o644
            archive.addfile(member, io.BytesIO(content))
    return buffer


def _archive(file: BinaryIO) -> tarfile.TarFile:
    return tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT)


def _write(path: str, members: List[Tuple[str, BinaryIO]]) -> None:
    """Write the ar archive that a .deb is."""
    with open(path, "wb") as out:
        out.write(b"!<arch>\n")
        for name, content in [("debian-binary", io.BytesIO(b"2.0\n")), *members]:
            size = content.seek(0, os.SEEK_END)
            out.write(f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{size:<10}`\n".encode())
            content.seek(0)
            shutil.copyfileobj(content, out)
            out.write(b"\n" * (size % 2))
