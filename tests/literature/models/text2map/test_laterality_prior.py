"""The laterality prior."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature
from voxelbridge.literature.grid import get_mirror_voxels
from voxelbridge.literature.models.text2map.laterality_prior import apply_laterality_prior

MAPS = literature.simulate_corpus(500).split()[0].maps()


@given(st.integers(0, len(MAPS) - 1), st.sampled_from(["hand", "visual field"]))
def test_apply_laterality_prior_mirrors_and_conserves_sum(row, part):
    mirrored = get_mirror_voxels()
    paired = mirrored != np.arange(len(mirrored))
    values = (MAPS[row] + MAPS[row][mirrored]) / 2
    left, right = (
        apply_laterality_prior(values, f"{side} {part}", 0.5) for side in ("left", "right")
    )
    np.testing.assert_allclose(left[paired], right[mirrored][paired], atol=1e-6)
    np.testing.assert_allclose(left[paired].sum(), values[paired].sum(), rtol=1e-4)
