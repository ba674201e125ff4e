"""What several parts do with files, given their real paths."""

import glob
import hashlib
import os
from typing import Any, List


def glob_in(folder: str, pattern: str) -> List[str]:
    """Return the paths that match below a folder, whose own name is no pattern."""
    return glob.glob(os.path.join(glob.escape(folder), pattern), recursive=True)


def write_whole(path: str, text: str, draft_suffix: str = "new") -> None:
    """Replace a file by way of a draft beside it, so that no reader sees a part."""
    draft = f"{path}.{draft_suffix}"
    with open(draft, "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(draft, path)


def file_size(path: str) -> int:
    """Return a file's bytes, or 0 if there is none."""
    return os.path.getsize(path) if os.path.exists(path) else 0


def sha256(path: str) -> str:
    """Return a file's digest."""
    return _digest(hashlib.sha256(), path)


def md5(path: str) -> str:
    """Return a file's digest as dpkg records it."""
    return _digest(hashlib.md5(), path)


def _digest(digest: Any, path: str) -> str:
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(2**20), b""):
            digest.update(block)
    return str(digest.hexdigest())
