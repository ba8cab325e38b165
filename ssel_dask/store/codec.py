"""Records as bytes: MessagePack, decoded only into the type asked for. Decoding runs no code."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numcodecs import Zstd

T = TypeVar("T")

_ZSTD = Zstd(level=3, checksum=True)


def pack(record: Any) -> bytes:
    return bytes(_ZSTD.encode(msgspec.msgpack.encode(record, enc_hook=_plain)))


def unpack(data: bytes, kind: type[T]) -> tuple[T, int]:
    """The record, and about how much memory it takes. Raises ValueError if the bytes are damaged."""
    try:
        plain = _ZSTD.decode(data)
        return msgspec.msgpack.decode(plain, type=kind, dec_hook=_array), len(plain)
    except (RuntimeError, msgspec.MsgspecError) as error:
        raise ValueError(str(error)) from error


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, value.tobytes()
    raise NotImplementedError(f"{type(value).__name__} cannot be stored")


def _array(kind: type, plain: Any) -> np.ndarray:
    dtype, shape, data = plain
    return np.frombuffer(data, dtype).reshape(shape)
