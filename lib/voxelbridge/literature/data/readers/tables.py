"""A table with a peak on each row, and the directories that Neurosynth and pubget export."""

from pathlib import Path

import numpy as np
import pandas as pd

from voxelbridge.core.files import read_table
from voxelbridge.literature.data.readers.coordinates import XYZ, StudyTables, parse_peak

# Each column's accepted headers, in order of precedence.
COLUMN_HEADERS = {
    "id": ("id", "study id", "studyid", "study", "pmid", "pubmed id", "pmcid", "doi"),
    "title": ("title", "text", "study title", "name"),
    "space": ("space", "coordinate space", "reference space"),
    "pmid": ("pmid", "pubmed id"),
}


def read_peak_table(path: Path) -> StudyTables:
    """Read the studies and peaks of a CSV, TSV or xlsx table with a row per peak."""
    table = read_table(path, XYZ)
    rows = _select_columns(table, path, required=("id", "title"))
    # A study's id and title may stand on its first row only, as with merged cells.
    rows["id"] = rows["id"].where((rows["id"] != "") | (rows["title"] != "")).ffill().fillna("")
    _reject_rows(rows["id"] == "", path, "the study's id is missing")
    by_study = rows.where(rows != "").groupby("id", sort=False)
    first = by_study.transform("first").fillna("")
    _reject_rows(first["title"] == "", path, "this study has no title")
    differs = _normalise_titles(rows["title"]) != _normalise_titles(first["title"])
    _reject_rows(differs & (rows["title"] != ""), path, "this study has another title further up")
    spaces = by_study["space"].ffill().fillna("")
    studies = first.assign(id=rows["id"]).drop_duplicates("id")[["id", "title", "pmid"]]
    return studies, _parse_peaks(table.assign(id=rows["id"], space=spaces), path)


def read_export_directory(directory: Path) -> StudyTables:
    """Read a Neurosynth directory, or the output of `pubget extract_data`."""
    studies_file, peaks_file = (
        _find_table(directory, kind) for kind in ("metadata", "coordinates")
    )
    metadata, points = read_table(studies_file, ["title"]), read_table(peaks_file, XYZ)
    key = "pmcid" if "pmcid" in points else "id"
    for file, table in (studies_file, metadata), (peaks_file, points):
        if key not in table:
            raise ValueError(f"{file} has no column called {key!r}.")
    studies = _select_columns(metadata.assign(id=metadata[key]), studies_file, ("id", "title"))
    _reject_rows(studies["id"].duplicated(), studies_file, "this study is listed twice")
    spaces = studies.set_index("id")["space"]
    if key == "id":
        studies["pmid"] = studies["id"]
    elif (spaces_file := directory / "coordinate_space.csv").exists():
        listed = _select_columns(read_table(spaces_file, [key]), spaces_file, ("space",))
        spaces = listed.drop_duplicates("id").set_index("id")["space"]
    points = points.assign(id=points[key], space=points[key].map(spaces).fillna(""))
    return studies[["id", "title", "pmid"]].copy(), _parse_peaks(points, peaks_file)


def _find_table(directory: Path, kind: str) -> Path:
    suffixes = tuple(f"{kind}{suffix}" for suffix in (".csv", ".tsv", ".csv.gz", ".tsv.gz"))
    visible = [file for file in sorted(directory.iterdir()) if not file.name.startswith(".")]
    files = [file for file in visible if file.name.lower().endswith(suffixes)]
    # A table that was decompressed beside its archive is the same table.
    if len({file.name.removesuffix(".gz") for file in files}) != 1:
        raise ValueError(
            f"{directory} must hold one {kind} table, as Neurosynth's *_{kind}.tsv.gz or "
            f"pubget's {kind}.csv. It has: {', '.join(file.name for file in files) or 'none'}."
        )
    return files[0]


def _select_columns(table: pd.DataFrame, path: Path, required: tuple[str, ...]) -> pd.DataFrame:
    """Return the columns of `COLUMN_HEADERS` under their standard names. A missing one is empty."""
    column_names = {name.replace("_", " ").replace("-", " "): name for name in table}
    columns = pd.DataFrame(index=table.index)
    for column, headers in COLUMN_HEADERS.items():
        matches = [column_names[header] for header in headers if header in column_names]
        if not matches and column in required:
            raise ValueError(f"{path} has no {column} column. Name one: {', '.join(headers)}.")
        columns[column] = table[matches[0]] if matches else ""
    # If a column of spaces under another name were ignored, Talairach would be taken as MNI.
    for name in [] if columns["space"].any() else column_names.values():
        if {"tal", "talairach"} & set(map(str.lower, table[name].unique())):
            raise ValueError(f"{path}: if the column {name!r} gives the space, name it 'space'.")
    return columns.astype(str).assign(pmid=lambda frame: frame["pmid"].str.removesuffix(".0"))


def _parse_peaks(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Parse the rows that have a peak. A study that reported none may have a row without one."""
    table = table[(table[XYZ] != "").any(axis=1)]
    cells = zip(table.index, *(table[axis].tolist() for axis in XYZ), strict=True)
    points = (parse_peak(row, f"{path}, line {line_number}") for line_number, *row in cells)
    peaks = pd.DataFrame(np.fromiter(points, (float, 3), len(table)), columns=XYZ)
    return peaks.assign(id=table["id"].to_numpy(), space=table["space"].to_numpy())


def _normalise_titles(titles: pd.Series) -> pd.Series:
    return titles.map({title: " ".join(title.lower().split()) for title in titles.unique()})


def _reject_rows(invalid: pd.Series, path: Path, problem: str) -> None:
    if invalid.any():
        raise ValueError(f"{path}, line {invalid.idxmax()}: {problem}.")
