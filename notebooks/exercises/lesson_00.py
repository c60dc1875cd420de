"""Solutions, tests and hints for lesson 00: images, baselines and peaks."""

import numpy as np

from voxelbridge.classroom.checks import Exercise

FIRST, SECOND = np.random.default_rng(0).uniform(size=(2, 4, 4))
COORDINATES = np.array(
    [[-40.0, -50, -20], [44, -48, -18], [0, 20, 40], [38, -56, -14], [46, -42, -26]]
)
VALUES = np.array([0.5, 2.0, -3.0, 1.0, 0.0])


def compute_cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float((first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second))


EXERCISES = {
    "likeness": Exercise(
        lambda answer: answer(FIRST.copy(), SECOND.copy()),
        lambda first, second: np.corrcoef(first.ravel(), second.ravel())[0, 1],
        {
            "Subtract each picture's mean first, or any two bright pictures look alike.": (
                compute_cosine
            ),
            "That correlates the rows with each other. Flatten each picture with .ravel().": (
                lambda first, second: np.corrcoef(first, second)[0, 1]
            ),
        },
        "np.corrcoef of the two flattened pictures is a 2 × 2 table, and you want entry [0, 1].",
    ),
    "mean_gain": Exercise(
        lambda answer: answer(FIRST.flatten(), SECOND.flatten()),
        lambda model, baseline: (model - baseline).mean(),
        {
            "The sign is reversed: a better model should gain.": (
                lambda model, baseline: (baseline - model).mean()
            ),
            "A loss must count against the model, so keep the signs.": (
                lambda model, baseline: np.abs(model - baseline).mean()
            ),
        },
        "subtract the baseline's scores from the model's, and take the mean.",
    ),
    "highest_place": Exercise(
        lambda answer: answer(VALUES.copy(), COORDINATES.copy()),
        lambda values, coordinates: coordinates[values.argmax()],
        {
            "That is the voxel's number. Look up its coordinates.": (
                lambda values, _: values.argmax()
            ),
            "You found the largest size, which here is a trough. Keep the sign.": (
                lambda values, coordinates: coordinates[np.abs(values).argmax()]
            ),
        },
        "values.argmax() is a row of the coordinates.",
    ),
}
