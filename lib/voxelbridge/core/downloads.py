"""Public data files: from the cache, else a class mirror, else their public address."""

import csv
import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch

from voxelbridge.core.files import open_atomically
from voxelbridge.core.paths import DATA_DIRECTORY, ROOT, get_cache_directory, is_enabled
from voxelbridge.core.transfers import DataUnavailableError, DownloadError, copy_file

logger = logging.getLogger(__name__)
LESSON_DATA = ("figures", "neuroquery", "neuroquery-terms", "hcp", "harvard-oxford")


@dataclass(frozen=True)
class RegistryEntry:
    """One row of the registry."""

    dataset: str
    path: str
    size: int  # 0 if unknown
    checksum: str  # a SHA-256 or, for a file known only by that, "git:" and its git blob id
    url: str
    licence: str
    credit: str


def read_registry() -> list[RegistryEntry]:
    """Read the entry of every public file that the course can fetch."""
    with (DATA_DIRECTORY / "registry.tsv").open(encoding="utf-8", newline="") as table:
        rows: list[dict[str, Any]] = list(csv.DictReader(table, delimiter="\t"))
    return [RegistryEntry(size=int(row.pop("bytes")), **row) for row in rows]


def fetch_dataset(dataset: str, mirror_directory: Path | None = None) -> list[Path]:
    """Return a data set's verified files in registry order, copied to any `mirror_directory`."""
    entries = [entry for entry in read_registry() if entry.dataset == dataset]
    if not entries:
        raise ValueError(f"The registry has no data set called {dataset!r}.")
    cached = [
        _retrieve_file(entry, _list_locations(entry), get_cache_directory() / "data")
        for entry in entries
    ]
    if mirror_directory is None:
        return cached
    return [
        _retrieve_file(s, [str(file)], mirror_directory)
        for s, file in zip(entries, cached, strict=True)
    ]


def load_if_available[Data](load: Callable[[], Data]) -> Data | None:
    """Return `load()`, or None if no source has its files. A damaged file is still an error."""
    try:
        return load()
    except DataUnavailableError:
        return None


def load_or_simulate[Data](load_real: Callable[[], Data], simulate: Callable[[], Data]) -> Data:
    """Implement dataset="auto": simulate only if no source has the real data."""
    if (data := load_if_available(load_real)) is not None:
        return data
    logger.warning(
        "No real data is available (`voxelbridge fetch` says why): using simulated data."
    )
    return simulate()


def get_mirror_locations(path: str) -> list[str]:
    """Return the location of `path` in the class mirror, in a list that is empty without one."""
    default_mirror = ROOT.parent / "shared" / "data"
    mirror = os.environ.get("VOXELBRIDGE_MIRROR") or (
        str(default_mirror) if default_mirror.is_dir() else None
    )
    return [f"{mirror.rstrip('/')}/{path}"] if mirror else []


def try_locations(
    locations: list[str], download: Callable[[str], None], description: str, manual_step: str
) -> None:
    """Call `download` on each of `locations` until one succeeds.

    The error names `description`, each failure and `manual_step`. It is `DataOutOfReach` only if
    every failure was.
    """
    failures: dict[str, OSError] = {}
    for location in locations:
        try:
            download(location)
            return
        except OSError as error:
            failures[location] = error
    is_unreachable = all(isinstance(error, DataUnavailableError) for error in failures.values())
    tried = "".join(f"\n  {location}: {error}" for location, error in failures.items())
    raise (DataUnavailableError if is_unreachable else DownloadError)(
        f"Could not get {description}. Tried:{tried or ' nothing (offline, no mirror)'}\n"
        "Check the connection and the disk, or set VOXELBRIDGE_MIRROR to a directory or URL "
        f"made by `voxelbridge fetch --to DIR`, or {manual_step}."
    )


def _list_locations(entry: RegistryEntry) -> list[str]:
    public = [] if is_enabled("VOXELBRIDGE_OFFLINE") else [entry.url]
    return get_mirror_locations(entry.path) + public


def _retrieve_file(entry: RegistryEntry, locations: list[str], directory: Path) -> Path:
    target = directory / entry.path

    def download(location: str) -> None:
        with open_atomically(target) as temporary:
            copy_file(location, temporary)
            if not _is_intact(temporary, entry):
                raise DownloadError("wrong checksum (cut short, or another file), so not kept")

    if not (target.is_file() and _is_intact(target, entry)):
        description = f"{entry.path} ({entry.credit})"
        try_locations(locations, download, description, f"save {entry.url} as {target}")
    return target


def _is_intact(file: Path, entry: RegistryEntry) -> bool:
    if not entry.checksum.startswith("git:"):
        return bool(pooch.file_hash(str(file)) == entry.checksum)
    blob = b"blob %d\0" % file.stat().st_size + file.read_bytes()
    return f"git:{hashlib.sha1(blob).hexdigest()}" == entry.checksum
