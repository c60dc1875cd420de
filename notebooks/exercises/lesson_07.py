"""Solutions, tests and hints for lesson 07: peaks and brain maps."""

import nibabel as nib
import numpy as np

from voxelbridge.classroom.checks import Exercise
from voxelbridge.literature import grid, maps, metrics

PEAKS = np.array([[-39.0, -21, 57], [-33, -25, 49], [43, -51, -19]])
COORDINATES = PEAKS.repeat(6, axis=0) + np.random.default_rng(0).normal(0, 4, (18, 3))
MASKS = np.array([[1, 1, 1, 0, 0, 0, 1], [0, 1, 1, 1, 0, 0, 0]], dtype=bool)


def compute_voxel_indices(points_mm: np.ndarray, affine: np.ndarray) -> np.ndarray:
    return nib.affines.apply_affine(np.linalg.inv(affine), points_mm)


def compute_kernels(peaks_mm: np.ndarray, voxels_mm: np.ndarray) -> np.ndarray:
    return maps.gaussian(np.linalg.norm(peaks_mm[:, None] - voxels_mm, axis=2))


def normalise_to_max(values: np.ndarray) -> np.ndarray:
    return values / values.max()


EXERCISES = {
    "nearest_voxel": Exercise(
        lambda answer: answer(PEAKS.copy(), grid.AFFINE.copy()),
        lambda points, affine: compute_voxel_indices(points, affine).round(),
        {
            "You rounded down, which moves a peak 2 mm along each axis on average.": (
                lambda points, affine: np.floor(compute_voxel_indices(points, affine))
            ),
            "The affine takes indices to millimetres. You need its inverse.": (
                lambda points, affine: nib.affines.apply_affine(affine, points)
            ),
            "Indices are whole numbers. Round them.": compute_voxel_indices,
        },
        "apply np.linalg.inv(affine) with nibabel's apply_affine, then round.",
    ),
    "gaussian": Exercise(
        lambda answer: answer(np.array([0.0, 2, 6, 9, 15]), 12.0),
        maps.gaussian,
        {
            "You used the FWHM as σ. The FWHM is about 2.35 σ.": (
                lambda distance, fwhm: np.exp(-0.5 * (distance / fwhm) ** 2)
            ),
            "You took σ as half of the FWHM. The ratio is √(8 ln 2).": (
                lambda distance, fwhm: np.exp(-2 * (distance / fwhm) ** 2)
            ),
        },
        "σ = FWHM / √(8 ln 2), and the height at distance 0 is 1.",
    ),
    "study_map": Exercise(
        lambda answer: answer(PEAKS.copy(), COORDINATES.copy()),
        lambda peaks, voxels: normalise_to_max(compute_kernels(peaks, voxels).sum(axis=0)),
        {
            "You kept the highest bell at each voxel. Add the bells.": (
                lambda peaks, voxels: normalise_to_max(compute_kernels(peaks, voxels).max(axis=0))
            ),
            "The map is not yet divided by its maximum.": (
                lambda peaks, voxels: compute_kernels(peaks, voxels).sum(axis=0)
            ),
        },
        "distances are (peaks, voxels): apply gaussian, sum over peaks, divide by the maximum.",
    ),
    "dice": Exercise(
        lambda answer: answer(*MASKS.copy()),
        metrics.dice,
        {
            "That is intersection over union. Dice divides by the mean of the two sizes.": (
                lambda first, second: (first & second).sum() / (first | second).sum()
            ),
            "The factor of 2 is missing: equal sets must score 1.": (
                lambda first, second: metrics.dice(first, second) / 2
            ),
        },
        "twice the size of first & second, over the sum of the two sizes.",
    ),
}
