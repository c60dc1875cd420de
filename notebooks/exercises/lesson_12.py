"""Solutions, tests and hints for lesson 12: coordinate spaces and z maps."""

import numpy as np
from nibabel.affines import apply_affine

from voxelbridge.classroom.checks import Exercise
from voxelbridge.literature.data.readers.coordinates import MNI_TO_TALAIRACH, talairach_to_mni

COORDINATES = np.array(
    [[-40.0, -50, -20], [44, -48, -18], [0, 20, 40], [38, -56, -14], [46, -42, -26]]
)
VALUES = np.array([0.5, 2.0, -3.0, 1.0, 0.0])
BOOTSTRAP_ERRORS = np.random.default_rng(0).normal(size=(6, 5)) * [1, 2, 3, 4, 5]


def compute_z(predicted: np.ndarray, mean_map: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return (predicted - mean_map) / np.sqrt((errors**2).mean(axis=0))


def compute_distances(peaks: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.linalg.norm(peaks - centre, axis=1)


EXERCISES = {
    "to_mni": Exercise(
        lambda answer: answer(COORDINATES.copy(), MNI_TO_TALAIRACH.copy()),
        lambda peaks, _: talairach_to_mni(peaks),
        {
            "That goes from MNI to Talairach. Invert the matrix.": (
                lambda peaks, matrix: apply_affine(matrix, peaks)
            ),
            "The shift in the last column is missing.": (
                lambda peaks, matrix: peaks @ np.linalg.inv(matrix)[:3, :3].T
            ),
        },
        "apply_affine with np.linalg.inv(matrix).",
    ),
    "z_like": Exercise(
        lambda answer: answer(VALUES.copy(), VALUES[::-1].copy(), BOOTSTRAP_ERRORS.copy()),
        compute_z,
        {
            "The mean map is still in it.": (
                lambda predicted, _, errors: compute_z(predicted, 0 * predicted, errors)
            ),
            "A round's error is already that of the prediction. Don't divide by √rounds.": (
                lambda predicted, mean, errors: (
                    compute_z(predicted, mean, errors) * len(errors) ** 0.5
                )
            ),
            "The errors are already measured from zero: take their root mean square.": (
                lambda predicted, mean, errors: (predicted - mean) / errors.std(axis=0)
            ),
        },
        "the standard error is np.sqrt((errors**2).mean(axis=0)).",
    ),
    "reports_near": Exercise(
        lambda answer: [
            answer(COORDINATES.copy(), COORDINATES[1] + 3, radius) for radius in (4, 6, 20)
        ],
        lambda peaks, centre, radius: (compute_distances(peaks, centre) <= radius).any(),
        {
            "A study counts once, however many of its peaks are near.": (
                lambda peaks, centre, radius: (compute_distances(peaks, centre) <= radius).sum()
            ),
            "You tested a cube. Use the straight-line distance.": (
                lambda peaks, centre, radius: (np.abs(peaks - centre) <= radius).all(axis=1).any()
            ),
        },
        "np.linalg.norm(peaks - centre, axis=1) gives the distances.",
    ),
}
