"""Hide the secrets in a program's output that can be told by their look."""

import re

_HIDDEN = "[REDACTED]"
_NAME = (
    r"(?:password|passphrase|secret|token|credentials?|[_.](?:passwd|pass|pwd?|psk)"
    r"|(?:api|private|secret|access|licen[cs]e|activation|encryption|signing)[_-]?key)"
)
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\S+)"""
_KEY_MARK = r"-----{} [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----"
# The first group stays, and the rest is hidden.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        rf"(?s)(){_KEY_MARK.format('BEGIN')}.*?(?:{_KEY_MARK.format('END')}|\Z)",
        r"(://)[^/\s]{1,2000}(?=@)",
        r"""(://[^\s?]{1,2000}\?)[^\s'"]+""",
        r"(?i)(\bauthorization:[ \t]*)\S.*",
        r"(\bBearer )[\w.~+/=-]{16,}",
        # A colon without a space is a package's architecture.
        rf"""(?i)({_NAME}(?:["']?[ \t]?=[ \t]?|["']:[ \t]?|:[ \t])){_VALUE}""",
        rf"(?i)((?<!\S)--[\w-]{{0,40}}{_NAME}[ \t]+)(?!-){_VALUE}",
    )
]
_ADDRESS = re.compile(r"://\S{1,2000}")
# Some vendors put a customer's token in a repository's path.
_TOKEN = re.compile(
    r"(?<=[^/]/)(?:(?=\w*\d|\w*[A-Z]\w*[A-Z])[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4})"
    r"(?![^/\s'\"])"
)


def mask(text: str) -> str:
    """Return text without private keys, named secrets, and the credentials in URLs."""
    for shape in _SHAPES:
        text = shape.sub(rf"\1{_HIDDEN}", text)
    return _ADDRESS.sub(lambda address: mask_tokens(address.group()), text)


def mask_tokens(text: str) -> str:
    """Return text without what looks like a token in any path."""
    return _TOKEN.sub("***", text)
