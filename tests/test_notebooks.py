"""Every lesson keeps to the course's standard, and runs in the smoke profile."""

import json
import re
import subprocess
import sys

import nbformat
import pytest

from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.classroom.results import read_results
from voxelbridge.classroom.runner.run import plan_run, run_lessons
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY

pytestmark = pytest.mark.parametrize("name", LESSONS)

# papermill passes a lesson whose widget callback raises, so a last cell changes every control.
# Its names start with an underscore so as not to replace the lesson's own.
CHANGE_CONTROLS_CELL = """
import ipywidgets as w
assert lesson.widgets
for *_controls, _image in (box.children for box in lesson.widgets):
    for control in _controls:
        if len(getattr(control, "options", "..")) < 2:
            continue
        _before = bytes(_image.value)
        if isinstance(control, w.Text):
            control.value = "pain"
        elif isinstance(control, w.IntSlider):
            control.value = control.max
        else:
            control.index = len(control.options) - 1
        assert bytes(_image.value) != _before, control.description
"""


@pytest.fixture
def no_pretrained_models(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no models"))


def test_committed_lesson_is_complete_run_on_real_data(name):
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    results = read_results(notebook)
    assert not results["simulated"]
    assert set(results["claims"].values()) == {True}
    assert "widgets" not in notebook.metadata
    outputs = [output for cell in code for output in cell.outputs]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    text = " ".join(o.get("text") or o["data"]["text/plain"] for o in outputs)
    assert not re.search(r"/(home|root|tmp|work|Users)/", text)
    assert all(o.metadata["image/png"]["alt"] for o in outputs if "image/png" in o.get("data", {}))


def test_lesson_structure(name):
    cells = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4).cells
    [parameters] = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    defaults = {}
    exec(parameters, {}, defaults)
    assert defaults == LESSONS[name]().model_dump()
    assert 1500 <= sum(len(c.source.split()) for c in cells if c.cell_type == "markdown") <= 2500
    exercises = [n for n, cell in enumerate(cells) if "### BEGIN SOLUTION" in cell.source]
    assert len(exercises) >= 3
    for index in exercises:
        assert "### END SOLUTION" in cells[index].source
        assert cells[index].metadata.nbgrader.solution
        assert cells[index + 1].source.startswith("classroom.check(")


def test_smoke_lesson_passes_papermill(name, tmp_path, no_pretrained_models):
    [report] = run_lessons(plan_run([name], {"profile": "smoke"}), tmp_path)
    assert report["error"] is None
    assert report == json.loads((tmp_path / f"{name}.json").read_bytes())
    assert report["simulated"]
    assert report["scores"]
    page = (tmp_path / f"{name}.html").read_text("utf-8")
    assert "simulated data" in page
    assert '<img alt="Simulated data. ' in page
    assert "No description has been provided" not in page


@pytest.mark.slow
def test_smoke_lesson_passes_nbval(name, tmp_path, no_pretrained_models):
    """Use another seed, run every cell twice as a student might, and change every control."""
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4)
    [parameters] = [
        cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])
    ]
    parameters.source += '\nprofile = "smoke"\nseed = 3'
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in code for _ in range(2)]
    notebook.cells.append(nbformat.v4.new_code_cell(CHANGE_CONTROLS_CELL))
    nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    command = [sys.executable, "-m", "pytest", "-qx", "--nbval-lax", f"{name}.ipynb"]
    nbval = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert nbval.returncode == 0, nbval.stdout.decode(errors="replace")
