"""Loading a recording by name or by path."""

from functools import partial
from pathlib import Path

from voxelbridge.core import downloads
from voxelbridge.core.paths import get_cache_directory
from voxelbridge.core.settings import format_unknown_name
from voxelbridge.vision.data.readers import (
    donders,
    god,
    miyawaki,
    miyawaki_files,
    miyawaki_runs,
    user_files,
)
from voxelbridge.vision.data.recording import Recording
from voxelbridge.vision.data.simulated_datasets import simulate_dataset

# These may not be redistributed, so they are never downloaded.
RESTRICTED_DATASETS = {
    "digits": "Apply for it at https://hdl.handle.net/11633/di.dcc.DSC_2018.00112_485",
    "characters": "Get it from https://doi.org/10.34973/7201-s161",
    "god": "The fMRI data are figshare article 7387130; ask the Kamitani lab for the images",
}
DATASET_NAMES = ("auto", "figures", "miyawaki", "miyawaki-areas", *RESTRICTED_DATASETS, "simulated")


def load_recording(dataset: str | Path = "auto", subject: int = 1, area: str = "VC") -> Recording:
    """Load a recording by name or by path.

    Parameters
    ----------
    dataset : str or Path, default "auto"
        One of `DATASET_NAMES`, "simulated:KIND", or a file or directory in a layout that
        docs/data.md lists. "auto" is "miyawaki-areas" if it is available, and otherwise simulated.
    subject : int, default 1
        The participant, counted from 1.
    area : str, default "VC"
        The visual area whose voxels are kept. "VC" is every voxel.

    Returns
    -------
    Recording
        The participant's trials.
    """
    recording = _load_dataset(check_dataset(str(dataset)), subject)
    return recording.with_voxels(recording.area(area))


def check_dataset(dataset: str) -> str:
    """Return `dataset` if it is a known name or an existing path, or else raise a ValueError."""
    is_name = dataset in DATASET_NAMES or dataset.startswith("simulated:")
    if is_name or (dataset and Path(dataset).expanduser().exists()):
        return dataset
    message = format_unknown_name("data set", dataset, DATASET_NAMES)
    raise ValueError(f"{message} Nor is it a file or directory.")


def _load_dataset(dataset: str, subject: int) -> Recording:
    if dataset.partition(":")[0] == "simulated":
        return simulate_dataset(dataset.partition(":")[2] or "patterns", subject)
    if dataset in RESTRICTED_DATASETS:
        # A directory of this name in the working directory takes precedence, as any path would.
        cached = get_cache_directory() / "data" / dataset
        directory = Path(dataset) if Path(dataset).is_dir() else cached
        if not any(directory.glob("*")):
            raise FileNotFoundError(
                f"{dataset!r} cannot be downloaded for you. {RESTRICTED_DATASETS[dataset]}. "
                f"Then give its path as the data set, or put its files in {directory}."
            )
        return _read_path(directory, subject)
    if dataset not in DATASET_NAMES:
        return _read_path(Path(dataset).expanduser(), subject)
    _require_single_subject(dataset, subject)
    if dataset == "auto":
        load_real = partial(_load_dataset, "miyawaki-areas", subject)
        return downloads.load_or_simulate(load_real, simulate_dataset)
    if dataset == "miyawaki-areas":
        return miyawaki_runs.read_runs(miyawaki_files.fetch_runs())
    [figures] = downloads.fetch_dataset("figures")
    if dataset == "figures":
        return miyawaki.read_figures(figures)
    return miyawaki.read_sessions(downloads.fetch_dataset("miyawaki")[0], figures)


def _read_path(path: Path, subject: int) -> Recording:
    def find_files(*patterns: str) -> list[Path]:
        candidates = sorted(path.iterdir()) if path.is_dir() else [path]
        return [f for f in candidates if any(Path(f.name.lower()).match(p) for p in patterns)]

    if files := find_files("y_brains.mat"):
        return donders.read_characters(files[0].parent, subject)
    if find_files("*.h5"):
        return god.read_god(path, subject)
    _require_single_subject(str(path), subject)
    if files := find_files("69dataset.mat"):
        return donders.read_digits(files[0])
    if files := find_files("v1_raw_random.mat"):
        return miyawaki.read_sessions(files[0], files[0].with_name("V1_mean_figure.mat"))
    if files := find_files("v1_mean_figure.mat"):
        return miyawaki.read_figures(files[0])
    if find_files("func") and find_files("label"):
        return miyawaki_runs.read_runs(path)
    files = find_files("*.npz", "*.csv", "*.tsv", "*.txt", "*.xlsx")
    files = [file for file in files if file.stem.lower() == "trials"] or files
    if len(files) != 1:
        advice = "Give the path of one .npz file or trials table (docs/data.md lists the layouts)."
        raise ValueError(f"{path} is in no known layout. {advice}")
    is_npz = files[0].suffix.lower() == ".npz"
    return user_files.read_npz(files[0]) if is_npz else user_files.read_nifti(files[0])


def _require_single_subject(dataset: str, subject: int) -> None:
    if subject != 1:
        raise ValueError(f"{dataset} has only one participant, so subject cannot be {subject}.")
