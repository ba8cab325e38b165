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


def unpack_plain(data: bytes) -> tuple[Any, int]:
    """As dicts, lists and arrays, for a record whose fields have changed since it was written."""
    plain, size = unpack(data, Any)
    return _with_arrays(plain), size


def convert(plain: Any, kind: type[T]) -> T:
    """From dicts, lists and arrays, which may hold finished records too."""
    try:
        return msgspec.convert(plain, kind, dec_hook=lambda _, array: array, from_attributes=True)
    except msgspec.MsgspecError as error:
        raise ValueError(str(error)) from error


def _with_arrays(plain: Any) -> Any:
    match plain:
        case [str(), list(), bytes()]:
            return _array(np.ndarray, plain)
        case list():
            return [_with_arrays(each) for each in plain]
        case dict():
            return {key: _with_arrays(each) for key, each in plain.items()}
    return plain


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, value.tobytes()
    raise NotImplementedError(f"{type(value).__name__} cannot be stored")


def _array(kind: type, plain: Any) -> np.ndarray:
    dtype, shape, data = plain
    return np.frombuffer(data, dtype).reshape(shape)
