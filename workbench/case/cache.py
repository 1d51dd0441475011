"""cache.sqlite: what one load worked out, kept so that the next need only work out what is new.

An entry's key names all that its value depends on, so no entry can go stale, and losing the file
costs nothing but time. A cache that cannot be read or written therefore never fails a load. A case
may be a stranger's, so values are decoded by their declared type, never unpickled.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import GenericAlias
from typing import Any, Generic, TypeVar

import msgspec

from workbench.model.compressed import Pack, compress, decompress
from workbench.readers.base import Cache, Memo

FILE_NAME = "cache.sqlite"

T = TypeVar("T")

_SCHEMA = """
    BEGIN;
    CREATE TABLE IF NOT EXISTS version (version TEXT);
    CREATE TABLE IF NOT EXISTS pages (section TEXT, entries BLOB);
    CREATE INDEX IF NOT EXISTS pages_by_section ON pages (section);
    CREATE TABLE IF NOT EXISTS packs (section TEXT, parts BLOB);
    CREATE INDEX IF NOT EXISTS packs_by_section ON packs (section);
"""
_PAGE_BYTES = 2**18
_MOST_UNUSED = 0.2  # of a section's entries, before it is written afresh
_MOST_SHORT_PAGES = 200  # each load of a growing run leaves one
_DAMAGE = (msgspec.DecodeError, ValueError, LookupError, TypeError, OverflowError)
_decode_pack = msgspec.msgpack.Decoder(tuple[str, bytes, bytes, list[int]]).decode


@contextmanager
def open_cache(folder: Path, version: str) -> Iterator[Cache]:
    """The cache of a case, for a load that holds the case's lock.

    What was added is kept even if the load fails or is stopped, so the next one resumes.

    Args:
        folder: The case.
        version: Of the program that makes the values. Those of any other are thrown away.
    """
    with closing(_DiskCache(folder / FILE_NAME, version)) as cache:
        yield cache


class _DiskCache(Cache):
    def __init__(self, file: Path, version: str) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None
        if not self._open(version):  # which has removed the file
            self._open(version)

    @contextmanager
    def section(self, name: str, kind: type[T]) -> Iterator[Memo[T]]:
        section = _Section(self, ascii(name), kind)  # a path need not be valid Unicode
        try:
            yield section
            section.tidy()
        finally:
            section.save()

    def read(self, sql: str, *values: object) -> list[Any]:
        with self._discarded_on_error():
            return self._connection.execute(sql, values).fetchall() if self._connection else []
        return []

    def write(self, sql: str, rows: list[Any]) -> None:
        with self._discarded_on_error():
            if self._connection and rows:
                self._connection.executemany(sql, rows)

    def close(self) -> None:
        with self._discarded_on_error():
            if self._connection:
                self._connection.commit()
                self._connection.close()

    def _open(self, version: str) -> bool:
        with self._discarded_on_error():
            if self._file.is_symlink():  # in a stranger's case it could lead to any database
                self._discard()
            self._connection = sqlite3.connect(self._file)
            self._connection.executescript(_SCHEMA)
        if not (stored := self.read("SELECT version FROM version")):
            self.write("INSERT INTO version VALUES (?)", [(version,)])
        elif stored != [(version,)]:
            self._discard()
        return self._connection is not None

    @contextmanager
    def _discarded_on_error(self) -> Iterator[None]:
        """The file is damaged, or the disk is full and the load has more need of the room."""
        try:
            yield
        except sqlite3.Error:
            self._discard()

    def _discard(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        with suppress(OSError):
            self._file.unlink(missing_ok=True)


class _Section(Generic[T]):
    """Values of one type, in pages that are each decoded in one call. A pack is stored once."""

    def __init__(self, cache: _DiskCache, name: str, kind: type[T]) -> None:
        self._cache, self._name = cache, name
        self._used: dict[str, T] = {}
        self._unused: dict[str, T] = {}
        self._pages: dict[int, list[str]] = {}  # the keys in each row
        self._stored_packs: dict[str, Pack] = {}
        self._new_packs: dict[str, Pack] = {}
        self._unsaved: list[msgspec.Raw] = []
        self._unsaved_bytes = self._stored_bytes = 0
        self._encode = msgspec.msgpack.Encoder(enc_hook=self._as_text).encode
        self._read(kind)

    def get(self, key: str, /) -> T | None:
        if (value := self._unused.pop(key, None)) is None:
            return self._used.get(key)
        self._used[key] = value
        return value

    def __setitem__(self, key: str, value: T, /) -> None:
        self._used[key] = value
        with suppress(UnicodeEncodeError, OverflowError, RecursionError):  # it is made afresh
            self._unsaved.append(msgspec.Raw(entry := self._encode((key, value))))
            self._unsaved_bytes += len(entry)
        if self._unsaved_bytes >= _PAGE_BYTES:
            self._write_page()

    def tidy(self) -> None:
        """Forget the pages that were not used; and the entries, once that is worth the time."""
        unused = [row for row, keys in self._pages.items() if self._used.keys().isdisjoint(keys)]
        self._cache.write("DELETE FROM pages WHERE rowid = ?", [(row,) for row in unused])
        is_cluttered = len(self._unused) > _MOST_UNUSED * len(self._used)
        short_pages = len(self._pages) - self._stored_bytes // _PAGE_BYTES
        if is_cluttered or short_pages > _MOST_SHORT_PAGES:
            for table in ("pages", "packs"):
                self._cache.write(f"DELETE FROM {table} WHERE section = ?", [(self._name,)])
            self._unsaved, self._unsaved_bytes = [], 0
            self._stored_packs, self._new_packs = {}, {}
            for key, value in self._used.items():
                self[key] = value

    def save(self) -> None:
        """The packs come last, since they may be filled until the block ends."""
        self._write_page()
        for pack in self._new_packs.values():
            row = self._name, msgspec.msgpack.encode(pack.parts())
            self._cache.write("INSERT INTO packs VALUES (?, ?)", [row])
        vars(self).clear()  # the caller may hold on to this, which need not keep the values alive

    def _read(self, kind: type[T]) -> None:
        packs = self._stored_packs
        for (parts,) in self._cache.read("SELECT parts FROM packs WHERE section = ?", self._name):
            with suppress(*_DAMAGE):
                pack = Pack(*_decode_pack(parts))
                packs[pack.name] = pack
        sql = "SELECT rowid, entries FROM pages WHERE section = ? ORDER BY rowid"
        if not (pages := self._cache.read(sql, self._name)):
            return
        decode = msgspec.msgpack.Decoder(
            GenericAlias(list, GenericAlias(tuple, (str, kind))),
            dec_hook=lambda kind, text: packs[text] if kind is Pack else Path(text),
        ).decode
        for row, compressed in pages:
            self._pages[row] = []
            with suppress(*_DAMAGE):
                entries = dict(decode(page := decompress(compressed)))
                self._unused |= entries
                self._pages[row] += entries
                self._stored_bytes += len(page)

    def _write_page(self) -> None:
        if self._unsaved:
            row = self._name, compress(msgspec.msgpack.encode(self._unsaved))
            self._cache.write("INSERT INTO pages VALUES (?, ?)", [row])
        self._unsaved, self._unsaved_bytes = [], 0

    def _as_text(self, value: Pack | Path) -> str:
        if isinstance(value, Path):
            return str(value)
        if value.name not in self._stored_packs:
            self._new_packs[value.name] = value
        return value.name
