"""A small simulated experiment, write_files to disk in every supported layout."""

from pathlib import Path
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from voxelbridge import vision

AFFINE = np.diag([3.0, 3, 3, 1])
GRID = (4, 5, 3)


def simulate_trials(images):
    return vision.SimulatedParticipant(60).view(images), images


def flatten_column_major(images):
    return np.array([image.ravel(order="F") for image in images])


def build_cell_array(items):
    array = np.empty(len(items), dtype=object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def save_volume(path, values):
    """`values` is (60,) or (volumes, 60), in C order over the grid."""
    path.parent.mkdir(exist_ok=True)
    volume = np.asarray(values, dtype=np.float32).T.reshape(*GRID, *np.shape(values)[:-1])
    nib.Nifti1Image(volume, AFFINE).to_filename(path)


def write_miyawaki(directory):
    random = np.random.default_rng(0).integers(0, 2, (20, 10, 10)).repeat(3, axis=0)
    fmri, images = simulate_trials(
        np.vstack([random, np.tile(vision.stimuli.block_patterns(10), (8, 1, 1))])
    )
    savemat(
        directory / "V1_raw_random.mat",
        {"I": flatten_column_major(images[:60]).T, "R": fmri[:60].T},
    )
    savemat(
        directory / "V1_mean_figure.mat",
        {"I2": flatten_column_major(images[60:]).T, "R2": fmri[60:].T},
    )
    return fmri, images, range(60, 140), {"V1": range(60)}


def write_runs(directory):
    random = np.random.default_rng(0).integers(0, 2, (24, 10, 10))
    fmri, images = simulate_trials(
        np.vstack([random, np.tile(vision.stimuli.block_patterns(6), (4, 1, 1))])
    )
    (directory / "label").mkdir()
    for run, name in enumerate(["random_run01", "random_run02", "figure_run01", "figure_run02"]):
        labels, volumes = np.full((12 * 5 + 4, 100), -1), np.zeros((12 * 5 + 4, 60))
        for block in range(12):
            start = 2 + 5 * block
            labels[start : start + 3] = flatten_column_major(images)[12 * run + block]
            volumes[start + 2 : start + 5] = fmri[12 * run + block]
        drift = 500 + 0.5 * np.arange(len(volumes))[:, None]
        save_volume(directory / "func" / f"data_{name}.nii.gz", volumes + drift)
        np.savetxt(directory / "label" / f"data_{name}_label.csv", labels, "%d", ",")
    save_volume(directory / "mask" / "mask.nii.gz", np.ones(60))
    for index, part in enumerate(["V1d", "V1v", "V2d", "V2v", "V3", "VP", "V3A", "V4v"]):
        for side_index, side in enumerate(["LH", "RH"]):
            save_volume(
                directory / "mask" / f"{side}{part}.nii.gz",
                np.arange(60) // 3 == 2 * index + side_index,
            )
    return fmri, images, range(24, 48), {"V1": range(12), "V3": range(24, 36), "V4": range(42, 48)}


def write_digits(directory):
    fmri, images = simulate_trials(vision.stimuli.random_strokes(100, (28, 28)))
    indices = np.arange(120).reshape((4, 5, 6), order="F")
    masks = [indices % 2 == 0, indices < 40, (indices >= 30) & (indices < 80), indices >= 100]
    prior = np.vstack([images[45:46], vision.stimuli.random_strokes(20, (28, 28), seed=1)])
    variables = {
        "X": (255 * flatten_column_major(images)).astype(np.uint8),
        "Y": fmri,
        "labels": np.repeat([[1], [2]], 50, axis=0),
        "prior": (255 * flatten_column_major(prior)).astype(np.uint8),
        "funloc": build_cell_array(["all", "V1", "LV2d", "RV2v"]),
        "masks": build_cell_array([mask.astype(np.uint8) for mask in masks]),
    }
    savemat(directory / "69dataset.mat", variables)
    areas = {"V1": range(20), "V2": [*range(15, 40), *range(50, 60)]}
    return fmri, images, [*range(45, 50), *range(95, 100)], areas


def write_characters(directory):
    fmri, images = simulate_trials(vision.stimuli.random_strokes(60, (56, 56)))
    trials = np.arange(1, 61)
    savemat(directory / "Y_brains.mat", {"Y": flatten_column_major(images)})
    savemat(directory / "labels.mat", {"L": trials[:, None] % 6 + 1})
    split = {"trainidx": trials[trials % 5 > 0], "testidx": trials[trials % 5 == 0]}
    savemat(directory / "train_testset.mat", split)
    for subject in (1, 2):
        subject_directory = directory / f"sub-0{subject}"
        subject_directory.mkdir()
        savemat(subject_directory / f"XS0{subject}_V1.mat", {"X": subject * fmri[:, :25]})
        savemat(subject_directory / f"XS0{subject}_V2.mat", {"X_V2": subject * fmri[:, 25:]})
    return fmri, images, range(4, 60, 5), {"V1": range(25), "V2": range(25, 60)}


def write_god(directory, ids=None, names=None, train_count=48):
    import bdpy

    if ids is None:
        ids = np.array([float(f"{1621127 + n}.{10 * n + 10:06d}") for n in range(60)])
        names = [f"n0{1621127 + n}_{10 * n + 10}.JPEG" for n in range(60)]
    fmri, images = simulate_trials(vision.stimuli.colour_scenes(len(ids), (12, 12)))
    (directory / "images").mkdir()
    for name, image in zip(names, images, strict=True):
        Image.fromarray(np.rint(255 * image).astype(np.uint8)).save(
            directory / "images" / name, "png"
        )
    test = len(ids) - train_count
    data = bdpy.BData()
    data.add(np.repeat([[1], [2], [2], [3]], [train_count, test, test, 2], axis=0), "DataType")
    data.add(
        np.vstack([fmri[:train_count], fmri[train_count:] - 1, fmri[train_count:] + 1, fmri[:2]]),
        "VoxelData",
    )
    data.add(np.r_[ids, ids[train_count:], ids[-2:]][:, None], "stimulus_id")
    areas = {
        name: range(8 * n, 8 * n + 8)
        for n, name in enumerate(["V1", "V2", "V3", "V4", "LOC", "FFA", "PPA"])
    }
    areas |= {"HVC": range(32, 56), "VC": range(60)}
    for name, voxels in areas.items():
        data.add_metadata(f"ROI_{name}", 1.0 * np.isin(np.arange(60), voxels), where="VoxelData")
    data.save(str(directory / "Subject1.h5"))
    return fmri, images, range(train_count, len(ids)), areas


def write_npz(directory):
    fmri, images = simulate_trials(vision.stimuli.colour_scenes(50, (9, 14)))
    as_bytes = np.rint(255 * images).astype(np.uint8)
    np.savez(
        directory / "mine.npz",
        fmri=fmri,
        images=as_bytes,
        area_V1=np.arange(60) < 20,
        area_V2=[30, 31, 40],
    )
    return fmri, images, None, {"V1": range(20), "V2": [30, 31, 40]}


def write_nifti(directory):
    patterns = vision.stimuli.block_patterns(12)
    fmri, images = simulate_trials(np.tile(patterns, (4, 1, 1)))
    (directory / "images").mkdir()
    for index, image in enumerate(patterns):
        Image.fromarray(image > 0).save(directory / "images" / f"pattern {index}.png")
    rows = [f"pattern {t % 12}.png,{'test' if t % 12 > 8 else 'train'}" for t in range(48)]
    (directory / "trials.csv").write_text("\n".join(["image,split", *rows, ""]), encoding="utf-8")
    save_volume(directory / "betas.nii.gz", fmri)
    save_volume(directory / "masks" / "V1.nii.gz", np.arange(60) < 35)
    save_volume(directory / "masks" / "V2.nii.gz", np.arange(60) >= 30)
    return (
        fmri,
        images,
        [t for t in range(48) if t % 12 > 8],
        {"V1": range(35), "V2": range(30, 60)},
    )


WRITERS = {
    "miyawaki": write_miyawaki,
    "miyawaki-areas": write_runs,
    "digits": write_digits,
    "characters": write_characters,
    "god": write_god,
    "npz": write_npz,
    "nifti": write_nifti,
}


@pytest.fixture
def write_layout(tmp_path):
    """write_layout(layout) writes files to `.directory`, and returns the arrays that they hold."""

    def write_files(layout, **options):
        directory = Path(tmp_path, "mes données")
        directory.mkdir()
        fmri, images, test, areas = WRITERS[layout](directory, **options)
        return SimpleNamespace(
            layout=layout, directory=directory, fmri=fmri, images=images, test=test, areas=areas
        )

    return write_files


@pytest.fixture(params=WRITERS)
def each_layout(request, write_layout):
    expected = write_layout(request.param)
    expected.folder = expected.directory
    return expected
