"""Solutions, tests and hints for lesson 11: metrics for brain maps."""

import numpy as np

from voxelbridge.classroom.checks import Exercise, compute_checksum
from voxelbridge.intervals import Interval
from voxelbridge.literature import metrics

MAP_VALUES = np.array([0, 0, 0.0005, 0.2, 0.9, 0.4, 1.0, 0.1, 0.7, 0, 0.3, 0.6, -0.5])
MASKS = np.array([1, 1, 1, 0, 0, 0], bool), np.array([0, 1, 1, 1, 1, 0], bool)
INTERVALS = [(0.1, 0.3), (-0.1, 0.5), (-0.4, -0.2), (-0.5, 0.1), (0.0, 0.0)]


def classify_interval(low: float, high: float) -> str:
    return Interval((low + high) / 2, low, high).conclusion


EXERCISES = {
    "retain": Exercise(
        lambda answer: np.array([answer(MAP_VALUES.copy(), percent) for percent in (100, 50, 30)]),
        metrics.retain,
        {
            "You took a share of all voxels. Take a share of those above the floor.": (
                lambda values, percent: (
                    np.argsort(np.argsort(-values)) < np.ceil(len(values) * percent / 100)
                )
            ),
        },
        "count the voxels above the floor, round that share of them up, and keep that many.",
    ),
    "iou": Exercise(
        lambda answer: answer(*map(np.copy, MASKS)),
        lambda first, second: (first & second).sum() / (first | second).sum(),
        {
            "That is Dice. IoU divides the intersection by the union.": (
                lambda first, second: 2 * (first & second).sum() / (first.sum() + second.sum())
            ),
            "The shared voxels are counted twice below the line. Use |.": (
                lambda first, second: (first & second).sum() / (first.sum() + second.sum())
            ),
        },
        "count first & second, and count first | second.",
    ),
    "verdict": Exercise(
        lambda answer: compute_checksum([answer(*interval) for interval in INTERVALS]),
        classify_interval,
        {
            "An interval that spans zero shows neither a gain nor a loss.": (
                lambda low, high: "held" if low + high > 0 else "reversed"
            ),
            "An interval wholly below zero is more than no evidence: the claim is reversed.": (
                lambda low, _: "held" if low > 0 else "not shown"
            ),
        },
        'return "held" if low > 0, "reversed" if high < 0, and otherwise "not shown".',
    ),
}
