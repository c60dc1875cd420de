import numpy as np

from voxelbridge import vision


def test_nearest_image_recalls_seen_stimulus():
    recording = vision.SimulatedParticipant(noise=0.05).record(vision.stimuli.block_patterns(5))
    predictions = vision.cross_reconstruct(vision.NearestImage(), recording, "seen")
    assert np.array_equal(predictions, recording.images)
