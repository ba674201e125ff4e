"""Version order by dpkg's and rpm's rules. Each comparison returns -1, 0 or 1."""

import re
from itertools import zip_longest
from typing import Any, List, Tuple


def compare_deb(left: str, right: str) -> int:
    """Compare two versions as dpkg does."""
    (left_epoch, *left_parts), (right_epoch, *right_parts) = _split(left), _split(right)
    if left_epoch != right_epoch:
        return _sign(left_epoch, right_epoch)
    for ours, theirs in zip(left_parts, right_parts):
        for a, b in zip_longest(_deb_runs(ours), _deb_runs(theirs), fillvalue=([0], 0)):
            if a != b:
                return _sign(a, b)
    return 0


def compare_rpm(left: str, right: str) -> int:
    """Compare two [epoch:]version[-release] strings as rpm does."""

    def key(text: str) -> Any:
        epoch, version, release = _split(text)
        return epoch, _rpm_segments(version), _rpm_segments(release)

    return _sign(key(left), key(right))


def _sign(left: Any, right: Any) -> int:
    return int(left > right) - int(left < right)


def _split(text: str) -> Tuple[int, str, str]:
    epoch, colon, rest = text.partition(":")
    if not (colon and epoch.isdigit()):
        epoch, rest = "0", text
    version, dash, release = rest.rpartition("-")
    return (int(epoch), version, release) if dash else (int(epoch), rest, "")


def _deb_runs(part: str) -> List[Tuple[List[int], int]]:
    """Split into (text, number) runs. A tilde sorts before the text's end, letters just after."""

    def weight(char: str) -> int:
        return -1 if char == "~" else ord(char) + (0 if char.isalpha() else 256)

    return [
        ([*map(weight, text), 0], int(digits or 0))
        for text, digits in re.findall(r"([^0-9]*)([0-9]*)", part)
    ]


def _rpm_segments(part: str) -> List[Tuple[int, Any]]:
    """Split into ranked segments: tilde, the end, caret, letters, numbers."""

    def rank(segment: str) -> Tuple[int, Any]:
        if segment.isdigit():
            return 4, int(segment)
        return {"~": 0, "^": 2}.get(segment, 3), segment

    return [*map(rank, re.findall(r"[0-9]+|[A-Za-z]+|[~^]", part)), (1, "")]
