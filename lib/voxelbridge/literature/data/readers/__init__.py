"""Read the user's own studies, in any of five formats."""

import logging
import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from voxelbridge.core.files import read_text
from voxelbridge.literature.data.corpus import Corpus, ReadReport
from voxelbridge.literature.data.readers.coordinates import (
    XYZ,
    StudyTables,
    parse_space,
    talairach_to_mni,
)
from voxelbridge.literature.data.readers.nimads import read_nimads
from voxelbridge.literature.data.readers.sleuth import read_sleuth
from voxelbridge.literature.data.readers.tables import read_export_directory, read_peak_table
from voxelbridge.literature.grid import AFFINE, SHAPE

MAX_FILE_MB = 500


def read_studies(path: str | Path) -> Corpus:
    """Read studies and their peaks from a file or a directory.

    Talairach peaks are converted to MNI, and peaks of unknown space are taken as MNI. A study
    without a title or a peak is dropped. Any of these is logged as a warning.

    Parameters
    ----------
    path : str or Path
        A table with a row per peak (CSV, TSV or xlsx), a Sleuth text file, a NIMADS JSON file,
        or a Neurosynth or pubget directory.

    Returns
    -------
    Corpus
        Its `report` counts what was converted, assumed or dropped.
    """
    path = Path(path).expanduser()
    all_studies, all_peaks = _read_tables(path)
    all_studies["title"] = [" ".join(title.split()) for title in all_studies["title"]]
    studies = all_studies[(all_studies["title"] != "") & all_studies["id"].isin(all_peaks["id"])]
    if studies.empty:
        raise ValueError(f"{path} holds no study that has both a title and a peak.")
    peaks = all_peaks[all_peaks["id"].isin(studies["id"])]
    spaces = peaks["space"].map({name: parse_space(name) for name in peaks["space"].unique()})
    is_talairach = (spaces == "TAL").to_numpy()
    points_mm = peaks[XYZ].to_numpy(dtype=float, copy=True)
    points_mm[is_talairach] = talairach_to_mni(points_mm[is_talairach])
    indices = nib.affines.apply_affine(np.linalg.inv(AFFINE), points_mm)
    if not ((indices > -1) & (indices < SHAPE)).all(axis=1).any():
        raise ValueError(f"{path}: no peak lies near the brain. x, y and z must be millimetres.")
    dropped_counts = len(all_peaks) - len(peaks), len(all_studies) - len(studies)
    report = ReadReport(int(is_talairach.sum()), int((spaces == "").sum()), *dropped_counts)
    if any(report):
        logging.getLogger(__name__).warning("%s: %s", path.name, report)
    peaks = pd.DataFrame({"id": peaks["id"].to_numpy(), **dict(zip(XYZ, points_mm.T, strict=True))})
    return Corpus(path.resolve().name, studies.reset_index(drop=True), peaks, report=report)


def _read_tables(path: Path) -> StudyTables:
    if path.is_dir():
        return read_export_directory(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file or directory called {path}.")
    if path.stat().st_size > MAX_FILE_MB * 1e6:
        raise ValueError(f"{path} is larger than the limit of {MAX_FILE_MB} MB.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".json":
        return read_nimads(path)
    if suffix in (".xls", ".ods", ".parquet", ".pkl", ".zip"):
        raise ValueError(f"{path}: {suffix} files cannot be read. Save the table as CSV or xlsx.")
    # Both Sleuth files and tab-separated tables are saved as .txt.
    if suffix not in (".csv", ".tsv", ".xlsx") and re.search(r'^[ \t"]*//', read_text(path), re.M):
        return read_sleuth(path)
    return read_peak_table(path)
