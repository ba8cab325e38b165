"""Seeds that depend on what is fitted, and never on when or where."""

import hashlib


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) >> 1
