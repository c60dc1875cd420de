import numpy as np
import torch

from voxelbridge import vision
from voxelbridge.vision.standardisation import compute_voxel_statistics


def test_compute_voxel_statistics_constant_voxel_in_numpy_and_torch():
    fmri = np.array([[1, 0.1], [2, 0.1], [6, 0.1]])
    for actual in (
        compute_voxel_statistics(fmri),
        compute_voxel_statistics(torch.tensor(fmri), torch),
    ):
        np.testing.assert_allclose(
            [x.tolist() for x in actual], [[3, 0.1], [(14 / 3) ** 0.5, np.inf]]
        )
    assert vision.standardise(fmri)[:, 1].tolist() == [0, 0, 0]
