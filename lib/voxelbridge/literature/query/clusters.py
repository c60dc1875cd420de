"""The clusters of a z map, as a table of peaks."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import ndimage

from voxelbridge.literature.grid import AFFINE, VOXEL_MM, unmask

MIN_Z = 3.0
MIN_PEAK_FRACTION = 0.4  # a well-studied topic exceeds a fixed threshold over half of the brain
MIN_CLUSTER_VOXELS = 5
MAX_PEAKS_PER_CLUSTER = 3
PEAK_WINDOW_VOXELS = 5  # a peak is the maximum within 8 mm along each axis


def compute_threshold(z: np.ndarray) -> float:
    """Return the cluster-forming threshold of a (voxels,) z map."""
    return max(MIN_Z, MIN_PEAK_FRACTION * float(np.abs(z).max()))


def find_clusters(z: np.ndarray, effect: np.ndarray, two_sided: bool = False) -> pd.DataFrame:
    """Tabulate the highest peaks of each cluster of a (voxels,) z map, the strongest first.

    Peaks are those of `effect`, the (voxels,) numerator of `z`. Maps vary most where they peak,
    which displaces the maximum of `z` itself. `two_sided` includes negative clusters.
    """
    clusters, heights = [], unmask(z.astype(float))
    threshold = compute_threshold(z if two_sided else z.clip(0))
    for sign in (1, -1) if two_sided else (1,):
        effects = unmask(sign * effect.astype(float))
        labels, cluster_count = ndimage.label(sign * heights > threshold)
        is_peak = effects == ndimage.maximum_filter(effects, PEAK_WINDOW_VOXELS)
        for mask in (labels == label for label in range(1, cluster_count + 1)):
            if mask.sum() >= MIN_CLUSTER_VOXELS:
                indices = np.argwhere(mask & (is_peak | (effects == effects[mask].max())))
                indices = indices[np.argsort(-effects[tuple(indices.T)])[:MAX_PEAKS_PER_CLUSTER]]
                size_mm3 = int(mask.sum() * VOXEL_MM**3)
                coordinates = nib.affines.apply_affine(AFFINE, indices).astype(int)
                peaks = zip(coordinates, heights[tuple(indices.T)], strict=True)
                clusters.append([(*point, height, size_mm3) for point, height in peaks])
    clusters.sort(key=lambda peaks: -abs(peaks[0][3]))
    rows = [(rank, *peak) for rank, peaks in enumerate(clusters, start=1) for peak in peaks]
    return pd.DataFrame(rows, columns=["cluster", "x", "y", "z", "height", "size (mm³)"])
