"""Solutions, tests and hints for lesson 01: trials and voxels."""

import numpy as np

from voxelbridge.classroom.checks import Exercise
from voxelbridge.vision import voxels

rng = np.random.default_rng(0)
FMRI = rng.normal(3, [1, 2, 3, 4, 5], (12, 5))
REPEATED_FMRI = FMRI + rng.normal(0, 3, (12, 5))
IMAGES = rng.random((12, 3, 4))
STIMULUS_INDICES = np.array([0, 1, 2, 2, 0, 1, 1, 1, 0, 2, 2, 1])


EXERCISES = {
    "standardise": Exercise(
        lambda answer: answer(FMRI.copy()),
        voxels.standardise,
        {
            "You standardised each trial. Voxels are columns, so use axis=0.": (
                lambda fmri: voxels.standardise(fmri.T).T
            ),
            "You used one mean and spread for the whole array. Give axis=0.": (
                lambda fmri: (fmri - fmri.mean()) / fmri.std()
            ),
            "You divided by the variance, not the standard deviation.": (
                lambda fmri: (fmri - fmri.mean(axis=0)) / fmri.var(axis=0)
            ),
        },
        "subtract each column's mean, then divide by its standard deviation (NumPy's default).",
    ),
    "stimulus_means": Exercise(
        lambda answer: answer(FMRI.copy(), STIMULUS_INDICES.copy()),
        voxels.stimulus_means,
        {
            "You assumed that a stimulus's trials are neighbours. Select them by number.": (
                lambda fmri, _: fmri.reshape(3, -1, fmri.shape[1]).mean(axis=1)
            ),
            "You averaged over voxels too. Give mean an axis.": (
                lambda fmri, stimulus_indices: voxels.stimulus_means(fmri, stimulus_indices).mean(
                    axis=1
                )
            ),
        },
        "fmri[stimulus_number == k] holds the trials of stimulus k.",
    ),
    "correlate_columns": Exercise(
        lambda answer: answer(FMRI.copy(), REPEATED_FMRI.copy()),
        voxels.correlate_columns,
        {
            "You correlated rows, which compares stimuli. We want one r for each voxel.": (
                lambda first, second: voxels.correlate_columns(first.T, second.T)
            ),
            "You summed the products. A correlation is their mean.": (
                lambda first, second: len(first) * voxels.correlate_columns(first, second)
            ),
        },
        "standardise both arrays, multiply them, and average down the columns.",
    ),
    "pixel_weights": Exercise(
        lambda answer: answer(FMRI.copy(), IMAGES.copy()),
        voxels.pixel_weights,
        {
            "The matrix product sums over trials. Divide by their number.": (
                lambda fmri, images: len(fmri) * voxels.pixel_weights(fmri, images)
            ),
            "The pixels are not standardised, so these are covariances.": (
                lambda fmri, images: voxels.pixel_weights(fmri, images) * images.std(axis=0)
            ),
        },
        "(voxels, trials) @ (trials, pixels) gives every voxel-pixel pair at once.",
    ),
}
