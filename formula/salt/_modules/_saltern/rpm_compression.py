"""Read the compressed files of an rpm repository.

Python has no zstd, on which Fedora's zchunk builds too, but rpm depends on the library.
"""

import bz2
import ctypes
import gzip
import io
import lzma
import os
import zlib
from typing import Any, Dict, Iterator, Tuple

FAILURES = (OSError, EOFError, zlib.error, lzma.LZMAError)
_PIECE = 2**16
_OPENERS: Dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_CHECKSUM_BYTES = {0: 20, 1: 32, 2: 64, 3: 16}


def read(path: str) -> Iterator[bytes]:
    """Yield a file's content in pieces, or raise one of FAILURES."""
    suffix = os.path.splitext(path)[1]
    with _OPENERS.get(suffix, open)(path, "rb") as file:
        if suffix == ".zck":
            dictionary, frames = _split_zchunk(file.read())
            yield from _zstd(frames, b"".join(_zstd(dictionary)))
        elif suffix == ".zst":
            yield from _zstd(file.read())
        else:
            yield from iter(lambda: file.read(_PIECE), b"")


def _split_zchunk(data: bytes) -> Tuple[bytes, bytes]:
    """Return the dictionary and the chunks that follow the header, all of them zstd frames."""
    header = io.BytesIO(data)

    def number() -> int:
        """Seven bits a byte, lowest first; the last byte has its top bit set."""
        value = 0
        for place, byte in enumerate(iter(lambda: header.read(1), b"")):
            value |= (byte[0] & 0x7F) << 7 * place
            if byte[0] & 0x80:
                return value
        raise EOFError("the header is cut short")

    magic, checksum, size = header.read(5), _CHECKSUM_BYTES.get(number(), 0), number()
    body = header.tell() + checksum + size
    header.read(2 * checksum)  # of the header and of the data
    flags, compression = number(), number()
    if (magic, flags, compression) != (b"\0ZCK1", 0, 2):
        raise OSError("this kind of zchunk file is not supported")
    _index_size, chunk_checksum, _count = number(), _CHECKSUM_BYTES.get(number(), 0), number()
    header.read(chunk_checksum)
    chunks = body + number()  # the first entry is the dictionary's
    return data[body:chunks], data[chunks:]


class _Window(ctypes.Structure):
    """libzstd's view of a buffer, for input and output alike."""

    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("done", ctypes.c_size_t))


def _zstd(data: bytes, dictionary: bytes = b"") -> Iterator[bytes]:
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createDStream.restype = ctypes.c_void_p
    zstd.ZSTD_decompressStream.restype = ctypes.c_ssize_t  # so that an error is negative
    buffer = ctypes.create_string_buffer(_PIECE)
    source = _Window(data, len(data))
    stream = ctypes.c_void_p(zstd.ZSTD_createDStream())
    try:
        zstd.ZSTD_initDStream(stream)
        if dictionary:
            zstd.ZSTD_DCtx_loadDictionary(stream, dictionary, ctypes.c_size_t(len(dictionary)))
        while True:
            target = _Window(ctypes.cast(buffer, ctypes.c_char_p), _PIECE)
            if zstd.ZSTD_decompressStream(stream, ctypes.byref(target), ctypes.byref(source)) < 0:
                raise OSError("it is damaged")
            yield buffer.raw[: target.done]
            if source.done == source.size and target.done < _PIECE:
                return
    finally:
        zstd.ZSTD_freeDStream(stream)
