"""Cluster tables of known z maps."""

import numpy as np

from voxelbridge import literature
from voxelbridge.literature.query.clusters import find_clusters

COORDINATES = literature.voxel_coordinates()


def make_blob(*centre):
    return literature.gaussian(np.linalg.norm(COORDINATES - centre, axis=1), 14)


def test_find_clusters_planted_blobs():
    z = 9 * make_blob(42, -50, -20) + 6 * make_blob(-38, -22, 56) - 7 * make_blob(2, 50, 0)
    table = find_clusters(z, z, two_sided=True)
    assert table[["x", "y", "z"]].to_numpy().tolist() == [
        [42, -50, -20],
        [2, 50, 0],
        [-38, -22, 56],
    ]
    np.testing.assert_allclose(table["height"], [9, -7, 6], atol=1e-3)
    assert table["size (mm³)"][0] == 64 * (z > 0.4 * 9)[COORDINATES[:, 2] < 0].sum()
    assert find_clusters(z / 9, z).empty
