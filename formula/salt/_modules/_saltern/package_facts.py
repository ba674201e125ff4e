"""The part of the status that tells which remedies a host's packages call for."""

from typing import Any, Dict

from . import disk, old_kernels, repositories
from .manager import Manager


def report(manager: Manager) -> Dict[str, Any]:
    """Return those fields; docs/formula-packages.md lists them."""
    return {
        "holds": sorted(manager.holds()),
        "interrupted": manager.interrupted(),
        "old_kernels": list(old_kernels.removable(manager)),
        "boot_full": disk.is_boot_full(manager.host),
        "repositories": repositories.report(manager),
    }
