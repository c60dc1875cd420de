import numpy as np
import pytest

from voxelbridge import vision

DECODERS = vision.baseline_decoders() | {"receptive fields": vision.ReceptiveFieldDecoder()}


@pytest.mark.parametrize("name", DECODERS)
@pytest.mark.parametrize("shape", [(10, 10), (20, 33, 3)])
def test_baseline_decoders_shape_and_range_with_constant_voxel(name, shape):
    rng = np.random.default_rng(0)
    fmri, images = np.c_[rng.normal(size=(12, 30)), np.ones(12)], rng.random((12, *shape))
    predictions = DECODERS[name].fit(fmri, images).predict(fmri[:3])
    assert predictions.shape == (3, *shape)
    assert 0 <= predictions.min() <= predictions.max() <= 1


@pytest.mark.parametrize(
    "name", ["ridge", "multiscale sparse", "regularised CCA", "receptive fields"]
)
def test_linear_decoders_invert_noisy_pixels(name):
    rng = np.random.default_rng(0)
    images = vision.stimuli.random_strokes(320, (6, 7))
    fmri = 5 * rng.permutation(images.reshape(320, -1), axis=1) + rng.normal(100, 0.1, (320, 42))
    predictions = DECODERS[name].fit(fmri[:300], images[:300]).predict(fmri[300:])
    assert vision.pcc(predictions, images[300:]).mean() > 0.85
