import numpy as np
import pytest

from voxelbridge import literature


@pytest.mark.real_data
def test_load_hcp_reference_score_and_laterality():
    tasks, x = literature.load_hcp(), literature.voxel_coordinates()[:, 0]
    mean_map = literature.load_corpus("neuroquery").split()[0].maps().mean(axis=0)
    r = literature.correlate_with_hcp(np.tile(mean_map, (11, 1)), tasks)
    assert r.mean() == pytest.approx(0.156, abs=0.005)
    assert x[tasks["left hand movement"].argmax()] > 0 > x[tasks["right hand movement"].argmax()]
