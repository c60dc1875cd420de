"""Load a corpus by name or by path."""

from pathlib import Path

import pandas as pd

from voxelbridge.core import downloads
from voxelbridge.core.settings import format_unknown_name
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.data.readers import read_studies
from voxelbridge.literature.data.simulation import simulate_corpus

CORPUS_NAMES = ("auto", "neuroquery", "simulated")


def check_corpus(dataset: str) -> str:
    """Return `dataset` if it is a known name or an existing path, and else raise `ValueError`."""
    if dataset in CORPUS_NAMES or (dataset and Path(dataset).expanduser().exists()):
        return dataset
    message = format_unknown_name("corpus", dataset, CORPUS_NAMES)
    raise ValueError(f"{message} No file or directory has that name.")


def load_corpus(dataset: str | Path = "auto") -> Corpus:
    """Load a corpus of studies and their peaks.

    Parameters
    ----------
    dataset : str or Path, default "auto"
        "neuroquery", "simulated", or a path for `read_studies`. "auto" is NeuroQuery if its files
        are available, and else the simulated corpus.

    Returns
    -------
    Corpus
    """
    if dataset not in CORPUS_NAMES:
        return read_studies(check_corpus(str(dataset)))
    if dataset == "auto":
        return downloads.load_or_simulate(_load_neuroquery, simulate_corpus)
    return _load_neuroquery() if dataset == "neuroquery" else simulate_corpus()


def _load_neuroquery() -> Corpus:
    peaks_file, studies_file = downloads.fetch_dataset("neuroquery")
    studies = pd.read_csv(studies_file, sep="\t", usecols=["id", "title"])
    studies["title"] = studies["title"].str.split().str.join(" ")
    peaks = pd.read_csv(peaks_file, sep="\t", usecols=["id", "x", "y", "z"])
    return Corpus("NeuroQuery", studies.assign(pmid=studies["id"]), peaks)
