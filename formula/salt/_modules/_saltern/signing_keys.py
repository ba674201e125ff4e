"""When OpenPGP keys expire, read from their own bytes (RFC 4880). This verifies nothing."""

import base64
import contextlib
import hashlib
import re
import struct
from typing import Dict, Iterable, Iterator, Optional, Set, Tuple

NEVER = 2**63
_SIGNATURE, _KEY, _SUBKEY = 2, 6, 14
_CREATED, _KEY_LIFE, _ISSUER, _ISSUER_FINGERPRINT = 2, 9, 16, 33
_CERTIFICATIONS, _BINDING = (0x10, 0x11, 0x12, 0x13, 0x1F), 0x18
_ARMOUR = re.compile(rb"-----BEGIN PGP (?:PUBLIC KEY BLOCK|SIGNATURE)-----(.*?)-----END", re.DOTALL)


def read(path: str) -> bytes:
    """Return the packets in a file, armoured or not; none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return unarmoured(file.read())
    except OSError:
        return b""


def unarmoured(data: bytes) -> bytes:
    """Return the packets in a text, or the data if it is no text."""
    if data[:1] >= b"\x80":
        return data
    packets = b""
    for block in _ARMOUR.findall(data):
        lines = re.findall(rb"(?m)^[ \t]*([A-Za-z0-9+/]+=*|=+)[ \t\r]*$", block)
        with contextlib.suppress(ValueError):
            packets += base64.b64decode(b"".join(lines))
    return packets


def signers(data: bytes) -> Set[str]:
    """Return the ids of the keys that made these signatures."""
    found = set()
    with contextlib.suppress(IndexError, struct.error):
        for tag, body in _packets(data):
            if tag == _SIGNATURE:
                found.add(body[7:15].hex() if body[0] == 3 else _issuer(_subpackets(body)))
    return found


def expiries(keyrings: Iterable[bytes]) -> Dict[str, int]:
    """Return when each key and subkey expires, by its id. Of two copies, the renewed one counts."""
    found: Dict[str, int] = {}
    for data in keyrings:
        with contextlib.suppress(IndexError, struct.error):
            for name, moment in _expiries(data).items():
                found[name] = max(moment, found.get(name, 0))
    return found


def last_expiry(keys: Dict[str, int], names: Iterable[str]) -> Optional[int]:
    """Return when the last of these keys expires; None if one never does, or none is known."""
    moment = max((keys[name] for name in names if name in keys), default=NEVER)
    return None if moment == NEVER else moment


def _expiries(data: bytes) -> Dict[str, int]:
    latest: Dict[str, Tuple[int, int]] = {}  # by key: its newest self-signature's date, its expiry
    primaries: Dict[str, str] = {}
    primary, key, created = "", "", 0
    for tag, body in _packets(data):
        if tag in (_KEY, _SUBKEY):
            hashed = b"\x99" + struct.pack(">H", len(body)) + body
            key, created = hashlib.sha1(hashed).hexdigest()[-16:], _number(body[1:5])
            primary = key if tag == _KEY else primary
            primaries[key], latest[key] = primary, (0, NEVER)
        elif tag == _SIGNATURE and key and body[0] == 4:
            fields = _subpackets(body)
            kinds = _CERTIFICATIONS if key == primary else (_BINDING,)
            made, life = (_number(fields.get(n, b"")) for n in (_CREATED, _KEY_LIFE))
            # A signature on the key alone is often about something else, such as who may revoke it.
            if body[1] in kinds and _issuer(fields) == primary and (life or body[1] != 0x1F):
                latest[key] = max(latest[key], (made, created + life if life else NEVER))
    return {key: min(latest[key][1], latest[primaries[key]][1]) for key in latest if primaries[key]}


def _packets(data: bytes) -> Iterator[Tuple[int, bytes]]:
    at = 0
    while at < len(data) and data[at] & 0x80:
        if data[at] & 0x40:
            tag, (size, at) = data[at] & 0x3F, _length(data, at + 1)
        else:
            tag, width = (data[at] >> 2) & 0x0F, 1 << (data[at] & 3)
            size, at = _number(data[at + 1 : at + 1 + width]), at + 1 + width
        yield tag, data[at : at + size]
        at += size


def _subpackets(signature: bytes) -> Dict[int, bytes]:
    fields: Dict[int, bytes] = {}
    at = 4
    for _ in ("hashed", "unhashed"):
        end = at + 2 + _number(signature[at : at + 2])
        at += 2
        while at < end:
            size, at = _length(signature, at)
            fields.setdefault(signature[at] & 0x7F, signature[at + 1 : at + size])
            at += size
    return fields


def _issuer(fields: Dict[int, bytes]) -> str:
    return fields.get(_ISSUER, fields.get(_ISSUER_FINGERPRINT, b""))[-8:].hex()


def _length(data: bytes, at: int) -> Tuple[int, int]:
    """Return a length in the new format, and where its content starts."""
    if data[at] < 192:
        return data[at], at + 1
    if data[at] < 255:
        return ((data[at] - 192) << 8) + data[at + 1] + 192, at + 2
    return _number(data[at + 1 : at + 5]), at + 5


def _number(data: bytes) -> int:
    return int.from_bytes(data, "big")
