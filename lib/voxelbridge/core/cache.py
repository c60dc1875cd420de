"""A persistent cache of expensive results, keyed by a hash of their inputs."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from voxelbridge.core.paths import get_cache_directory


class KeyValueCache:
    """Bytes by key, in one SQLite file. Processes may share it, and a crash loses no commit.

    An `optional` cache holds values that can be recomputed, so it ignores a full or read-only disk.
    """

    def __init__(self, name: str, optional: bool = False) -> None:
        self._ignored_errors = (OSError,) if optional else ()
        self.file = get_cache_directory() / f"{name}.sqlite"

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Return the stored values of `keys`, omitting the misses."""
        hits: dict[bytes, bytes] = {}
        with suppress(*self._ignored_errors), self._connect() as database:
            query = "SELECT key, value FROM items WHERE key = ?"
            hits.update(row for key in keys for row in database.execute(query, (key,)))
        return hits

    def put(self, items: Mapping[bytes, bytes]) -> None:
        """Store `items` in one transaction. An existing key keeps its value."""
        with suppress(*self._ignored_errors), self._connect() as database:
            database.executemany("INSERT OR IGNORE INTO items VALUES (?, ?)", items.items())

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS items (key BLOB PRIMARY KEY, value)")
                yield database
        except sqlite3.Error as error:
            raise OSError(
                f"Could not use the cache file {self.file}: {error}. Move it away, or set "
                "VOXELBRIDGE_CACHE to a writable directory with free space."
            ) from error
