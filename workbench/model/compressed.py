"""Long texts, kept compressed until they are read.

A run holds a version of its code for each node, and one is much like the next. Compressed side by
side they take about a thirtieth of the room, in memory and in the case. Each is known by a digest,
so a later load can tell that it is unchanged without unpacking it.
"""

import os
import sys
from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

import msgspec

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PACK_BYTES = 2**18  # a tenth of a millisecond to unpack
_DIGEST_BYTES = 12
_Plain = TypeVar("_Plain")
_Class = TypeVar("_Class", bound=type)


class Pack:
    """Texts that are compressed together. Its name stays the same in the cache and in the case."""

    def __init__(
        self, name: str, content: bytes | bytearray, digests: bytes, ends: Iterable[int]
    ) -> None:
        self.name = name
        self._content = content  # compressed, unless it is a bytearray that is still being filled
        self._digests, self._ends = bytearray(digests), array("I", ends)

    def add(self, digest: bytes, data: bytes) -> bool:
        """Whether there is room for more."""
        assert isinstance(self._content, bytearray)
        self._content += data
        self._digests += digest
        self._ends.append(size := len(self._content))
        if size >= _PACK_BYTES:
            self.seal()
        return size < _PACK_BYTES

    def seal(self) -> None:
        self._content = self.compressed()

    def bounds(self, digest: bytes) -> tuple[int, int]:
        at = self._digests.index(digest) // _DIGEST_BYTES
        return self._ends[at - 1] if at else 0, self._ends[at]

    def data(self, digest: bytes) -> bytes | bytearray:
        start, end = self.bounds(digest)
        content = self._content
        return (unpacked(content) if isinstance(content, bytes) else content)[start:end]

    def compressed(self) -> bytes:
        content = self._content
        return content if isinstance(content, bytes) else compress(content)

    def parts(self) -> tuple[str, bytes, bytes, list[int]]:
        """The arguments that make it again."""
        return self.name, self.compressed(), bytes(self._digests), self._ends.tolist()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Pack, self.parts()


class Packed(msgspec.Struct, frozen=True, gc=False):
    pack: Pack
    digest: bytes

    def data(self) -> bytes | bytearray:
        return self.pack.data(self.digest)


class Packer:
    """Use it in a `with` block, at whose end its last pack is compressed too."""

    def __init__(self) -> None:
        self._packed: dict[bytes, Packed] = {}
        self._pack: Pack | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pack:
            self._pack.seal()
        self._pack = None

    def put(self, text: str | bytes) -> Packed:
        """A text that was put before takes no more room."""
        data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
        if (packed := self._packed.get(digest := _digest(data))) is None:
            pack = self._pack or Pack(os.urandom(6).hex(), bytearray(), b"", ())
            self._pack = pack if pack.add(digest, data) else None
            packed = self._packed[digest] = Packed(pack, digest)
        return packed


def compress(data: bytes | bytearray) -> bytes:
    return zstd.compress(data, level=1)


def decompress(compressed: bytes) -> bytes:
    """Raises `ValueError` if it is damaged."""
    try:
        return zstd.decompress(compressed)
    except zstd.ZstdError as error:
        raise ValueError(error) from error


unpacked = lru_cache(maxsize=32)(decompress)  # a pack's texts are read one after another


@lru_cache(maxsize=256)
def text_of(packed: Packed) -> str:
    return packed.data().decode(errors="surrogatepass")


if TYPE_CHECKING:

    class Packable(Protocol, Generic[_Plain]):
        """A field that may be given its value packed, and always reads as the plain one."""

        def __get__(self, record: object, owner: type) -> _Plain: ...

        def __set__(self, record: object, value: _Plain | Packed) -> None: ...

else:
    Packable = _Plain | Packed


class PackedRecord(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A record with `Packable` fields, which `unpacks` names. It compares as it reads.

    msgspec and pickle take its fields as they are held, so neither unpacks anything.
    """

    def _values(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__struct_fields__}

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self._values() == other._values())

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self._values().items())
        return f"{type(self).__name__}({values})"


def unpacks(**fields: Callable[[Packed], object]) -> Callable[[_Class], _Class]:
    """Declare a `PackedRecord`'s packable fields, each with the function that unpacks it."""

    def reader(slot: Callable[[object], object], unpack: Callable[[Packed], object]) -> property:
        return property(
            lambda self: unpack(value) if type(value := slot(self)) is Packed else value
        )

    def declare(record: _Class) -> _Class:
        for name, unpack in fields.items():
            setattr(record, f"_{name}", slot := getattr(record, name))
            setattr(record, name, reader(slot.__get__, unpack))
        return record

    return declare


def held(record: PackedRecord, field: str) -> Any:
    """What a `Packable` field was given, without unpacking it."""
    return getattr(record, f"_{field}")


def text_digest(record: PackedRecord, field: str) -> bytes | None:
    """Equal where two `Packable` texts read alike, found without unpacking. None for no text."""
    text: str | Packed | None = held(record, field)
    if isinstance(text, str):
        return _digest(text.encode(errors="surrogatepass"))
    return text.digest if text else None


def _digest(data: bytes) -> bytes:
    return sha256(data).digest()[:_DIGEST_BYTES]


def digest_of(value: object) -> str:
    """The same for two values only if they are equal. Records count by their fields."""
    try:
        data = _encode(value)
    except (UnicodeEncodeError, OverflowError):  # a lone surrogate, or an integer past 64 bits
        data = ascii(value).encode()
    return sha256(data).hexdigest()[: 2 * _DIGEST_BYTES]


# Which pack a text lies in is no part of it.
_encode = msgspec.msgpack.Encoder(enc_hook=lambda v: None if type(v) is Pack else repr(v)).encode
