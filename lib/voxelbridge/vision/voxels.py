"""The tuning and reliability of single voxels."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from voxelbridge.vision.data.recording import TRIALS_PER_BLOCK, Recording
from voxelbridge.vision.standardisation import standardise


def stimulus_means(fmri: np.ndarray, stimulus_number: np.ndarray) -> np.ndarray:
    """Compute the mean response to each stimulus.

    Parameters
    ----------
    fmri : ndarray of shape (trials, voxels)
        The responses.
    stimulus_number : ndarray of shape (trials,)
        Each trial's stimulus.

    Returns
    -------
    ndarray of shape (stimuli, voxels)
        The means, in ascending order of `stimulus_number`.
    """
    _, rows, counts = np.unique(stimulus_number, return_inverse=True, return_counts=True)
    return sparse.csr_array((1 / counts[rows], (rows, np.arange(len(rows))))) @ fmri


def correlate_columns(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate each column of `first` with the same column of `second`.

    Parameters
    ----------
    first, second : ndarray of shape (rows, columns)
        The two sets of observations.

    Returns
    -------
    ndarray of shape (columns,)
        Pearson's r, which is 0 for a constant column.
    """
    return (standardise(first) * standardise(second)).mean(axis=0)


def split_half_reliability(recording: Recording) -> np.ndarray:
    """Correlate each voxel's mean responses in odd blocks with those in even blocks.

    Parameters
    ----------
    recording : Recording
        Trials with at least three stimuli that were each shown in two blocks.

    Returns
    -------
    ndarray of shape (voxels,)
        Pearson's r over stimuli.
    """
    labels, is_odd = recording.stimulus_number, recording.repetition // TRIALS_PER_BLOCK % 2 == 1
    if len(np.unique(labels[is_odd])) < 3:
        raise ValueError("Reliability needs three stimuli or more, each shown in two blocks.")
    halves = (is_odd, ~is_odd & np.isin(labels, labels[is_odd]))
    return correlate_columns(*(stimulus_means(recording.fmri[h], labels[h]) for h in halves))


def repeated_trials(recording: Recording) -> Recording:
    """Select the trials of stimuli that were shown in two blocks or more.

    With fewer than three such stimuli, clusters of similar images are treated as repeats.

    Parameters
    ----------
    recording : Recording
        The trials to select from.

    Returns
    -------
    Recording
        The selected trials. If images were clustered, each is replaced by its cluster's mean.
    """
    labels, images = recording.stimulus_number, recording.images
    if _count_repeated_labels(labels) < 3:
        stride = -(-max(images.shape[1:3]) // 25)
        pixels = images[:, ::stride, ::stride].reshape(len(labels), -1)
        cluster_count = min(10, max(3, len(labels) // 8), labels.max() + 1)
        labels = KMeans(cluster_count, n_init=3, random_state=0).fit_predict(pixels)
        if _count_repeated_labels(labels) < 3:
            raise ValueError("There are too few repeated or similar images to measure reliability.")
        means = stimulus_means(images.reshape(len(labels), -1), labels)
        images = means[labels].reshape(images.shape).astype(np.float32)
        name = f"{recording.name}, with groups of similar images standing in for repeats"
        stimuli = np.char.mod("group %d", labels + 1)
        recording = replace(recording, name=name, images=images, stimuli=stimuli)
    is_repeated = np.bincount(labels)[labels] >= 2 * TRIALS_PER_BLOCK
    return recording.with_trials(np.flatnonzero(is_repeated))


def pixel_weights(fmri: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Correlate each voxel with each pixel's brightness.

    Parameters
    ----------
    fmri : ndarray of shape (trials, voxels)
        The responses.
    images : ndarray of shape (trials, height, width[, 3])
        The stimuli. Colour channels are averaged.

    Returns
    -------
    ndarray of shape (voxels, height, width)
        Pearson's r over trials.
    """
    brightness = images.mean(axis=3) if images.ndim == 4 else images
    pixels = standardise(brightness.reshape(len(images), -1).astype(float))
    return (standardise(fmri).T @ pixels / len(fmri)).reshape(-1, *images.shape[1:3])


def _count_repeated_labels(labels: np.ndarray) -> int:
    return int(np.sum(np.bincount(labels) >= 2 * TRIALS_PER_BLOCK))
