"""Scores of predicted maps against the studies' own. Ties always count against a prediction."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

TOP_FRACTION = 0.1
ACTIVE_THRESHOLD = 0.001
RECALL_RANK = 10
TOLERANCE = 1e-5  # correlations closer than this are tied, and smaller relative residuals are zero
MAP_BATCH_SIZE = 256  # bounds the memory for copies
RETENTION_PERCENTS = tuple(range(100, 0, -10))
RETENTION_METRICS = ("AUC", "Dice", "IoU")


def score_maps(predicted: ArrayLike, targets: ArrayLike, mean_map: ArrayLike) -> pd.DataFrame:
    """Score each study's predicted map.

    Parameters
    ----------
    predicted, targets : array-like, shape (studies, voxels)
        For at least two studies.
    mean_map : array-like, shape (voxels,)
        The mean *training* map. It is regressed out before the targets are ranked.

    Returns
    -------
    DataFrame
        A row per study. "r" is Pearson's correlation, and "Dice" the overlap of the top 10% of
        voxels. "match" is the pairwise identification accuracy: the fraction of other targets that
        correlate less with the prediction than its own. "recall@10" is 1 if that is in the top 10.
    """
    predictions, targets = _validate_pair(predicted, targets)
    direction = normalise_maps(np.asarray(mean_map, dtype=np.float32)[None])[0]
    residuals, ranks = np.empty_like(targets), np.empty(len(targets), dtype=int)
    for rows in gen_batches(len(targets), MAP_BATCH_SIZE):
        residuals[rows] = normalise_maps(targets[rows], confound=direction)
    for rows in gen_batches(len(targets), MAP_BATCH_SIZE):
        similarity = normalise_maps(predictions[rows], confound=direction) @ residuals.T
        ranks[rows] = (similarity >= similarity.diagonal(rows.start)[:, None] - TOLERANCE).sum(1)
    match, recall = (len(targets) - ranks) / (len(targets) - 1), 1.0 * (ranks <= RECALL_RANK)
    return _score_overlap(predictions, targets).assign(**{"match": match, "recall@10": recall})


def score_mean_map(targets: ArrayLike, mean_map: ArrayLike) -> pd.DataFrame:
    """Score the baseline that predicts the mean map for every study.

    Parameters
    ----------
    targets : array-like, shape (studies, voxels)
    mean_map : array-like, shape (voxels,)
        The mean training map.

    Returns
    -------
    DataFrame
        As from `score_maps`. The baseline cannot rank studies, so match and recall@10 are chance.
    """
    predictions, targets = _validate_pair(np.broadcast_to(mean_map, np.shape(targets)), targets)
    chance = {"match": 0.5, "recall@10": min(1.0, RECALL_RANK / len(targets))}
    return _score_overlap(predictions, targets).assign(**chance)


def score_retention(
    predicted: ArrayLike, targets: ArrayLike, percents: Sequence[int] = RETENTION_PERCENTS
) -> pd.DataFrame:
    """Compute the paper's AUC, Dice and IoU over each map's strongest voxels.

    AUC ranks the prediction, with the voxels that `retain` drops set to zero, against the
    retained voxels of the target.

    Parameters
    ----------
    predicted, targets : array-like, shape (studies, voxels)
        For at least two studies.
    percents : sequence of int, default (100, 90, ..., 10)
        Percentages of the active voxels to retain, each above 0 and at most 100.

    Returns
    -------
    DataFrame
        A row per study, and columns such as "AUC@100", "Dice@20" and "IoU@10".
    """
    if not all(0 < percent <= 100 for percent in percents):
        raise ValueError(f"percents must be above 0 and at most 100, not {list(percents)}.")
    pairs = zip(*_validate_pair(predicted, targets), strict=True)
    columns = [f"{metric}@{percent}" for percent in percents for metric in RETENTION_METRICS]
    return pd.DataFrame([_score_retained(*pair, percents) for pair in pairs], columns=columns)


def retain(values: np.ndarray, percent: float) -> np.ndarray:
    """Select the strongest of a map's active voxels: those above 0.001 of its maximum.

    Parameters
    ----------
    values : ndarray, shape (voxels,)
    percent : float
        The percentage of the active voxels to retain.

    Returns
    -------
    ndarray of bool, shape (voxels,)
        Voxels that tie across the threshold are all excluded.
    """
    return values > _compute_cutoffs(np.sort(values), [percent])[0]


def correlate_maps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute Pearson's r between corresponding rows.

    Parameters
    ----------
    first, second : ndarray, shape (maps, voxels)

    Returns
    -------
    ndarray, shape (maps,)
        0 where either map is constant.
    """
    return np.einsum("ij,ij->i", normalise_maps(first), normalise_maps(second))


