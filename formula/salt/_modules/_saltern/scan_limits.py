"""The largest host that a scan describes. The console refuses a larger report too."""

from .errors import HostError

MOST_INSTALLED = 20000
MOST_UPDATES = 5000


def check_installed_count(count: int) -> None:
    """Refuse a host with too many packages."""
    if count > MOST_INSTALLED:
        raise HostError(f"{count:,} packages are installed, over the limit of {MOST_INSTALLED:,}.")


def check_update_count(count: int) -> None:
    """Refuse a host with too many updates."""
    if count > MOST_UPDATES:
        raise HostError(f"{count:,} updates are pending, over the limit of {MOST_UPDATES:,}.")
