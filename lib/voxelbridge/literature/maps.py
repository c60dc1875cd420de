"""From the peaks that studies report to activation maps."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from voxelbridge.core.memory import require_memory
from voxelbridge.literature.grid import ORIGIN_MM, SHAPE, VOXEL_MM, brain_mask

FWHM_MM = 9.0
# A kernel is truncated to zero below this value: the product of three such factors is still a
# normal float32, and arithmetic on subnormal numbers is many times slower.
MIN_KERNEL_VALUE = 1e-12
# A map with a lower maximum holds only the tails of peaks outside the head.
MIN_MAP_MAXIMUM = 1e-6


def gaussian(distance_mm: np.ndarray, fwhm_mm: float = FWHM_MM) -> np.ndarray:
    """Evaluate a Gaussian kernel that is 1 at distance 0.

    Parameters
    ----------
    distance_mm : ndarray of any shape
        Distances from the kernel's centre.
    fwhm_mm : float, default 9
        Full width at half maximum: the kernel is 0.5 at half of this distance.

    Returns
    -------
    ndarray of the same shape as `distance_mm`
    """
    sigma = fwhm_mm / np.sqrt(8 * np.log(2))
    return np.exp(-0.5 * (distance_mm / sigma) ** 2)


def peaks_to_maps(peaks: pd.DataFrame, fwhm_mm: float = FWHM_MM) -> np.ndarray:
    """Compute each study's map: a sum of Gaussian kernels at its distinct peaks.

    Parameters
    ----------
    peaks : DataFrame
        A row per peak, with the columns id (of the study) and x, y, z (in MNI mm).
    fwhm_mm : float, default 9
        The kernel's full width at half maximum.

    Returns
    -------
    ndarray of float32, shape (studies, voxels)
        In order of each id's first appearance. A map is divided by its maximum in the mask.
        A study with no peak in or near the brain gets zeros.
    """
    if not 0 < fwhm_mm < np.inf:
        raise ValueError(f"fwhm_mm must be a positive number of millimetres, not {fwhm_mm}.")
    points, peak_counts = _group_by_study(_validate_peaks(peaks).drop_duplicates())
    offsets, study_count = np.cumsum([0, *peak_counts]), len(peak_counts)
    # A 3-D Gaussian is a product of three 1-D ones, so a study's sum is one matrix product.
    kernel_x, kernel_y, kernel_z = (_compute_kernels(points, axis, fwhm_mm) for axis in range(3))
    in_brain = np.flatnonzero(brain_mask())
    advice = "To train, give `fit` the table of peaks in place of their maps."
    require_memory(4 * study_count * len(in_brain), f"The maps of {study_count:,} studies", advice)
    maps = np.zeros((study_count, len(in_brain)), dtype=np.float32)
    # Rounding depends on the number of threads, and a checkpoint resumes only on identical maps.
    with threadpool_limits(1):
        for row, start, stop in zip(maps, offsets[:-1], offsets[1:], strict=True):
            planes = kernel_x[start:stop, :, None] * kernel_y[start:stop, None, :]  # (peaks, x, y)
            volume = planes.reshape(stop - start, -1).T @ kernel_z[start:stop]  # (x * y, z)
            values = volume.take(in_brain)
            if (maximum := values.max()) > MIN_MAP_MAXIMUM:
                np.divide(values, maximum, out=row)
    return maps


class LazyMaps:
    """A substitute for `peaks_to_maps(peaks)` that computes only the rows that are indexed.

    Attributes
    ----------
    points : ndarray, shape (peaks, 3)
        The peaks in MNI mm, grouped by study.
    peak_counts : ndarray, shape (studies,)
    """

    def __init__(self, peaks: pd.DataFrame) -> None:
        self.points, self.peak_counts = _group_by_study(_validate_peaks(peaks))
        self._offsets = np.cumsum(self.peak_counts) - self.peak_counts

    def __len__(self) -> int:
        return len(self.peak_counts)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return peaks_to_maps(self.select_peaks(rows))

    def select_peaks(self, rows: np.ndarray) -> pd.DataFrame:
        """Return the peaks of the studies at `rows`, with their positions in `rows` as ids."""
        points = [self.points[self._offsets[row] :][: self.peak_counts[row]] for row in rows]
        peaks = pd.DataFrame(np.vstack(points), columns=["x", "y", "z"])
        return peaks.assign(id=np.repeat(np.arange(len(rows)), self.peak_counts[rows]))


def _group_by_study(peaks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return (peaks, 3) coordinates sorted stably by study, and each study's number of peaks."""
    study_indices, _ = pd.factorize(peaks["id"])
    order = np.argsort(study_indices, kind="stable")
    return peaks[["x", "y", "z"]].to_numpy()[order], np.bincount(study_indices)


def _compute_kernels(points_mm: np.ndarray, axis: int, fwhm_mm: float) -> np.ndarray:
    """Return the 1-D kernel of each of (peaks, 3) points, as (peaks, voxels along `axis`)."""
    # Papers round their peaks, so few positions are distinct.
    positions, inverse = np.unique(points_mm[:, axis], return_inverse=True)
    centres = ORIGIN_MM[axis] + VOXEL_MM * np.arange(SHAPE[axis])
    kernels = gaussian(centres - positions[:, None], fwhm_mm)
    return np.where(kernels < MIN_KERNEL_VALUE, 0, kernels).astype(np.float32)[inverse]


def _validate_peaks(peaks: pd.DataFrame) -> pd.DataFrame:
    if missing := [name for name in ("id", "x", "y", "z") if name not in list(peaks)]:
        raise ValueError(f"peaks must be a table with columns id, x, y, z; it lacks {missing}.")
    table = peaks[["x", "y", "z"]].apply(pd.to_numeric, errors="coerce").astype(float)
    invalid = ~np.isfinite(table.to_numpy()).all(axis=1) | peaks["id"].isna().to_numpy()
    if invalid.any():
        raise ValueError(
            f"{invalid.sum()} peaks lack an id or a finite x, y or z. The first is row "
            f"{peaks.index[invalid][0]}: {peaks[invalid].iloc[0].to_dict()}."
        )
    return table.assign(id=peaks["id"].to_numpy())
