"""Fetch Dataset 1's raw runs: from the cache, else a class mirror, else through nilearn.

Public copies differ in their voxels and scale, so files are checked by parsing, not by checksum.
"""

import filecmp
import gzip
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from voxelbridge.core import downloads
from voxelbridge.core.paths import get_cache_directory, is_enabled
from voxelbridge.core.transfers import (
    DataUnavailableError,
    DownloadError,
    call_with_retries,
    copy_file,
)

DATASET = "miyawaki-areas"
DIRECTORY_NAME = "miyawaki2008"
NILEARN = "nilearn.datasets.fetch_miyawaki2008"
RUN_NAMES = [
    f"{session}_run{index:02}"
    for session, run_count in (("random", 20), ("figure", 12))
    for index in range(1, run_count + 1)
]
AREA_PARTS = ("V1d", "V1v", "V2d", "V2v", "V3", "VP", "V3A", "V4v")
MASK_NAMES = ["mask", *(side + part for side in ("LH", "RH") for part in AREA_PARTS)]
REQUIRED_FILES = [
    *(f"func/data_{run}.nii.gz" for run in RUN_NAMES),
    *(f"label/data_{run}_label.csv" for run in RUN_NAMES),
    *(f"mask/{name}.nii.gz" for name in MASK_NAMES),
    "bg.nii.gz",
]
LICENCE_FILES = ["LICENSE", "NOTICE"]  # copied too if the copy has them


def fetch_runs(to: Path | None = None, verify: bool = False) -> Path:
    """Return the directory of the runs. With `to`, that directory becomes a mirror.

    New files are always parsed before they are kept. With `verify`, cached ones are parsed too.
    """
    cached = get_cache_directory() / "data" / DIRECTORY_NAME
    is_complete = all((cached / name).is_file() for name in REQUIRED_FILES)
    if not is_complete or (verify and _find_damaged_file(cached)):
        public = [] if is_enabled("VOXELBRIDGE_OFFLINE") else [NILEARN]
        downloads.try_locations(
            downloads.get_mirror_locations(DIRECTORY_NAME) + public,
            lambda location: _copy_dataset(location, cached),
            f"{DATASET!r} (Miyawaki et al. 2008)",
            f"copy nilearn's {DIRECTORY_NAME} directory to {cached}",
        )
    if to is None:
        return cached
    mirrored = to / DIRECTORY_NAME
    if filecmp.cmpfiles(cached, mirrored, REQUIRED_FILES)[0] != REQUIRED_FILES:
        _copy_dataset(str(cached), mirrored)
    return mirrored


def _copy_dataset(location: str, destination: Path) -> None:
    """Stage and check every file before moving any, so that two copies are never mixed."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", dir=destination.parent) as temporary:
        staged = Path(temporary, DIRECTORY_NAME)
        if location == NILEARN:
            from nilearn import datasets

            call_with_retries(lambda: datasets.fetch_miyawaki2008(temporary))
        else:
            _copy_mirror(location, staged)
        if damaged := _find_damaged_file(staged):
            raise DownloadError(f"{damaged} is truncated or is another file, so nothing was kept")
        for name in LICENCE_FILES + REQUIRED_FILES:
            if (staged / name).exists():
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).replace(destination / name)


def _copy_mirror(location: str, destination: Path) -> None:
    for name in REQUIRED_FILES:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            copy_file(f"{location}/{name}", destination / name)
        except DataUnavailableError as error:
            if name == REQUIRED_FILES[0]:
                raise
            raise DownloadError(f"the copy is incomplete: {name}: {error}") from error
    for name in LICENCE_FILES:
        with suppress(DataUnavailableError):
            copy_file(f"{location}/{name}", destination / name)


def _find_damaged_file(directory: Path) -> str | None:
    for name in REQUIRED_FILES:
        try:
            content = (directory / name).read_bytes()
            if name.endswith(".gz"):
                is_intact = bool(gzip.decompress(content))  # which checks the length and CRC
            else:
                is_intact = np.loadtxt(content.splitlines(), delimiter=",").size > 0
        except (OSError, EOFError, ValueError, zlib.error):
            is_intact = False
        if not is_intact:
            return name
    return None
