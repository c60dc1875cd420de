"""Generic Object Decoding (Horikawa and Kamitani 2017), in bdpy's HDF5 layout."""

from pathlib import Path

import numpy as np
import pandas as pd

from voxelbridge.vision.data.readers.image_files import read_images
from voxelbridge.vision.data.recording import Recording
from voxelbridge.vision.voxels import stimulus_means

TRAIN, TEST = 1, 2  # values of DataType; 3 is imagery, when no image was shown
AREAS = ("V1", "V2", "V3", "V4", "LOC", "FFA", "PPA", "LVC", "HVC")


def format_image_name(stimulus_id: float) -> str:
    """Convert 1621127.01902 to n01621127_19020.JPEG. All six decimals count, even zeros."""
    category, index = f"{stimulus_id:.6f}".split(".")
    return f"n{int(category):08d}_{int(index)}.JPEG"


def read_god(path: Path, subject: int) -> Recording:
    """Read the paper's Dataset 4, and average each test image's repeats.

    `path` is a directory with SubjectN.h5, or one such file. The images may be anywhere under it.
    """
    file = path / f"Subject{subject}.h5" if path.is_dir() else path
    if not file.is_file():
        available = ", ".join(sorted(other.name for other in path.glob("*.h5")))
        raise FileNotFoundError(f"{path} has no {file.name}. It has: {available}.")
    if path.is_file() and subject != 1 and file.stem != f"Subject{subject}":
        raise ValueError(f"{file} holds one participant. To choose a subject, give its directory.")
    table, columns = _read_bdpy(file, ["DataType", "stimulus_id", "ROI_VC"])
    voxels = columns["ROI_VC"]
    data_type, ids = (table[:, columns[key]][:, 0] for key in ("DataType", "stimulus_id"))
    labels, test_ids = pd.factorize(ids[data_type == TEST])
    test = stimulus_means(table[np.ix_(data_type == TEST, voxels)], labels)
    names = list(map(format_image_name, (*ids[data_type == TRAIN], *test_ids)))
    return Recording.from_arrays(
        np.vstack([table[np.ix_(data_type == TRAIN, voxels)], test]),
        read_images(_find_image_files(file.parent, names)),
        name=f"god, {file.stem}",
        stimuli=[name.removesuffix(".JPEG") for name in names],
        kinds=["photo"] * len(names),
        areas={a: columns[f"ROI_{a}"][voxels] for a in AREAS if f"ROI_{a}" in columns},
        is_test=np.arange(len(names)) >= len(names) - len(test),
    )


def _read_bdpy(file: Path, required: list[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the (trials, columns) table, and each key's mask of columns."""
    try:
        import h5py
    except ModuleNotFoundError:
        raise ValueError(
            f"Reading {file} needs h5py, which is not installed with voxelbridge on Python 3.15 or "
            "newer. Run `pip install h5py` if it has a wheel by now, or use Python 3.14."
        ) from None
    try:
        with h5py.File(file) as hdf5:
            groups = {name.lower(): group for name, group in hdf5.items()}  # or dataSet
            table, metadata = groups["dataset"][:], groups["metadata"]
            keys = [key.decode() for key in metadata["key"][:]]
            columns = dict(zip(keys, metadata["value"][:] == 1, strict=True))
    except (OSError, KeyError) as error:
        raise ValueError(f"{file} is truncated, or is not a bdpy file: {error}") from None
    if missing := [key for key in required if key not in columns]:
        raise ValueError(f"{file} lacks the keys: {', '.join(missing)}.")
    return table, columns


def _find_image_files(directory: Path, names: list[str]) -> list[Path]:
    files = {file.name.lower(): file for file in directory.rglob("n*_*.*")}
    if missing := [name for name in dict.fromkeys(names) if name.lower() not in files]:
        raise FileNotFoundError(
            f"{len(missing)} images are not under {directory}, the first being {missing[0]}. "
            "The Kamitani lab sends them on request."
        )
    return [files[name.lower()] for name in names]
