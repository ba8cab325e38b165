"""Paths and URLs: which file they name, and keeping their secrets out of messages, logs and the store."""

import hashlib
import os
import re
from contextlib import suppress

_LOCAL = ("file:", "local:")
_SYNONYMS = {"s3a": "s3", "gcs": "gs", "az": "abfs", "abfss": "abfs"}
_SHEET = re.compile(r"#[^/]+$")
# A secret key may hold slashes. Azure's container@account is an address, and no secret.
_SECRETS = re.compile(r"(?<=://)[^/\s]*:\S*@|(?<=://)(?<!abfs://)(?<!abfss://)(?<!az://)[^/\s]*@|\?[^\s\"]+")


def without_secrets(text: str) -> str:
    return _SECRETS.sub("", text)


def holds_secrets(url: str) -> bool:
    return without_secrets(url) != url


def local_path(location: str) -> str | None:
    """The path that a location names on this machine, as fsspec reads it. None for another store's URL."""
    if location.startswith(_LOCAL):
        from fsspec.core import strip_protocol

        return str(strip_protocol(f"file://{location.partition(':')[2].removeprefix('//')}"))
    return None if "://" in location else os.path.expanduser(location)


def fingerprints(location: str) -> set[str]:
    """Two locations that share one name the same file, however they are spelt."""
    marks = set()
    # The last link of a chained URL is the file that is opened, and #Sheet names a part of a file.
    for spelling in {location, location.rpartition("::")[2], _SHEET.sub("", location)}:
        if (path := local_path(spelling)) is None:
            protocol, _, rest = without_secrets(spelling).partition("://")
            marks.add(f"{_SYNONYMS.get(protocol, protocol)}://{rest.strip('/')}")
            continue
        with suppress(OSError, ValueError):
            marks.add(os.path.normcase(os.path.realpath(path)))
            # For hard links, and file systems that ignore case. A number alone may be given out again.
            found = os.stat(path)
            marks.add(f"{found.st_ino} {found.st_size} {found.st_mtime_ns}")
    return {hashlib.sha256(os.fsencode(mark)).hexdigest()[:16] for mark in marks}


def plain_cause(error: BaseException) -> str:
    """Another library's error, as part of a sentence."""
    cause = without_secrets(str(error)).strip().partition("\n")[0][:200].rstrip(".")
    return cause or type(error).__name__
