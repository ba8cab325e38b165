"""Bytes as text: Unicode as its byte-order mark says, and otherwise UTF-8 or Windows-1252."""

import codecs
import io
from json import detect_encoding
from typing import IO

WINDOWS_BYTES = "ssel_dask.windows-1252"


def decoded(stream: IO[bytes]) -> IO[str]:
    """Nothing is sampled, so a line reads the same wherever it stands, and a file is read only once."""
    encoding = detect_encoding(stream.read(4))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors=WINDOWS_BYTES if "8" in encoding else "strict")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error(WINDOWS_BYTES, _as_windows_1252)
