"""read_studies against NiMARE, on the real files in its package. NiMARE has its own environment."""

import json
import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from voxelbridge import literature
from voxelbridge.core.paths import ROOT

pytestmark = pytest.mark.slow

SLEUTH_FILES = [
    "resources/semantic_knowledge_children.txt",
    "resources/semantic_relatedness_children.txt",
    "tests/data/test_sleuth_file.txt",
    "tests/data/test_sleuth_file2.txt",
]
NIMADS_FILES = [
    "resources/nidm_pain_studyset.json",
    "resources/neurosynth_laird_studyset.json",
    "tests/data/nimads_studyset.json",
    "tests/data/sample_size_nimads_studyset.json",
]
NEUROSYNTH_DIRECTORY = "tests/data"
PATHS = [*SLEUTH_FILES, *NIMADS_FILES, NEUROSYNTH_DIRECTORY]


@pytest.fixture(scope="module")
def nimare(tmp_path_factory):
    course = runpy.run_path(str(ROOT / "course.py"))
    python = course["get_executable"](course["NIMARE_VENV"])
    assert python.exists(), "Run `python course.py install nimare` first."
    output_file = tmp_path_factory.mktemp("nimare") / "peaks.json"
    subprocess.run([python, ROOT / "tests/peers/export_nimare.py", output_file, *PATHS], check=True)
    exported = json.loads(output_file.read_bytes())
    peaks = {name: pd.DataFrame(table) for name, table in exported["peaks"].items()}
    return SimpleNamespace(package=Path(exported["package"]), peaks=peaks)


def sort_peaks(table):
    values = table[["x", "y", "z"]].to_numpy(float)
    return values[np.lexsort(values.round(3).T)]


@pytest.mark.parametrize("name", PATHS)
def test_read_studies_matches_nimare(name, nimare):
    corpus, expected = literature.read_studies(nimare.package / name), nimare.peaks[name]
    np.testing.assert_allclose(sort_peaks(corpus.peaks), sort_peaks(expected), atol=1e-3)
    if name in SLEUTH_FILES:
        assert sorted(corpus.peaks.groupby("id").size()) == sorted(expected.groupby("id").size())
    if name == NEUROSYNTH_DIRECTORY:
        assert corpus.report.converted_peaks


@pytest.mark.parametrize(("number", "line"), [(3, 5), (4, 5), (5, 1)])
def test_read_studies_rejects_faulty_sleuth_files(number, line, nimare):
    with pytest.raises(ValueError, match=f"file{number}.txt, line {line}:"):
        literature.read_studies(nimare.package / f"tests/data/test_sleuth_file{number}.txt")
