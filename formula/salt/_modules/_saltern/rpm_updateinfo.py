"""Read a repository's downloaded advisories, for those that the tools do not list.

They list none for a package that is not installed, for another vendor's build of one that is, or
for a module stream that is not enabled.
"""

import contextlib
from typing import Any, Container, Iterator, List
from xml.etree import ElementTree

from . import rpm_compression
from .errors import HostError
from .rpm_model import Advisory, rpm, severity


def advisories(path: str, names: Container[str]) -> List[Advisory]:
    """Return the advisories for the packages of these names."""
    found = []
    for update in _updates(path):
        if update.get("status") == "retracted":
            continue
        for collection in update.iterfind("pkglist/collection"):
            for package in collection.iterfind("package"):
                if package.get("name") in names:
                    found.append(_advisory(update, collection, package))
    return found


def first_id(path: str) -> str:
    """Return the id of one advisory, which tells who publishes them; "" if there is none."""
    with contextlib.suppress(HostError):
        for update in _updates(path) if path else ():
            return update.findtext("id", "")
    return ""


def _advisory(
    update: ElementTree.Element, collection: ElementTree.Element, package: ElementTree.Element
) -> Advisory:
    module = collection.find("module")
    version = f"{package.get('epoch') or 0}:{package.get('version')}-{package.get('release')}"
    cves = update.iterfind("references/reference[@type='cve']")
    return Advisory(
        update.findtext("id", ""),
        update.get("type") == "security",
        severity(update.findtext("severity", "")),
        tuple(cve.get("id", "") for cve in cves),
        rpm(package.get("name", ""), package.get("arch", ""), version),
        "" if module is None else f"{module.get('name')}:{module.get('stream')}",
    )


def _updates(path: str) -> Iterator[ElementTree.Element]:
    """Yield the advisories one at a time: the whole file can take hundreds of megabytes."""
    parser: Any = ElementTree.XMLPullParser()
    try:
        for chunk in rpm_compression.read(path):
            parser.feed(chunk)
            for _, element in parser.read_events():
                if element.tag == "update":
                    yield element
                    element.clear()
        parser.close()
    except (*rpm_compression.FAILURES, ElementTree.ParseError) as error:
        raise HostError(f"Cannot read the advisories in {path}: {error}") from error
