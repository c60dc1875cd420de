"""Student copies, and grading in real nbgrader."""

import os
import subprocess
import sys
import sysconfig

import nbformat
import pytest

from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.classroom.runner.distribute import copy_lessons
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY


def test_copy_lessons_student_copy_keeps_existing_files(tmp_path):
    assert all(copy_lessons(tmp_path, student=True).values())
    assert (tmp_path / "docs/data.md").exists()
    for name in LESSONS:
        copied, originals = (
            nbformat.read(f / f"{name}.ipynb", 4).cells for f in (tmp_path, NOTEBOOK_DIRECTORY)
        )
        for cell, source in zip(copied, originals, strict=True):
            assert not cell.get("outputs")
            if "BEGIN SOLUTION" in source.source:
                before, _, after = cell.source.partition("# Write your answer")
                assert source.source.startswith(before)
                assert after.splitlines()[1:] == ["    raise NotImplementedError"]
            else:
                assert cell.source == source.source
    (tmp_path / "01_explore_fmri.ipynb").write_text("my work")
    (tmp_path / "02_linear_decoders.ipynb").unlink()
    written = copy_lessons(tmp_path)
    assert [path.name for path, new in written.items() if new] == ["02_linear_decoders.ipynb"]
    assert (tmp_path / "01_explore_fmri.ipynb").read_text() == "my work"


@pytest.mark.slow
def test_copy_lessons_nbgrader_grades_submissions(tmp_path, monkeypatch):
    from nbgrader.api import Gradebook

    # nbgrader runs `alembic` by name, so it needs its environment to be active.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    def run_nbgrader(*arguments):
        subprocess.run([sys.executable, "-m", "nbgrader", *arguments], cwd=tmp_path, check=True)

    name = "01_explore_fmri"
    copy_lessons(tmp_path, grading=True)
    run_nbgrader("generate_assignment", name)
    source = nbformat.read(tmp_path / f"source/{name}/{name}.ipynb", 4)
    solved = {cell.id: cell.source for cell in source.cells if "BEGIN SOLUTION" in cell.source}
    for student in "right", "wrong", "blank":
        notebook = nbformat.read(tmp_path / f"release/{name}/{name}.ipynb", 4)
        assert "SOLUTION" not in nbformat.writes(notebook)
        for cell in (cell for cell in notebook.cells if cell.id in solved):
            wrong = cell.source.replace("raise NotImplementedError()", "return 1.0")
            cell.source = {"right": solved[cell.id], "wrong": wrong, "blank": cell.source}[student]
        (tmp_path / f"submitted/{student}/{name}").mkdir(parents=True)
        nbformat.write(notebook, tmp_path / f"submitted/{student}/{name}/{name}.ipynb")
    run_nbgrader("autograde", name)
    run_nbgrader("export")
    assert (tmp_path / "grades.csv").exists()
    with Gradebook(f"sqlite:///{tmp_path}/gradebook.db") as book:
        grades = {
            submission.student_id: submission.score
            for submission in book.assignment_submissions(name)
        }
    assert grades == {"right": len(solved), "wrong": 0, "blank": 0}
