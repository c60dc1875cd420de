"""The lessons' set-up cell, and stamping a fork for Colab."""

import os
import shutil
import subprocess
import sys
import types
from importlib import metadata, util

import nbformat
import pytest

from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.classroom.runner.colab import stamp_lessons
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY


def read_setup_cell(path):
    return next(cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code").source


def test_setup_cell_outside_colab(monkeypatch):
    [source] = {read_setup_cell(NOTEBOOK_DIRECTORY / f"{name}.ipynb") for name in LESSONS}
    monkeypatch.setattr(subprocess, "run", None)
    before = dict(os.environ)
    exec(source.replace("DRIVE = False", "DRIVE = True"), {})
    assert dict(os.environ) == before


def test_setup_cell_on_mock_colab(monkeypatch, tmp_path):
    calls, mounts = [], []
    drive = types.SimpleNamespace(mount=mounts.append)
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    monkeypatch.setitem(sys.modules, "google.colab.drive", drive)
    monkeypatch.setenv("VOXELBRIDGE_KEEP", "")
    monkeypatch.chdir(tmp_path)
    completed = subprocess.CompletedProcess([], 0)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: calls.append(command) or completed)
    source = read_setup_cell(NOTEBOOK_DIRECTORY / "00_start_here.ipynb")
    exec(source, {})
    assert not calls
    monkeypatch.setattr(util, "find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match="Upload"):
        exec(source, {})
    (tmp_path / "voxelbridge-9-py3-none-any.whl").touch()
    exec(source.replace("DRIVE = False", "DRIVE = True"), {})
    assert {"voxelbridge-9-py3-none-any.whl", f"numpy=={metadata.version('numpy')}"} < {*calls[0]}
    assert os.environ["VOXELBRIDGE_CACHE"].startswith(mounts[0])


def test_stamp_lessons_is_repeatable(tmp_path):
    (tmp_path / ".git").mkdir()
    (directory := tmp_path / "my lessons").mkdir()
    lesson = directory / "01_explore_fmri.ipynb"
    shutil.copy(NOTEBOOK_DIRECTORY / lesson.name, lesson)
    for source in "https://github.com/OWNER/first", "https://github.com/OWNER/REPO.git@spring":
        assert stamp_lessons(source, directory) == ([lesson], True)
    assert 'SOURCE = "git+https://github.com/OWNER/REPO.git@spring"' in read_setup_cell(lesson)
    heading = nbformat.read(lesson, 4).cells[0].source
    assert heading.count("Open in Colab") == 1
    assert "/github/OWNER/REPO/blob/spring/my%20lessons/01_explore_fmri.ipynb)" in heading

    unsafe_source = 'a\\1"; print(1) #.whl'
    assert stamp_lessons(unsafe_source, directory) == ([lesson], False)
    exec(read_setup_cell(lesson), names := {})
    assert names["SOURCE"] == unsafe_source
    assert (
        nbformat.read(lesson, 4).cells[0]
        == nbformat.read(NOTEBOOK_DIRECTORY / lesson.name, 4).cells[0]
    )
    with pytest.raises(ValueError, match="every student would see"):
        stamp_lessons("https://key@github.com/OWNER/REPO", directory)
