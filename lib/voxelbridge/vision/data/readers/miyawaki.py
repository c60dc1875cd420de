"""The experiment of Miyawaki et al. 2008, as the Kamitani lab's MATLAB files of V1."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxelbridge.vision.arrays import factorise_images
from voxelbridge.vision.data.readers.matlab import read_mat, reshape_images
from voxelbridge.vision.data.recording import Recording
from voxelbridge.vision.standardisation import standardise

logger = logging.getLogger(__name__)

# In order of first appearance. The file holds pixels only.
FIGURE_NAMES = ("square", "small frame", "plus", "cross", "large frame", "n", "e", "u", "r", "o")
# Averaging a block's volumes cannot change a standard deviation or a mean by this factor.
MAX_SCALE_RATIO = 3


def read_figures(file: Path) -> Recording:
    """Read V1_mean_figure.mat: ten patterns, with eight trials of each."""
    pixels, fmri = read_mat(file, "I2", "R2")
    images = reshape_images(pixels.T, 10)
    labels = factorise_images(images)
    if labels.max() + 1 != len(FIGURE_NAMES):
        raise ValueError(f"{file} should hold ten distinct patterns, not {labels.max() + 1}.")
    return Recording.from_arrays(
        fmri.T,
        images,
        name="figures",
        stimuli=np.array(FIGURE_NAMES)[labels],
        kinds=np.where(labels < 5, "shape", "letter"),
        areas={"V1": np.ones(len(fmri), dtype=bool)},
    )


def read_sessions(random_file: Path, figure_file: Path) -> Recording:
    """Read the paper's Dataset 1, with random images for training and the figures for testing."""
    test = read_figures(figure_file)
    pixels, fmri = read_mat(random_file, "I", "R")
    train = Recording.from_arrays(fmri.T, reshape_images(pixels.T, 10))
    if train.fmri.shape[1] != test.fmri.shape[1]:
        counts = f"{train.fmri.shape[1]} and {test.fmri.shape[1]}"
        raise ValueError(f"The random and figure sessions have different voxels: {counts}.")
    train_std = np.median(train.fmri.std(axis=0))
    ratio = np.median(test.fmri.std(axis=0)) / train_std
    offset = np.median(np.abs(train.fmri.mean(axis=0) - test.fmri.mean(axis=0))) / train_std
    # Only when needed, since centring the test session also removes its mean figure.
    if max(ratio, 1 / ratio, offset) > MAX_SCALE_RATIO:
        logger.warning("The two sessions are in different units, so each was standardised alone.")
        train, test = (replace(part, fmri=standardise(part.fmri)) for part in (train, test))
    return Recording.from_arrays(
        np.vstack([train.fmri, test.fmri]),
        np.vstack([train.images, test.images]),
        name="miyawaki",
        stimuli=[*(f"random {index + 1}" for index in train.stimulus_number), *test.stimuli],
        kinds=[*["random"] * len(train.fmri), *test.kinds],
        areas=test.areas,
        is_test=np.repeat([False, True], [len(train.fmri), len(test.fmri)]),
    )
