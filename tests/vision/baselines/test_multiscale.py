import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import orthogonal_mp

from voxelbridge import vision
from voxelbridge.vision.baselines import multiscale


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 10))
def test_solve_matching_pursuit_matches_sklearn(seed, voxel_count, count):
    rng, count = np.random.default_rng(seed), min(count, voxel_count)
    voxels, targets = (vision.standardise(rng.normal(size=(25, n))) for n in (voxel_count, 4))
    actual = multiscale.solve_matching_pursuit(voxels, targets, count).toarray()
    reference = orthogonal_mp(voxels / 5, targets, n_nonzero_coefs=count).T / 5  # of length 1
    np.testing.assert_allclose(actual, reference, atol=1e-8)
