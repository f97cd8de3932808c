"""Reads one entry of a Python 2 `shelve` as data.

A shelf is pickles inside a dbm file. Python 3 often lacks the dbm, so the bytes are taken out here. A pickle can name
any function to call, so it is given only the stand-ins below, and nothing that it names is imported.
"""

import dbm.dumb
import io
import pickle
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doorward.errors import DoorwardError

MAX_BYTES = 200_000_000

# Berkeley DB's hash files, as laid out in its dbinc/db_page.h.
_HASH_MAGIC = struct.pack("<I", 0x061561)
_PAGE_HEADER = struct.Struct("<16xIHHxB")  # next page, entries, bytes used by an overflow page, type
_HASH_PAGES = 2, 13
_INLINE, _OFF_PAGE = b"\1", b"\3"
_GDBM_MAGIC = b"\x9a\x57\x13"  # after one byte that gives the word size


def read(path: Path, key: str) -> Any:
    """Containers, text and numbers come back as they are; pass anything that may be an array to `array`."""
    if path.stat().st_size > MAX_BYTES:
        raise DoorwardError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB")
    try:
        return _Unpickler(io.BytesIO(_entry(path, key.encode())), encoding="latin1").load()
    except Exception as error:  # a damaged pickle can raise almost anything
        raise DoorwardError(f"{path} is not a shelf with a readable {key!r}: {error}") from None


def array(value: Any) -> NDArray[np.float64]:
    return np.asarray(value.values if isinstance(value, _Array) else value, float)


def _entry(path: Path, key: bytes) -> bytes:
    if path.with_suffix(".dir").exists():
        with dbm.dumb.open(str(path.with_suffix("")), "r") as entries:
            return entries[key]
    data = path.read_bytes()
    if data[12:16] == _HASH_MAGIC:
        return _berkeley_entry(data, key)
    if data[1:4] == _GDBM_MAGIC:
        return data[data.index(key) + len(key) :]  # the value follows its key, and a pickle marks its own end
    return data


def _berkeley_entry(data: bytes, key: bytes) -> bytes:
    (size,) = struct.unpack_from("<I", data, 20)
    pages = [data[start : start + size] for start in range(0, len(data), max(size, 512))]
    for page in pages[1:]:
        _, entries, _, kind = _PAGE_HEADER.unpack_from(page)
        if kind not in _HASH_PAGES:
            continue
        starts = struct.unpack_from(f"<{entries}H", page, _PAGE_HEADER.size)
        items = [page[start:end] for start, end in zip(starts, (size, *starts), strict=False)]
        if value := dict(zip(items[::2], items[1::2], strict=True)).get(_INLINE + key):
            return _overflow(pages, struct.unpack_from("<I", value, 4)[0]) if value[:1] == _OFF_PAGE else value[1:]
    raise ValueError("there is no such entry")


def _overflow(pages: list[bytes], number: int) -> bytes:
    parts: list[bytes] = []
    while number and len(parts) < len(pages):
        page = pages[number]
        number, _, used, _ = _PAGE_HEADER.unpack_from(page)
        parts.append(page[_PAGE_HEADER.size :][:used])
    return b"".join(parts)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "iuf":
            raise ValueError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.values: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _numbers(data, dtype, shape, "F" if fortran else "C")


def _numbers(data: Any, dtype: _Dtype, shape: Any = (), order: Any = "C") -> NDArray[Any]:
    raw = data.encode("latin1") if isinstance(data, str) else data  # Python 2 pickled bytes as text
    return np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)


class _Unpickler(pickle._Unpickler):
    """The one written in Python. The other allocates for any index that it reads: a wrong byte can cost gigabytes."""

    # Both would allocate a bytearray before reading it.
    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]]}

    def find_class(self, module: str, name: str) -> Any:
        # Fresh functions each time, because a pickle can also set attributes on what it is given.
        match module.partition(".")[0], name:
            case "numpy", "dtype":
                return lambda *arguments: _Dtype(*arguments)
            case "numpy", "ndarray" | "_reconstruct":
                return lambda *_: _Array()
            case "numpy", "_frombuffer":
                return lambda *arguments: _numbers(*arguments)
            case "numpy", "scalar":
                return lambda dtype, data: _numbers(data, dtype).item()
            case "_codecs", "encode":
                return lambda text, _: text
        raise ValueError(f"it asks to run {module}.{name}, and only numbers are read")
