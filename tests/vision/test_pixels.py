import numpy as np
import pytest

from voxelbridge import vision
from voxelbridge.vision.pixels import convert_to_tensor


def test_compute_network_shape_clips_each_side():
    assert vision.compute_network_shape((5, 40), 8, 32) == (1, 8, 32)
    assert vision.compute_network_shape((10, 12, 3), 8, 32) == (3, 10, 12)


def test_convert_to_tensor_channel_mismatch():
    with pytest.raises(ValueError, match="are grey, but the paired ones are colour"):
        convert_to_tensor(np.zeros((1, 4, 4)), (3, 4, 4))
