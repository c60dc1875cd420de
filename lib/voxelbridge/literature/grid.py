"""The 4 mm MNI grid of every map. A map is a row with one value per voxel in the brain mask."""

from functools import cache
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from voxelbridge.core.paths import DATA_DIRECTORY

SHAPE = (40, 48, 40)
VOXEL_MM = 4.0
ORIGIN_MM = (-78.0, -114.0, -72.0)
AFFINE = nib.affines.from_matvec(VOXEL_MM * np.eye(3), ORIGIN_MM)
MASK_FILE = DATA_DIRECTORY / "brain_mask.nii.gz"


@cache
def brain_mask() -> np.ndarray:
    """Return the brain mask of the 4 mm grid.

    Returns
    -------
    ndarray of bool, shape (40, 48, 40)
        Read-only. A map lists the true voxels in C order.
    """
    mask = np.ascontiguousarray(cast(nib.Nifti1Image, nib.load(MASK_FILE)).get_fdata() > 0)
    mask.flags.writeable = False
    return mask


def voxel_coordinates() -> np.ndarray:
    """Return the centre of each voxel of a map.

    Returns
    -------
    ndarray, shape (voxels, 3)
        MNI coordinates in mm. Negative x is left.
    """
    return nib.affines.apply_affine(AFFINE, np.argwhere(brain_mask()))


def find_nearest_voxels(points_mm: ArrayLike) -> np.ndarray:
    """Return the index in a map of the voxel nearest to each of (points, 3) MNI coordinates."""
    return KDTree(voxel_coordinates()).query(np.reshape(points_mm, (-1, 3)))[1]


@cache
def get_mirror_voxels() -> np.ndarray:
    """Return the index of each voxel's left-right reflection, or its own if that is unmasked."""
    indices = np.arange(brain_mask().sum())
    mirrored = unmask(indices, fill_value=-1)[::-1][brain_mask()]
    return np.where(mirrored < 0, indices, mirrored)


def validate_maps(maps: ArrayLike, name: str = "maps") -> np.ndarray:
    """Check that `maps` is a finite (maps, voxels) array, and return it as float32."""
    maps, voxel_count = np.asarray(maps, dtype=np.float32), int(brain_mask().sum())
    if maps.ndim != 2 or maps.shape[1] != voxel_count or len(maps) == 0:
        raise ValueError(
            f"{name} must have shape (n, {voxel_count}), as from peaks_to_maps, not {maps.shape}."
        )
    if not (np.isfinite(maps.min()) and np.isfinite(maps.max())):
        raise ValueError(f"{name} hold NaN or infinite values.")
    return maps


def unmask(maps: np.ndarray, fill_value: float = 0) -> np.ndarray:
    """Place (..., voxels) values in (..., 40, 48, 40) volumes, with `fill_value` elsewhere."""
    volumes = np.full((*maps.shape[:-1], *SHAPE), fill_value, dtype=maps.dtype)
    volumes[..., brain_mask()] = maps
    return volumes


def maps_to_image(maps: ArrayLike) -> nib.Nifti1Image:
    """Convert maps to a NIfTI image in MNI space.

    Parameters
    ----------
    maps : array-like, shape (voxels,) or (maps, voxels)
        Finite values.

    Returns
    -------
    Nifti1Image, shape (40, 48, 40) or (40, 48, 40, maps)
        Float32, with zeros outside the brain mask.
    """
    volumes = np.moveaxis(unmask(validate_maps(np.atleast_2d(np.asarray(maps)))), 0, -1)
    image = nib.Nifti1Image(volumes[..., 0] if np.ndim(maps) == 1 else volumes, AFFINE)
    image.set_sform(AFFINE, "mni")
    image.set_qform(AFFINE, "mni")
    image.header.set_xyzt_units("mm")
    return image


def resample_to_map(image: nib.Nifti1Image | Path) -> np.ndarray:
    """Resample a 3-D MNI image on any grid to a (voxels,) map, which is 0 outside the image."""
    from nilearn.image import resample_img

    resampled = resample_img(image, AFFINE, SHAPE, interpolation="linear")
    return resampled.get_fdata(dtype=np.float32).reshape(SHAPE)[brain_mask()]