def dice(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the Dice coefficient along the last axis.

    Parameters
    ----------
    first, second : ndarray of bool, shape (..., voxels)

    Returns
    -------
    ndarray, shape (...)
        0 for disjoint sets, and 1 for equal ones.
    """
    return 2 * (first & second).sum(axis=-1) / (first.sum(axis=-1) + second.sum(axis=-1))


def normalise_maps(maps: np.ndarray, confound: np.ndarray | None = None) -> np.ndarray:
    """Centre each row, project out the unit vector `confound`, and scale to norm 1 (or 0)."""
    centred = maps - maps.mean(axis=1, keepdims=True)
    if confound is not None:
        centred -= np.outer(centred @ confound, confound)
    norms, input_norms = (np.sqrt(np.einsum("ij,ij->i", rows, rows)) for rows in (centred, maps))
    return centred / np.where(norms > TOLERANCE * input_norms, norms, np.inf)[:, None]


def _score_overlap(predictions: np.ndarray, targets: np.ndarray) -> pd.DataFrame:
    top_count, scores = round(TOP_FRACTION * targets.shape[1]), np.empty((len(targets), 2))
    for rows in gen_batches(len(targets), MAP_BATCH_SIZE):
        active = _select_top(targets[rows], top_count) & (targets[rows] > ACTIVE_THRESHOLD)
        hits = (_select_top(predictions[rows], top_count) & active).sum(axis=1)
        scores[rows, 0] = correlate_maps(predictions[rows], targets[rows])
        # A prediction's size counts as `top_count`, even where ties leave it fewer voxels.
        scores[rows, 1] = 2 * hits / (top_count + active.sum(axis=1))
    return pd.DataFrame(scores, columns=["r", "Dice"])


def _select_top(maps: np.ndarray, count: int) -> np.ndarray:
    """Mark the voxels of each map that exceed its (`count` + 1)-th highest value."""
    return maps > np.partition(maps, -count - 1, axis=1)[:, [-count - 1]]


def _score_retained(prediction: np.ndarray, target: np.ndarray, percents: Sequence[int]) -> list:
    """Return one study's AUC, Dice and IoU at each of `percents`, as a flat list."""
    ordered, target_cutoffs = np.sort(prediction), _compute_cutoffs(np.sort(target), percents)
    active = target > target_cutoffs.min()
    prediction, target = prediction[active], target[active]
    ranks = (ordered.searchsorted(prediction) + ordered.searchsorted(prediction, "right") + 1) / 2
    cutoffs, scores = _compute_cutoffs(ordered, percents), []
    for cutoff, target_cutoff in zip(cutoffs, target_cutoffs, strict=True):
        zeroed = int(ordered.searchsorted(cutoff, "right"))
        is_positive, is_retained = target > target_cutoff, prediction > cutoff
        positives, hits = int(is_positive.sum()), int((is_positive & is_retained).sum())
        # The Mann-Whitney U statistic, in which all the zeroed voxels share one mean rank.
        rank_sum = ranks[is_positive & is_retained].sum() + (positives - hits) * (zeroed + 1) / 2
        pair_count = positives * (len(ordered) - positives)
        auc = (rank_sum - positives * (positives + 1) / 2) / pair_count if pair_count else 0.5
        total_size = max(1, positives + len(ordered) - zeroed)
        scores += [auc, 2 * hits / total_size, hits / (total_size - hits)]
    return scores


def _compute_cutoffs(sorted_map: np.ndarray, percents: Sequence[float]) -> np.ndarray:
    """Return, for each of `percents`, the value that a voxel must exceed to be retained."""
    floor = ACTIVE_THRESHOLD * max(sorted_map[-1], 0)
    active = sorted_map[sorted_map > floor]
    dropped_counts = len(active) - np.ceil(np.multiply(percents, len(active)) / 100).astype(int)
    return np.concatenate([[floor], active]).astype(sorted_map.dtype)[dropped_counts]


def _validate_pair(predictions: ArrayLike, targets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    predictions, targets = np.asarray(predictions, np.float32), np.asarray(targets, np.float32)
    if predictions.shape != targets.shape or targets.ndim != 2 or len(targets) < 2:
        raise ValueError(
            "predicted and targets must both have shape (studies, voxels), for two studies or "
            f"more. Their shapes are {predictions.shape} and {targets.shape}."
        )
    if not np.isfinite([predictions.min(), predictions.max(), targets.min(), targets.max()]).all():
        raise ValueError("predicted or targets holds NaN or infinite values.")
    return predictions, targets
