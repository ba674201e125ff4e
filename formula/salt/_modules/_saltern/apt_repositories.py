"""apt's sources as repositories: their ids, their failures and their keys."""

import os
import re
import shutil
from typing import Dict, Iterable, List, Optional
from urllib.parse import unquote

from . import apt_output, signing_keys
from .apt_sources import Source
from .errors import HostError
from .files import glob_in
from .host import Host, Output, tail
from .repositories import identifier

_SUMMARY = re.compile(r"[EW]: Some index files failed")


def id_of(source: Source) -> str:
    """Return a source's address and suite, as in sources.list."""
    return identifier(f"{source.site} {source.dist}")


def name_of(source: Source) -> str:
    """Return what a source calls itself, or else its server, and its suite."""
    publisher = source.fields.get("Label") or source.fields.get("Origin")
    server = re.search(r"://([^/]+)", source.site)
    words = [publisher or (server and server.group(1)), source.dist.strip("./")]
    return identifier(" ".join(filter(None, words))) or id_of(source)


def failures(done: Output, sources: List[Source]) -> Dict[str, str]:
    """Return why some sources failed `apt-get update`; any other failure is a HostError."""
    problems = apt_output.refresh_problems(done.stderr)
    if done.code == 0 and not problems:
        return {}
    found: Dict[str, List[str]] = {}
    for line in done.stderr.splitlines():
        named = {id_of(source) for source in sources if _names(line, source)}
        if line in problems and not named and not _SUMMARY.match(line):
            raise HostError(tail("\n".join(problems)))
        if line in problems or line.startswith(("W: GPG error", "W: OpenPGP signature")):
            for name in named:
                found.setdefault(name, []).append(line[3:])
    if not found:
        raise HostError(done.cause())
    return {name: "\n".join(lines[:3]) for name, lines in found.items()}


def lists_without(host: Host, lists_dir: str, sources: List[Source]) -> str:
    """Return a folder whose `lists` has links to all of apt's lists but those of some sources."""
    folder = host.state_path("apt-without")
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(os.path.join(folder, "lists", "partial"))
    prefixes = tuple(source.prefix for source in sources)
    for name in os.listdir(lists_dir):
        path = os.path.join(lists_dir, name)
        if os.path.isfile(path) and name != "lock" and not name.startswith(prefixes):
            os.symlink(path, os.path.join(folder, "lists", name))
    return folder


def key_expiry(host: Host, source: Source, lists_dir: str, texts: Iterable[str]) -> Optional[int]:
    """Return when apt stops trusting a source's signature, given the text of its sources files."""
    base = os.path.join(lists_dir, source.prefix)
    signature = signing_keys.read(f"{base}InRelease") or signing_keys.read(f"{base}Release.gpg")
    if not signature:
        return None
    keyrings = _signed_by(host, source, texts) or [
        signing_keys.read(name)
        for pattern in ("trusted.gpg", "trusted.gpg.d/*.gpg", "trusted.gpg.d/*.asc")
        for name in glob_in(host.path("/etc/apt"), pattern)
    ]
    return signing_keys.last_expiry(
        signing_keys.expiries(keyrings), signing_keys.signers(signature)
    )


def _signed_by(host: Host, source: Source, texts: Iterable[str]) -> List[bytes]:
    address = source.site.partition(":")[2].strip("/")
    for text in (re.sub(r"(?m)^\s*#.*\n?", "", text) for text in texts):
        stanzas = re.search(r"(?mi)^Types:", text)
        for entry in re.split(r"\n\s*\n" if stanzas else r"\n", text):
            value = re.search(r"(?i)signed-by(?:=([^\]\s]+)|:(.*(?:\n[ \t].*)*))", entry)
            if value and address in entry and source.dist in entry.split():
                setting = value.group(1) or value.group(2)
                if "BEGIN PGP" in setting:
                    return [signing_keys.unarmoured(setting.encode())]
                return [signing_keys.read(name) for name in re.findall(r"/[^,\s]+", setting)]
    return []


def _names(line: str, source: Source) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"/(?:\.?/)+", "/", unquote(tail(text)))

    site, dist = source.site, source.dist
    folder = f"{site}/{dist}/" if dist.endswith("/") or not dist else f"{site}/dists/{dist}/"
    return (
        any(plain(form) in plain(line) for form in (f"{site} {dist} ", folder)) if line else False
    )
