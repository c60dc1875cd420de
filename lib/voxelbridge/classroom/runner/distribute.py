"""Copy the lessons for a student or a grader."""

import re
from pathlib import Path

import nbformat

from voxelbridge.classroom.runner import LESSON_GLOB
from voxelbridge.core.paths import DOCS_DIRECTORY, NOTEBOOK_DIRECTORY

SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)
STUB = r"\1# Write your answer here, in place of the next line.\n\1raise NotImplementedError"
NBGRADER_CONFIG = """c = get_config()  # noqa: F821
# nbgrader's 30-second timeout would stop the cells that train.
c.ExecutePreprocessor.timeout = 900
c.Execute.timeout = 900
"""


def copy_lessons(directory: Path, student: bool = False, grading: bool = False) -> dict[Path, bool]:
    """Copy the lessons and the manual into `directory`. Return whether each path was written.

    `student` removes solutions and outputs. `grading` makes an nbgrader course, with an assignment
    for each lesson. An existing file is never overwritten.
    """
    files = {directory / "docs" / p.name: p.read_bytes() for p in DOCS_DIRECTORY.glob("*.*")}
    if grading:
        files[directory / "nbgrader_config.py"] = NBGRADER_CONFIG.encode()
    for lesson in sorted(NOTEBOOK_DIRECTORY.glob(LESSON_GLOB)):
        notebook = nbformat.read(lesson, as_version=4)
        for cell in notebook.cells:
            if (student or grading) and cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
            if student:
                cell.source = SOLUTION.sub(STUB, cell.source)
        parent = directory / "source" / lesson.stem if grading else directory
        files[parent / lesson.name] = f"{nbformat.writes(notebook)}\n".encode()
    return {path: _write_if_missing(path, content) for path, content in files.items()}


def _write_if_missing(path: Path, content: bytes) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    except OSError:
        path.unlink(missing_ok=True)  # the next call would keep a partial file as a user's work
        raise
    return True
