"""Eleven group maps of the Human Connectome Project: measured tasks, not reported peaks."""

import numpy as np

from voxelbridge.core import downloads
from voxelbridge.literature.grid import resample_to_map
from voxelbridge.literature.metrics import correlate_maps

# By NeuroVault image number. The queries are model-written, from the names of the contrasts.
TASK_QUERIES = {
    3129: "looking at emotional faces",
    3142: "hearing a story",
    3156: "left foot movement",
    3158: "left hand movement",
    3160: "right foot movement",
    3162: "right hand movement",
    3164: "tongue movement",
    3180: "judging the intentions of moving shapes",
    3187: "looking at photographs of places",
    3194: "holding images of tools in working memory",
    8820: "comparing relations between visual patterns",
}


def load_hcp() -> dict[str, np.ndarray]:
    """Load eleven group z maps of the Human Connectome Project, downloading them once.

    Returns
    -------
    dict of str to ndarray of shape (voxels,)
        Each task's model-written query, and its map.
    """
    files = downloads.fetch_dataset("hcp")
    return {TASK_QUERIES[int(file.name.partition(".")[0])]: resample_to_map(file) for file in files}


def correlate_with_hcp(predicted: np.ndarray, tasks: dict[str, np.ndarray]) -> np.ndarray:
    """Correlate each prediction with its task's map, over the voxels that the map covers.

    Parameters
    ----------
    predicted : ndarray, shape (tasks, voxels)
    tasks : dict of str to ndarray of shape (voxels,)
        From `load_hcp`, in the order of the rows of `predicted`.

    Returns
    -------
    ndarray, shape (tasks,)
        Pearson's r.
    """
    pairs = zip(predicted, tasks.values(), strict=True)
    return np.concatenate([correlate_maps(row[None, z != 0], z[None, z != 0]) for row, z in pairs])
