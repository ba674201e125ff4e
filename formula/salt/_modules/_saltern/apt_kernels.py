"""The kernels that apt does not offer, because each has a new name that no package asks for."""

import re
from typing import Dict, Iterable, List, NamedTuple, Optional

from .kernels import release_order, release_suffix
from .model import Installed

PREFIX = "linux-image-"
DEPENDS_FORMAT = r"Package: ${Package}\nDepends: ${Depends}\n\n"
_IMAGE = re.compile(PREFIX + r"(?:unsigned-)?((\d+\.\d+)\S*?)(?:-unsigned)?")


class Image(NamedTuple):
    """What a kernel package's name says: linux-image-6.1.0-18-amd64 is of series 6.1."""

    release: str
    series: str
    flavour: str

    def is_like(self, other: "Image") -> bool:
        """Report whether one metapackage would bring both."""
        return (self.series, self.flavour) == (other.series, other.flavour)


def image(name: str) -> Optional[Image]:
    """Return the kernel in the package of this name, if it holds one."""
    match = _IMAGE.fullmatch(name)
    return Image(match.group(1), match.group(2), release_suffix(match.group(1))) if match else None


def newest_packaged(running: str, installed: List[Installed]) -> Optional[Installed]:
    """Return the newest kernel of the running flavour, unless it was built by hand."""
    kernels = [(image(package.name), package) for package in installed]
    alike = {k.release: p for k, p in kernels if k and k.flavour == release_suffix(running)}
    if not alike:
        return None
    release = max(alike, key=release_order)
    # `make bindeb-pkg` names its source in one of these ways.
    by_hand = alike[release].source in ("linux-upstream", f"linux-{release}")
    return None if by_hand else alike[release]


def updates(names: Iterable[str], kernel: Image) -> List[str]:
    """Return the packages that hold a later kernel of this flavour, the newest first."""
    images = ((name, image(name)) for name in names)
    order = {n: release_order(i.release) for n, i in images if i and i.flavour == kernel.flavour}
    later = [name for name in order if order[name] > release_order(kernel.release)]
    return sorted(later, key=order.__getitem__, reverse=True)


def metapackages(names: Iterable[str]) -> List[str]:
    """Return the names that may be those of kernel metapackages."""
    return sorted({name for name in names if name.startswith(PREFIX) and not image(name)})


def brought(stanzas: str, kernel: Image) -> Dict[str, str]:
    """Return the kernels like this one that some metapackages depend on, with the plainest."""
    pairs = []
    for stanza in stanzas.split("\n\n"):
        fields = dict(re.findall(r"(?m)^(Package|Depends): (.*)$", stanza))
        for name in re.findall(PREFIX + r"[^\s,|:]+", fields.get("Depends", "")):
            found = image(name)
            if found and found.is_like(kernel):
                pairs.append((name, fields["Package"]))
    # Ubuntu's generic kernel also comes through linux-image-virtual and an -edge name.
    pairs.sort(key=lambda pair: (kernel.flavour not in pair[1], len(pair[1]), pair[1]))
    return dict(reversed(pairs))


def succeeding(stanzas: str, kernel: Image, later: List[str]) -> Dict[str, str]:
    """Return `brought` for this series or, if the vendor has left it behind, for the next."""
    kernels = [kernel, *filter(None, map(image, reversed(later)))]
    series = {found.series: found for found in kernels}
    return next(filter(None, (brought(stanzas, found) for found in series.values())), {})
