"""Per-trial similarity between reconstructions and their stimuli."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage, stats
from skimage import color, transform
from skimage.metrics import structural_similarity
from sklearn.metrics import euclidean_distances

from voxelbridge.vision.arrays import factorise_images, validate_images

SSIM_SIDE = 100
SSIM_OPTIONS = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
COLOUR_BLUR_SIGMA = 0.15  # as a fraction of the image's side, which keeps colour and removes edges
TIE_TOLERANCE = 1e-9  # correlations that differ only by rounding error are tied


def pcc(reconstructions: ArrayLike, images: ArrayLike) -> np.ndarray:
    """Compute Pearson's correlation over pixels.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.

    Returns
    -------
    ndarray of shape (trials,)
        The correlations. A constant image correlates 0 with every image.
    """
    predictions, targets = _validate_inputs(reconstructions, images)
    return (_normalise_images(predictions) * _normalise_images(targets)).sum(axis=1)


def ssim(reconstructions: ArrayLike, images: ArrayLike, side: int = SSIM_SIDE) -> np.ndarray:
    """Compute the structural similarity, with a Gaussian window of σ 1.5.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.
    side : int, default 100
        Images are resized to `side` × `side`, which affects the score strongly. Small images are
        enlarged by repeating pixels.

    Returns
    -------
    ndarray of shape (trials,)
        The similarities.
    """
    predictions, targets = _validate_inputs(reconstructions, images)
    order = int(min(targets.shape[1:3]) > side)
    options = {"data_range": 1, "channel_axis": 2 if targets.ndim == 4 else None, **SSIM_OPTIONS}

    def compare(*pair: np.ndarray) -> float:
        resized = (transform.resize(image.astype(float), (side, side), order) for image in pair)
        return structural_similarity(*resized, **options)

    return np.array(list(map(compare, predictions, targets)))


def pix_com(
    reconstructions: ArrayLike, images: ArrayLike, kinds: ArrayLike | None = None
) -> np.ndarray:
    """Compute the pairwise identification accuracy by pixel correlation.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.
    kinds : array-like of shape (trials,), optional
        Each trial's type of stimulus. If given, distractors are of the trial's own kind only.

    Returns
    -------
    ndarray of shape (trials,)
        The fraction of the other distinct stimuli that correlate less with the reconstruction than
        its target does. Chance is 0.5, and ties count as errors.
    """
    predictions, candidates, labels = _find_candidates(reconstructions, images)
    return _compute_pairwise_accuracy(_correlate_images(predictions, candidates), labels, kinds)


def identification(reconstructions: ArrayLike, images: ArrayLike, ways: int) -> np.ndarray:
    """Compute the n-way identification accuracy, exactly, over all sets of distractors.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.
    ways : int
        The number of candidates, from 2 to the number of distinct stimuli.

    Returns
    -------
    ndarray of shape (trials,)
        The probability that the target correlates best with the reconstruction.
    """
    distractor_count = factorise_images(validate_images(images)).max()
    if not 2 <= ways <= distractor_count + 1:
        raise ValueError(f"ways={ways} is outside 2..{distractor_count + 1}, the stimulus count.")
    ranks = np.rint(pix_com(reconstructions, images) * distractor_count).astype(int)
    return stats.hypergeom.pmf(ways - 1, distractor_count, ranks, ways - 1)


def permutation_test(
    reconstructions: ArrayLike, images: ArrayLike, shuffles: int = 2000, seed: int = 0
) -> tuple[float, np.ndarray]:
    """Test the mean Pix-Com against chance.

    Labels are permuted between whole stimuli, because one stimulus's repeats are not independent.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.
    shuffles : int, default 2000
        The number of permutations.
    seed : int, default 0
        Seeds the permutations.

    Returns
    -------
    p_value : float
        One-sided.
    null : ndarray of shape (shuffles,)
        The mean Pix-Com under each permutation.
    """
    predictions, candidates, labels = _find_candidates(reconstructions, images)
    similarity, count = _correlate_images(predictions, candidates), len(candidates)
    ranks = np.array([np.searchsorted(np.sort(row), row - TIE_TOLERANCE) for row in similarity])
    rng, trials = np.random.default_rng(seed), np.arange(len(labels))
    null = np.array([ranks[trials, rng.permutation(count)[labels]].mean() for _ in range(shuffles)])
    p_value = (1 + np.sum(null >= ranks[trials, labels].mean())) / (1 + shuffles)
    return float(p_value), null / (count - 1)


def structure_and_colour(reconstructions: ArrayLike, images: ArrayLike) -> pd.DataFrame:
    """Compute the pairwise identification accuracy by lightness and by colour separately.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.

    Returns
    -------
    DataFrame
        A row for each trial. "structure" is Pix-Com on CIELAB lightness. For colour images only,
        "colour" identifies by Euclidean distance in blurred (a*, b*).
    """
    predictions, candidates, labels = _find_candidates(reconstructions, images)
    if predictions.ndim == 3:
        in_rgb = map(color.gray2rgb, (predictions, candidates[labels]))
        return structure_and_colour(*in_rgb)[["structure"]]
    lab = [color.rgb2lab(rgb.astype(float)) for rgb in (predictions, candidates)]
    sigma = (0, *(COLOUR_BLUR_SIGMA * np.array(predictions.shape[1:3])), 0)
    chroma = [ndimage.gaussian_filter(x[..., 1:], sigma).reshape(len(x), -1) for x in lab]
    structure = _compute_pairwise_accuracy(_correlate_images(*(x[..., 0] for x in lab)), labels)
    colour = _compute_pairwise_accuracy(-euclidean_distances(*chroma), labels)
    return pd.DataFrame({"structure": structure, "colour": colour})


def score_images(
    reconstructions: ArrayLike, images: ArrayLike, kinds: ArrayLike | None = None
) -> pd.DataFrame:
    """Compute the paper's three scores for each trial.

    Parameters
    ----------
    reconstructions, images : array-like of shape (trials, height, width[, 3])
        The predictions and their targets, in 0..1.
    kinds : array-like of shape (trials,), optional
        Each trial's type of stimulus.

    Returns
    -------
    DataFrame
        A row for each trial, with "PCC", "SSIM", "Pix-Com" and, with `kinds`, "Pix-Com, same kind".
    """
    metrics: dict[str, Callable] = {"PCC": pcc, "SSIM": ssim, "Pix-Com": pix_com}
    scores = {name: metric(reconstructions, images) for name, metric in metrics.items()}
    if kinds is not None:
        scores["Pix-Com, same kind"] = pix_com(reconstructions, images, kinds)
    return pd.DataFrame(scores)


def _find_candidates(reconstructions: ArrayLike, images: ArrayLike) -> tuple[np.ndarray, ...]:
    """Return the predictions, the distinct stimuli, and each trial's index among those."""
    predictions, targets = _validate_inputs(reconstructions, images)
    labels = factorise_images(targets)
    if not labels.any():
        raise ValueError("Identification needs at least two different stimuli in images.")
    return predictions, targets[np.unique(labels, return_index=True)[1]], labels


