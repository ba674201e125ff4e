"""Gather what tells an rpm system's security updates from its others."""

import re
from typing import TYPE_CHECKING, List

from . import rpm_updateinfo
from .errors import HostError
from .rpm_model import Advisory, by_package
from .rpm_pending import Evidence, Offer
from .rpm_repository import Repository

if TYPE_CHECKING:
    from .rpm_manager import RpmManager


def gather(manager: "RpmManager") -> Evidence:
    """Return the advisories on the offers, and how far each repository's can be trusted."""
    found, offers = list(manager.listed_advisories()), manager.offers()
    failed = set(offers if manager.advisory_error else ())
    complete, explicit = set(), set()
    for repository in manager.repositories():
        own = [offer for offer in offers if offer.build.repository == repository.id]
        if not (own and repository.updateinfo):
            continue
        unlisted = [offer for offer in own if offer.unlisted]
        try:
            found += _unlisted_advisories(repository, unlisted) if unlisted else []
        except HostError:
            failed.update(unlisted)
        publisher = rpm_updateinfo.first_id(repository.updateinfo)
        if re.match("RL[SBE]A|RXSA", publisher):  # Rocky's errata have gaps, and come late
            explicit.add(repository.id)
        elif not _drops_advisories(manager, repository, publisher):
            complete.add(repository.id)
    if _is_a_minor_release_behind(manager):
        explicit.clear()
    return Evidence(by_package(found), failed, complete, explicit)


def _unlisted_advisories(repository: Repository, offers: List[Offer]) -> List[Advisory]:
    renamed = {offer.build.name for offer in offers if offer.build.key != offer.key}
    builds = {(offer.build.name, offer.build.version) for offer in offers}
    found = rpm_updateinfo.advisories(repository.updateinfo, {name for name, _ in builds})
    return [a for a in found if a.fix.name in renamed or (a.fix.name, a.fix.version) in builds]


def _drops_advisories(manager: "RpmManager", repository: Repository, publisher: str) -> bool:
    """Fedora and EPEL withdraw an advisory when a later build supersedes it."""
    if publisher:
        return publisher.startswith("FEDORA")
    return "epel" in repository.id or manager.host.os_release().get("ID") == "fedora"


def _is_a_minor_release_behind(manager: "RpmManager") -> bool:
    """Rocky's repositories hold the current minor release alone, and only its advisories."""
    package = manager.current().get("rocky-release")
    return package is not None and any(
        offer.build.version.partition("-")[0] != package.version.partition("-")[0]
        for offer in manager.offers()
        if offer.key == package.key
    )
