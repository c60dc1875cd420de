"""Solutions, tests and hints for lesson 05: ablations of visual areas."""

import numpy as np

from voxelbridge.classroom.checks import Answer, Exercise
from voxelbridge.vision import experiments

rng = np.random.default_rng(0)
FMRI, TEST_FMRI = rng.normal(2, 1, (6, 9)), rng.normal(3, 1, (4, 9))
IMAGES, PREDICTIONS = rng.random((2, 3, 4, 4))
KEPT_VOXELS = np.array([1, 4, 5])


def run_matched_voxels(answer: Answer) -> list[int]:
    area = np.arange(100, 120)
    sample = answer(area.copy(), 18, np.random.default_rng(0))
    is_prefix = np.array_equal(np.sort(sample), area[:18])
    return [len(sample), len(set(sample)), int(np.isin(sample, area).all()), int(is_prefix)]


EXERCISES = {
    "colour_distance": Exercise(
        lambda answer: answer(IMAGES.T.copy(), PREDICTIONS.T.copy()),
        lambda first, second: np.linalg.norm((first - second)[..., 1:]),
        {
            "Channel 0 is lightness, which is structure. Leave it out.": (
                lambda first, second: np.linalg.norm(first - second)
            ),
        },
        "subtract, keep channels 1 and 2, and take np.linalg.norm.",
    ),
    "silence": Exercise(
        lambda answer: answer(TEST_FMRI.copy(), KEPT_VOXELS.copy(), FMRI.copy()),
        experiments.silence,
        {
            "Zero is a strong response for a voxel whose mean is not zero. Use its mean.": (
                lambda fmri, kept_voxels, training_fmri: experiments.silence(
                    fmri, kept_voxels, 0 * training_fmri
                )
            ),
            "You used the test scans' mean. Use that of the training scans.": (
                lambda fmri, kept_voxels, _: experiments.silence(fmri, kept_voxels, fmri)
            ),
        },
        "start from the training mean in every row, then copy the kept columns in.",
    ),
    "matched_voxels": Exercise(
        run_matched_voxels,
        lambda area, count, rng: rng.choice(area, count, replace=False),
        {
            "Some voxels are drawn twice. Pass replace=False.": (
                lambda area, count, rng: rng.choice(area, count)
            ),
            "The first voxels are neighbours, and see one part of the image. Draw at random.": (
                lambda area, count, _: area[:count]
            ),
        },
        "rng.choice draws from an array.",
    ),
}
