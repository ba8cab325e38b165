"""Which encoding a text file has."""

import io
from typing import IO

from charset_normalizer import from_bytes

from ssel_dask.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""In order of preference. A table has too few letters for statistics to tell other code pages apart."""


def encoding_of(data: bytes, source: str) -> str:
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{source} is not in a known format. If it is text, save it as UTF-8.")
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def decoded(stream: IO[bytes]) -> IO[str]:
    encoding = encoding_of(stream.read(), "The file")
    stream.seek(0)
    return io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf_8" else encoding)
