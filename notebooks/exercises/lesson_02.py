"""Solutions, tests and hints for lesson 02: linear decoders and cross-validation."""

import numpy as np

from voxelbridge.classroom.checks import Exercise

rng = np.random.default_rng(0)
FMRI, PIXELS, IMAGES = rng.normal(2, 1, (6, 9)), rng.random((6, 4)), rng.random((3, 4, 4))
STIMULUS_INDICES = np.array([0, 1, 2, 3, 3, 1, 0, 2, 4, 4, 2])


def solve_ridge(fmri: np.ndarray, pixels: np.ndarray, alpha: float) -> np.ndarray:
    return np.linalg.solve(fmri.T @ fmri + alpha * np.eye(fmri.shape[1]), fmri.T @ pixels)


EXERCISES = {
    "ridge_weights": Exercise(
        lambda answer: answer(FMRI.copy(), PIXELS.copy(), 3.0),
        solve_ridge,
        {
            "You added α to every entry. It belongs on the diagonal only.": (
                lambda x, y, alpha: np.linalg.lstsq(x.T @ x + alpha, x.T @ y)[0]
            ),
            "Your penalty is α². The equation adds α itself.": (
                lambda fmri, pixels, alpha: solve_ridge(fmri, pixels, alpha**2)
            ),
        },
        "np.linalg.solve(A, B) gives A⁻¹B, and np.eye(n) is the identity.",
    ),
    "held_out": Exercise(
        lambda answer: answer(STIMULUS_INDICES.copy(), 1, 3),
        lambda stimulus_indices, fold, fold_count: stimulus_indices % fold_count == fold,
        {
            "You dealt out trials, so a stimulus lands on both sides. Deal out stimuli.": (
                lambda stimulus_indices, fold, fold_count: (
                    np.arange(len(stimulus_indices)) % fold_count == fold
                )
            ),
            "That marks the training trials.": (
                lambda stimulus_indices, fold, fold_count: stimulus_indices % fold_count != fold
            ),
        },
        "the remainder of the stimulus number, on division by the number of folds.",
    ),
    "patch_means": Exercise(
        lambda answer: answer(IMAGES.copy()),
        lambda images: (
            (images[:, :-1, :-1] + images[:, 1:, :-1] + images[:, :-1, 1:] + images[:, 1:, 1:]) / 4
        ),
        {
            "Your patches do not overlap. Slide by one pixel, not two.": (
                lambda images: images.reshape(3, 2, 2, 2, 2).mean(axis=(2, 4))
            ),
        },
        "add four shifted slices, such as images[:, 1:, :-1], and divide by 4.",
    ),
}
