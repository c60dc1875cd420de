"""A NIMADS studyset, as Neurosynth Compose and NiMARE save it. A study's analyses are pooled."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from voxelbridge.core.files import read_text
from voxelbridge.literature.data.readers.coordinates import XYZ, StudyTables, parse_peak


def read_nimads(path: Path) -> StudyTables:
    """Read the studies and peaks of a NIMADS JSON file."""
    try:
        studyset = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    if not isinstance(studyset, dict) or "studies" not in studyset:
        raise ValueError(f"{path} is not a NIMADS studyset: it has no list of 'studies'.")
    studies, peaks = {}, []
    for index, (study_path, study) in enumerate(_list_children(studyset, "studies", f"{path}, ")):
        study_id = str(study.get("id") or study.get("pmid") or f"study {index + 1}")
        studies[study_id] = study_id, str(study.get("name") or ""), str(study.get("pmid") or "")
        for analysis_path, analysis in _list_children(study, "analyses", f"{study_path}."):
            for location, point in _list_children(analysis, "points", f"{analysis_path}."):
                peak = parse_peak(point.get("coordinates") or list(map(point.get, XYZ)), location)
                peaks.append((study_id, *peak, str(point.get("space") or "")))
    study_table = pd.DataFrame(list(studies.values()), columns=["id", "title", "pmid"])
    return study_table, pd.DataFrame(peaks, columns=["id", *XYZ, "space"])


def _list_children(parent: dict[str, Any], key: str, prefix: str) -> list[tuple[str, dict]]:
    """Return each entry of `parent[key]` with its JSON path, since a file is often one line."""
    children = parent.get(key) or []
    if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        raise ValueError(f"{prefix}{key} must be a list of objects. Export the studyset nested.")
    return [(f"{prefix}{key}[{index}]", child) for index, child in enumerate(children)]