def _compute_pairwise_accuracy(
    similarity: np.ndarray, labels: np.ndarray, kinds: ArrayLike | None = None
) -> np.ndarray:
    is_distractor = labels[:, None] != np.arange(similarity.shape[1])  # (trials, candidates)
    if kinds is not None:
        kinds = np.asarray(kinds)
        is_distractor &= kinds[:, None] == kinds[np.unique(labels, return_index=True)[1]]
    if not is_distractor.any(axis=1).all():
        raise ValueError("Same-kind Pix-Com needs at least two different stimuli of each kind.")
    is_lower = similarity < similarity[np.arange(len(labels)), labels][:, None] - TIE_TOLERANCE
    return (is_lower & is_distractor).sum(axis=1) / is_distractor.sum(axis=1)


def _correlate_images(predictions: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return Pearson's r for every pair, as (predictions, candidates)."""
    return _normalise_images(predictions) @ _normalise_images(candidates).T


def _normalise_images(images: np.ndarray) -> np.ndarray:
    """Flatten, centre and scale each image to unit norm. A constant image becomes zeros."""
    pixels = images.reshape(len(images), -1).astype(float)
    pixels -= pixels.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(pixels, axis=1, keepdims=True)
    return pixels / np.where(norms > TIE_TOLERANCE, norms, np.inf)


def _validate_inputs(reconstructions: ArrayLike, images: ArrayLike) -> tuple[np.ndarray, ...]:
    predictions = validate_images(reconstructions, "reconstructions")
    if predictions.shape != (targets := validate_images(images)).shape:
        raise ValueError(f"reconstructions are {predictions.shape}, but images {targets.shape}.")
    return predictions, targets
