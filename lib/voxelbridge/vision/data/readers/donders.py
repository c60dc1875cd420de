"""The handwritten digits and characters that the Donders repository holds."""

from pathlib import Path

import numpy as np

from voxelbridge.vision.data.readers.masks import merge_area_parts
from voxelbridge.vision.data.readers.matlab import read_mat, reshape_images
from voxelbridge.vision.data.recording import Recording

TEST_TRIALS = [*range(45, 50), *range(95, 100)]


def read_digits(file: Path) -> Recording:
    """Read 69dataset.mat, the paper's Dataset 2, in which X is the images and Y the fMRI."""
    variables = read_mat(file, "X", "Y", "labels", "prior", "funloc", "masks")
    pixels, fmri, labels, prior, names, masks = variables
    volumes = masks if len(masks) == len(names) else np.moveaxis(masks, -1, 0)
    # The first mask selects the columns of Y. It is not an area.
    columns, *areas = (volume.ravel("F") > 0 for volume in volumes)
    if (count := columns.sum()) != fmri.shape[1]:
        raise ValueError(f"{file} has {fmri.shape[1]} voxels, but its first mask has {count}.")
    parts = {str(name).strip(): area[columns] for name, area in zip(names[1:], areas, strict=True)}
    kinds = np.where(labels == 1, "six", "nine")
    return Recording.from_arrays(
        fmri,
        reshape_images(pixels, 28),
        name="digits",
        stimuli=[f"{kind} {row + 1}" for row, kind in enumerate(kinds)],
        kinds=kinds,
        areas=merge_area_parts(parts),
        is_test=np.isin(np.arange(len(fmri)), TEST_TRIALS),
        unpaired=reshape_images(prior, 28),
    )


def read_characters(directory: Path, subject: int) -> Recording:
    """Read one of the three participants of the paper's Dataset 3, handwritten letters."""
    subject_directory = directory / f"sub-{subject:02d}"
    if not subject_directory.is_dir():
        available = ", ".join(sorted(path.name for path in directory.glob("sub-*"))) or "none"
        raise FileNotFoundError(f"{directory} has no subject {subject}. It has: {available}.")
    [pixels] = read_mat(directory / "Y_brains.mat", "Y")
    [labels] = read_mat(directory / "labels.mat", "L")
    train, test = read_mat(directory / "train_testset.mat", "trainidx", "testidx")
    [v1] = read_mat(subject_directory / f"XS{subject:02d}_V1.mat", "X")
    [v2] = read_mat(subject_directory / f"XS{subject:02d}_V2.mat", "X_V2")
    if len(v1) != len(v2):
        raise ValueError(f"{subject_directory} has {len(v1)} trials for V1 but {len(v2)} for V2.")
    trials = np.arange(1, len(pixels) + 1)  # MATLAB counts from 1
    if sorted([*train, *test]) != trials.tolist():
        raise ValueError(f"trainidx and testidx must partition the trials 1 to {len(pixels)}.")
    in_v1 = np.repeat([True, False], [v1.shape[1], v2.shape[1]])
    return Recording.from_arrays(
        np.hstack([v1, v2]),
        reshape_images(pixels, 56),
        name=f"characters, subject {subject}",
        stimuli=[f"character {trial}" for trial in trials],
        kinds=[f"class {label}" for label in labels],
        areas={"V1": in_v1, "V2": ~in_v1},
        is_test=np.isin(trials, test),
    )
