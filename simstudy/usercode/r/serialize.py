"""R's serialization, as far as vectors and lists go: version 2, little-endian (R Internals, section 1.8)."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from simstudy.arrays import Array

SYMBOL, PAIR, CHARS, LOGICAL, INTEGER, DOUBLE, TEXT, LIST, NULL = 1, 2, 9, 10, 13, 14, 16, 19, 254
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
NA_INTEGER = -(2**31)
NA_DOUBLE = np.array(0x7FF00000000007A2).view(float)
_ONE, _TWO = struct.Struct("<i"), struct.Struct("<ii")
HEADER = b"B\n" + struct.pack("<iii", 2, 0x040000, 0x020300)  # the format, its writer, and its oldest reader
NOTHING = _ONE.pack(NULL)


def _chars(text: str | None) -> bytes:
    if text is None:
        return _TWO.pack(CHARS, -1)
    return _TWO.pack(CHARS | _UTF8, len(data := text.encode(errors="replace"))) + data


def vector(kind: int, values: Sequence[Any] | Array, attributes: Mapping[str, bytes] | None = None) -> bytes:
    """A list's values, and the attributes, are serialized already."""
    if kind == LIST:
        body = b"".join(values)
    elif kind == TEXT:
        body = b"".join(map(_chars, values))
    else:
        body = np.asarray(values, "<f8" if kind == DOUBLE else "<i4").tobytes()
    if not attributes:
        return _TWO.pack(kind, len(values)) + body
    flags = kind | _HAS_ATTRIBUTES | _IS_OBJECT * ("class" in attributes)
    pairs = [_tag(name) + value for name, value in attributes.items()]
    return b"".join([_TWO.pack(flags, len(values)), body, *pairs, NOTHING])


@lru_cache
def _tag(name: str) -> bytes:
    return _TWO.pack(PAIR | _HAS_TAG, SYMBOL) + _chars(name)


@lru_cache
def texts(*values: str) -> bytes:
    """A character vector that recurs, such as names."""
    return vector(TEXT, values)


class Vector(NamedTuple):
    """The `values` of a list are Vectors, or None for NULL. Those of a numeric vector are an array."""

    kind: int
    values: Any
    attributes: Mapping[str, "Vector"]

    @property
    def names(self) -> list[str]:
        return list(self.attributes["names"].values) if "names" in self.attributes else []


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, len(HEADER)
        self.symbols: list[str] = []

    def _integer(self) -> int:
        self.at += 4
        value: int = _ONE.unpack_from(self.data, self.at - 4)[0]
        return value

    def _chars(self) -> str | None:
        start, length = self.at + 8, _TWO.unpack_from(self.data, self.at)[1]
        self.at = start + max(length, 0)
        return None if length < 0 else self.data[start : self.at].decode(errors="replace")

    def read(self) -> Any:
        if (kind := (flags := self._integer()) & 255) == NULL:
            return None
        length = self._integer()
        values: Any
        if kind == LIST:
            values = [self.read() for _ in range(length)]
        elif kind == TEXT:
            values = [self._chars() for _ in range(length)]
        else:
            values = np.frombuffer(self.data, "<f8" if kind == DOUBLE else "<i4", length, self.at)
            self.at += values.nbytes
        attributes = {}
        while flags & _HAS_ATTRIBUTES and self._integer() != NULL:
            if (tag := self._integer()) == SYMBOL:
                self.symbols.append(str(self._chars()))
            name = self.symbols[-1 if tag == SYMBOL else (tag >> 8) - 1]
            attributes[name] = self.read()
        return Vector(kind, values, attributes)
