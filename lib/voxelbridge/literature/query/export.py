"""Batch queries: read a file of queries, and write a directory of maps."""

import gzip
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import nibabel as nib
import pandas as pd

from voxelbridge.core.files import read_table, read_text, write_atomically, write_table
from voxelbridge.literature.query.engine import Librarian
from voxelbridge.literature.query.result import Answer

MAX_QUERIES = 100_000
SUMMARY_FILE_NAME = "answers.csv"
SUMMARY_COLUMNS = ["query", "versus", "verdict", "notes", "closeness", "map", "z map"]
Query = tuple[str, str]  # a text, and one to subtract or ""


def read_queries(path: Path) -> list[Query]:
    """Read one query per line, or a table with a `query` and an optional `versus` column."""
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        table = read_table(path, ["query"]).reindex(columns=["query", "versus"], fill_value="")
        queries = list(zip(table["query"], table["versus"], strict=True))
    else:
        queries = [(line.strip(), "") for line in read_text(path).split("\n") if line.strip()]
    if not 0 < len(queries) <= MAX_QUERIES:
        raise ValueError(f"{path} must hold 1 to {MAX_QUERIES:,} queries, not {len(queries):,}.")
    return queries


def answer_queries(librarian: Librarian, queries: list[Query], force: bool) -> Iterator[Answer]:
    """Yield the answers in order, batching consecutive queries that are not contrasts."""
    for is_contrast, group in groupby(queries, key=lambda query: bool(query[1])):
        if is_contrast:
            yield from (librarian.ask(text, versus, force) for text, versus in group)
        else:
            yield from librarian.ask_many((text for text, _ in group), force)


def save_image(image: nib.Nifti1Image, path: Path) -> None:
    """Write a NIfTI file atomically, compressed if `path` ends in .gz."""
    content, is_gzip = image.to_bytes(), path.suffix.lower() == ".gz"
    write_atomically(path, gzip.compress(content, compresslevel=1, mtime=0) if is_gzip else content)


def save_answers(answers: Iterable[Answer], output_directory: Path) -> pd.DataFrame:
    """Write both maps of each answer that has them, then write and return the summary table."""
    rows = []
    for index, answer in enumerate(answers, start=1):
        stem = f"{index:04}_{re.sub('[^a-z0-9]+', '-', answer.heading.lower())[:50].strip('-')}"
        file_names = (f"{stem}.nii.gz", f"{stem}_z.nii.gz") if answer.drawn else ("", "")
        if answer.drawn:
            save_image(answer.image, output_directory / file_names[0])
            save_image(answer.z_image, output_directory / file_names[1])
        label, closeness, notes = answer.verdict
        texts = answer.query, answer.versus or "", label, " ".join(notes)
        rows.append((*texts, round(closeness, 3), *file_names))
    table = pd.DataFrame(rows, columns=SUMMARY_COLUMNS)
    write_table(table, output_directory / SUMMARY_FILE_NAME)
    return table
