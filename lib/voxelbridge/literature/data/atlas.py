"""Names of brain regions, from the Harvard-Oxford atlas."""

from itertools import product
from typing import cast

import nibabel as nib
import numpy as np
import pandas as pd

from voxelbridge.core import downloads
from voxelbridge.core.cache import KeyValueCache
from voxelbridge.literature.grid import voxel_coordinates

MIN_PERCENT = 5
UNLABELLED_REGION = "not in the atlas (white matter or cerebellum)"


def load_region_names() -> np.ndarray:
    """Return the name of the most probable region at each voxel of a map, as (voxels,)."""
    volumes_file, labels_file = downloads.fetch_dataset("harvard-oxford")
    # The 113 volumes take seconds to decompress, so one int8 label per voxel is cached.
    cache, key = KeyValueCache("atlas", optional=True), b"harvard-oxford, %d percent" % MIN_PERCENT
    if not (cached := cache.get([key])):
        cached = {key: _compute_labels(cast(nib.Nifti1Image, nib.load(volumes_file))).tobytes()}
        cache.put(cached)
    names = [*pd.read_csv(labels_file)["name"].str.replace("_", " "), UNLABELLED_REGION]
    return np.array(names, dtype=object)[np.frombuffer(cached[key], dtype=np.int8)]


def _compute_labels(atlas: nib.Nifti1Image) -> np.ndarray:
    """Return the index of the most probable volume at each voxel, or -1 below `MIN_PERCENT`."""
    indices = nib.affines.apply_affine(np.linalg.inv(atlas.affine), voxel_coordinates()).round()
    volumes, last = np.asarray(atlas.dataobj), np.subtract(atlas.shape[:3], 1)
    # The mean over each 4 mm voxel, whose centre may fall in a thin layer of white matter.
    shifts = list(product((-2, 0, 2), repeat=3))
    percents = np.zeros((len(indices), atlas.shape[3]), dtype=np.float32)
    for shift in shifts:
        percents += volumes[tuple((indices + shift).clip(0, last).astype(int).T)] / len(shifts)
    return np.where(percents.max(axis=1) >= MIN_PERCENT, percents.argmax(axis=1), -1).astype("i1")
