"""Bootstrap intervals for mean scores, and for differences between methods."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLE_COUNT = 4000


class Interval(NamedTuple):
    """A mean and its 95% confidence interval.

    Attributes
    ----------
    mean, low, high : float
        The estimate and the interval's bounds.
    """

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return format(self)

    def __format__(self, digits: str) -> str:
        return "{0:{3}} [{1:{3}}, {2:{3}}]".format(*self, digits or ".3f")

    @property
    def conclusion(self) -> str:
        """For a difference: "held" above zero, "reversed" below it, and else "not shown"."""
        return "held" if self.low > 0 else "reversed" if self.high < 0 else "not shown"


def mean_interval(values: ArrayLike, groups: ArrayLike | None = None) -> Interval:
    """Compute a percentile bootstrap interval of the mean.

    Parameters
    ----------
    values : array-like of shape (items,)
        Scores or, for a paired comparison, the difference of two methods' scores.
    groups : array-like of shape (items,), optional
        A label for each item. Whole groups are then resampled.

    Returns
    -------
    Interval
    """
    scores = np.asarray(values, dtype=float)
    if not np.isfinite(scores).all():
        raise ValueError("Some scores are NaN or infinite, so their mean has no interval.")
    labels = np.arange(len(scores)) if groups is None else np.asarray(groups)
    group_index = np.unique(labels, return_inverse=True)[1]
    sums, counts = np.bincount(group_index, scores), np.bincount(group_index)
    if len(counts) < 2:
        raise ValueError("An interval needs at least two scores, or two groups of scores.")
    low, high = stats.bootstrap(
        (sums, counts),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        n_resamples=RESAMPLE_COUNT,
        batch=200,
        method="percentile",
        rng=0,
    ).confidence_interval
    return Interval(float(scores.mean()), float(low), float(high))


def share_interval(hits: ArrayLike) -> Interval:
    """Compute Wilson's interval for a proportion. A bootstrap of 0 in 4 would have no width.

    Parameters
    ----------
    hits : array-like of bool, shape (items,)
        Whether each item is a success.

    Returns
    -------
    Interval
    """
    test = stats.binomtest(int(np.count_nonzero(hits)), int(np.size(hits)))
    return Interval(float(test.statistic), *map(float, test.proportion_ci(method="wilson")))


def compute_crossed_interval(values: ArrayLike, first: ArrayLike, second: ArrayLike) -> Interval:
    """Compute a bootstrap interval of the mean, resampling two crossed factors.

    Parameters
    ----------
    values : array-like of shape (items,)
        Scores.
    first, second : array-like of shape (items,)
        Each item's level of the two factors, such as its rater and its stimulus.

    Returns
    -------
    Interval
    """
    scores, rng = np.asarray(values, dtype=float), np.random.default_rng(0)
    rows, columns = (np.unique(np.asarray(f), return_inverse=True)[1] for f in (first, second))
    cells = np.zeros((2, rows.max() + 1, columns.max() + 1))  # sums, then counts
    for row, column, score in zip(rows, columns, scores, strict=True):
        cells[:, row, column] += score, 1
    row_weights, column_weights = (
        rng.multinomial(n, np.ones(n) / n, RESAMPLE_COUNT) for n in cells.shape[1:]
    )
    sums, counts = (row_weights @ cells * column_weights).sum(axis=2)
    low, high = np.quantile(sums[counts > 0] / counts[counts > 0], [0.025, 0.975])
    return Interval(float(scores.mean()), float(low), float(high))


def summarise(
    scores: Mapping[str, pd.DataFrame], groups: ArrayLike | None = None, minus: str | None = None
) -> pd.DataFrame:
    """Tabulate each method's mean scores, with their intervals.

    Parameters
    ----------
    scores : mapping of str to DataFrame of shape (items, scores)
        Each method's scores on the same items.
    groups : array-like of shape (items,), optional
        A label for each item. Whole groups are then resampled.
    minus : str, optional
        A method's name. Each row is then the paired difference from that method.

    Returns
    -------
    DataFrame of Interval, shape (methods, scores)
    """
    if minus is not None:
        scores = {f"{k} − {minus}": v - scores[minus] for k, v in scores.items() if k != minus}
    rows = [{name: mean_interval(t[name], groups) for name in t} for t in scores.values()]
    return pd.DataFrame(rows, index=list(scores))
