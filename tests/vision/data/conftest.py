"""A small simulated copy of Dataset 1's raw runs."""

from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest

from voxelbridge import vision
from voxelbridge.vision.data.readers import miyawaki_files

GRID, VOXEL_COUNT = (4, 2, 2), 16
AFFINE = nib.affines.from_matvec(3 * np.eye(3), [-6, 0, 9])
FIGURES = vision.stimuli.block_patterns(4)
# The percent change that each pixel evokes in each voxel.
WEIGHTS = np.random.default_rng(0).uniform(0, 0.05, (100, VOXEL_COUNT))


def save_image(file, values):
    file.parent.mkdir(parents=True, exist_ok=True)
    volume = np.asarray(values, np.float32).T.reshape(*GRID, *np.shape(values)[:-1])
    nib.Nifti1Image(volume, AFFINE).to_filename(file)


def write_dataset(directory, validation_runs=(5, 6, 7, 8), transform=lambda bold: bold):
    """Write simulated runs. Each is symmetric in time, so detrending removes only its drift."""
    rng = np.random.default_rng(1)
    (directory / "label").mkdir(parents=True)
    for run in miyawaki_files.RUN_NAMES:
        figure_index = int(run[-2:]) % 2 + 2 * (int(run[-2:]) in validation_runs)
        image = FIGURES[figure_index] if "figure" in run else rng.integers(0, 2, (10, 10))
        labels, change = np.full((15, 100), -1), np.zeros((15, VOXEL_COUNT))
        labels[4:7], change[6:9] = image.ravel("F"), image.ravel() @ WEIGHTS
        bold = rng.uniform(300, 900, VOXEL_COUNT) * (1 + change / 100) + np.arange(-7, 8)[:, None]
        save_image(directory / f"func/data_{run}.nii.gz", transform(bold))
        np.savetxt(directory / f"label/data_{run}_label.csv", labels, "%d", ",")
    for index, name in enumerate(miyawaki_files.MASK_NAMES):
        is_inside = (np.arange(VOXEL_COUNT) == index - 1) | (name == "mask")
        save_image(directory / f"mask/{name}.nii.gz", is_inside)
    save_image(directory / "bg.nii.gz", np.arange(VOXEL_COUNT))
    return directory


def compute_expected_fmri(recording):
    return recording.images.reshape(-1, 100) @ WEIGHTS


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_MIRROR", str(tmp_path / "mirror"))
    return write_dataset(tmp_path / "mirror" / "miyawaki2008")


@pytest.fixture
def simulated_runs():
    return SimpleNamespace(
        write_dataset=write_dataset,
        compute_expected_fmri=compute_expected_fmri,
        save_image=save_image,
        voxel_count=VOXEL_COUNT,
        figures=FIGURES,
    )
