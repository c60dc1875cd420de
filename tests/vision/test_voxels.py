import numpy as np
import pytest

from voxelbridge import vision


def test_pixel_weights_recover_receptive_fields():
    participant = vision.SimulatedParticipant()
    images = np.random.default_rng(0).integers(0, 2, (1500, 10, 10))
    voxels = participant.voxels.query("area == 'V1' and gain > 1 and x**2 + y**2 < 0.7")
    weights = vision.pixel_weights(participant.view(images), images)[voxels.index]
    row, column = np.divmod(weights.reshape(len(voxels), -1).argmax(axis=1), 10)
    errors = np.hypot((column + 0.5) / 5 - 1 - voxels["x"], 1 - (row + 0.5) / 5 - voxels["y"])
    assert len(voxels) > 30
    assert errors.max() < 0.25  # a pixel is 0.2 wide


def test_split_half_reliability_noise_extremes():
    def compute_reliability(noise):
        recording = vision.SimulatedParticipant(noise=noise).record(
            vision.stimuli.colour_scenes(12)
        )
        return np.median(vision.split_half_reliability(recording))

    assert compute_reliability(0) == pytest.approx(1)
    assert abs(compute_reliability(1000)) < 0.15
