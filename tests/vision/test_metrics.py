import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage import color

from voxelbridge import vision

PATTERNS = vision.stimuli.block_patterns(6)


@given(st.integers(0, 1000), st.sampled_from([(4, 5), (3, 3, 3)]))
def test_pcc_matches_scipy(seed, shape):
    first, second = np.random.default_rng(seed).random((2, 3, *shape))
    expected = stats.pearsonr(first.reshape(3, -1), second.reshape(3, -1), axis=1).statistic
    assert vision.pcc(first, second) == pytest.approx(expected, abs=1e-5)


@given(st.floats(0, 1), st.floats(0, 1))
def test_ssim_constant_images_equals_luminance_term(a, b):
    expected = (2 * a * b + 1e-4) / (a**2 + b**2 + 1e-4)
    flat = np.ones((1, 10, 10))
    assert vision.ssim(a * flat, b * flat)[0] == pytest.approx(expected, abs=1e-4)


def test_pix_com_perfect_blank_and_fixed_predictions():
    images = PATTERNS.repeat(3, axis=0)
    assert vision.pix_com(images, images).mean() == 1
    assert vision.pix_com(0 * images, images).mean() == 0
    fixed = np.broadcast_to(np.random.default_rng(0).random((10, 10)), images.shape)
    assert vision.pix_com(fixed, images).mean() == pytest.approx(0.5)


def test_pix_com_same_kind_distractors():
    kinds = np.arange(6) // 3
    images = 0.2 * np.random.default_rng(0).random((6, 10, 10)) + 0.8 * PATTERNS[kinds]
    assert vision.pix_com(PATTERNS[kinds], images).mean() == pytest.approx(0.8)
    assert vision.pix_com(PATTERNS[kinds], images, kinds).mean() == pytest.approx(0.5)


def test_identification_matches_enumeration():
    predictions = np.random.default_rng(0).random((6, 10, 10))
    similarity = np.corrcoef(predictions.reshape(6, -1), PATTERNS.reshape(6, -1))[:6, 6:]
    for trial, score in enumerate(vision.identification(predictions, PATTERNS, 4)):
        distractor_sets = itertools.combinations(np.delete(similarity[trial], trial), 3)
        assert score == pytest.approx(
            np.mean([max(r) < similarity[trial, trial] for r in distractor_sets])
        )


def test_permutation_test_calibrated_with_repeats():
    rng, images = np.random.default_rng(0), PATTERNS.repeat(8, axis=0)
    predictions = rng.random((100, 6, 10, 10)).repeat(8, axis=1)
    p_values = np.array(
        [vision.permutation_test(predicted, images, 200)[0] for predicted in predictions]
    )
    assert np.mean(p_values < 0.05) <= 0.1
    assert vision.permutation_test(images, images)[0] == pytest.approx(1 / 720, abs=0.003)


def test_structure_and_colour_dissociate():
    scenes = vision.stimuli.colour_scenes(30)
    grey = color.gray2rgb(color.rgb2lab(scenes)[..., 0] / 100)
    flat = np.broadcast_to(scenes.mean(axis=(1, 2), keepdims=True), scenes.shape)
    of_grey, of_flat = (
        vision.structure_and_colour(predicted, scenes).mean() for predicted in (grey, flat)
    )
    assert of_grey.tolist() == pytest.approx([1, 0.5], abs=0.02)
    assert of_flat["structure"] == 0
    assert of_flat["colour"] > 0.8
