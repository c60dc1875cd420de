"""Sleuth text, as GingerALE reads it. Each experiment becomes one row of the studies."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from voxelbridge.core.files import read_text
from voxelbridge.literature.data.readers.coordinates import (
    XYZ,
    StudyTables,
    parse_peak,
    parse_space,
)

FIELD = re.compile(r"(reference|subjects|pubmedid|doi)\s*=\s*(.*)", re.IGNORECASE)


@dataclass
class Experiment:
    """One block of a Sleuth file: its name lines, its "key = value" lines and its peaks."""

    names: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    peaks: list[list[float | str]] = field(default_factory=list)


def read_sleuth(path: Path) -> StudyTables:
    """Read the experiments and peaks of a Sleuth file. A repeated title's id ends in " #2"."""
    studies, peaks, repeat_counts = {}, [], Counter[str]()
    for experiment in _parse_experiments(path):
        study_id = title = " ".join(experiment.names)
        while study_id in studies:  # a title may itself end in " #2"
            repeat_counts[title] += 1
            study_id = f"{title} #{repeat_counts[title] + 1}"
        pmid = experiment.fields.get("pubmedid", "")
        # Names are written "Author, year: contrast".
        paper = pmid or experiment.fields.get("doi") or re.split("[:;]", title)[0].strip()
        studies[study_id] = study_id, title, pmid, paper
        peaks += [(study_id, *peak) for peak in experiment.peaks]
    study_table = pd.DataFrame(list(studies.values()), columns=["id", "title", "pmid", "paper"])
    return study_table, pd.DataFrame(peaks, columns=["id", *XYZ, "space"])


def _parse_experiments(path: Path) -> list[Experiment]:
    experiments: list[Experiment] = []
    space, after_gap = "", False
    for line_number, raw_line in enumerate(read_text(path).split("\n"), start=1):
        location, line = f"{path}, line {line_number}", raw_line.strip().strip('"').strip()
        last = experiments[-1] if experiments else None
        if not line:
            after_gap = True
            continue
        if not line.startswith("//"):
            if last and last.names:
                last.peaks.append([*parse_peak(_split_cells(line), location), space])
            elif last or space or not re.search("[A-Za-z]", line):  # else the file's heading
                raise ValueError(f"{location}: a '// name' line must come before {line!r}.")
        elif (pair := FIELD.match(text := line.lstrip("/ \t"))) and pair[1].lower() == "reference":
            if not (space := parse_space(pair[2])):
                raise ValueError(f"{location}: Reference must be MNI or Talairach: {pair[2]!r}.")
        elif text:
            # An experiment without peaks ends with its Subjects line and an empty line.
            if last is None or last.peaks or (after_gap and "subjects" in last.fields and not pair):
                experiments.append(last := Experiment())
            if pair:
                last.fields[pair[1].lower()] = pair[2]
            else:
                last.names.append(text)
        after_gap = False
    return experiments


def _split_cells(line: str) -> list[str]:
    """Split a line at whitespace and semicolons or, if it has none, at commas."""
    cells = [cell.rstrip(",") for cell in re.split(r"[\s;]+", line) if cell.rstrip(",")]
    return cells if len(cells) > 1 else line.rstrip(",").split(",")
