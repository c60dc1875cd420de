"""Solutions, tests and hints for lesson 06: metrics for reconstructions."""

import numpy as np
from scipy import special

from voxelbridge.classroom.checks import Exercise
from voxelbridge.vision import metrics

IMAGES, PREDICTIONS = np.random.default_rng(0).random((2, 3, 4, 4))


EXERCISES = {
    "pcc": Exercise(
        lambda answer: answer(PREDICTIONS[0].copy(), IMAGES[0].copy()),
        lambda prediction, target: metrics.pcc(prediction[None], target[None])[0],
        {
            "That is the cosine. Subtract each image's mean first.": (
                lambda prediction, target: (
                    (prediction * target).sum()
                    / np.linalg.norm(prediction)
                    / np.linalg.norm(target)
                )
            ),
            "corrcoef took each row as a variable. Flatten both images.": (
                lambda prediction, target: np.corrcoef(prediction, target)[0, 1]
            ),
        },
        "flatten both images; np.corrcoef returns a 2 × 2 matrix.",
    ),
    "line_up": Exercise(
        lambda answer: [
            answer(win_count, 9, candidate_count)
            for win_count, candidate_count in ((7, 2), (7, 4), (2, 5))
        ],
        lambda win_count, distractor_count, candidate_count: (
            special.comb(win_count, candidate_count - 1)
            / special.comb(distractor_count, candidate_count - 1)
        ),
        {
            "You drew rivals with replacement. A line-up holds each at most once.": (
                lambda win_count, distractor_count, candidate_count: (
                    (win_count / distractor_count) ** (candidate_count - 1)
                )
            ),
            "One place in the line-up is the true stimulus, so it has n − 1 rivals.": (
                lambda win_count, distractor_count, candidate_count: (
                    special.comb(win_count, candidate_count)
                    / special.comb(distractor_count, candidate_count)
                )
            ),
        },
        "math.comb(a, b) counts the ways to choose b things from a.",
    ),
    "p_value": Exercise(
        lambda answer: answer(0.7, np.array([0.4, 0.7, 0.5, 0.9, 0.6, 0.3, 0.5])),
        lambda observed, null: (1 + (null >= observed).sum()) / (1 + len(null)),
        {
            "Count the observed labelling as one of the shuffles, or p could be 0.": (
                lambda observed, null: (null >= observed).mean()
            ),
            "A shuffle that ties is as good as the observed score. Use >=.": (
                lambda observed, null: (1 + (null > observed).sum()) / (1 + len(null))
            ),
        },
        "add one to the count of shuffles that do at least as well, and one to their number.",
    ),
}
