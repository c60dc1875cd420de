"""Run lessons from top to bottom on the real data, and save the outputs in notebooks/.

python tools/refresh_lessons.py [LESSON ...]
"""

import sys
import tempfile
from pathlib import Path

import nbformat

from voxelbridge.classroom.results import list_outputs
from voxelbridge.classroom.runner.run import plan_run, run_lessons
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY


def copy_outputs(executed_path: Path, lesson_path: Path) -> None:
    """Copy only the outputs: papermill's metadata holds times and this machine's paths."""
    executed, lesson = nbformat.read(executed_path, 4), nbformat.read(lesson_path, 4)
    if any("Downloading" in output.get("text", "") for output in list_outputs(executed)):
        sys.exit(
            f"{lesson_path.stem} printed a 'Downloading' line, so it was not changed. "
            "The download is now cached: run this again."
        )
    for cell, executed_cell in zip(lesson.cells, executed.cells, strict=True):
        if cell.cell_type == "code":
            cell.update({key: executed_cell[key] for key in ("outputs", "execution_count")})
    nbformat.write(lesson, lesson_path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for name, parameters in plan_run(sys.argv[1:], {}).items():
            [report] = run_lessons({name: parameters}, Path(directory))
            if report["error"] or report["simulated"]:
                sys.exit(f"{name} did not run on real data, so it was not changed.")
            copy_outputs(Path(directory, f"{name}.ipynb"), NOTEBOOK_DIRECTORY / f"{name}.ipynb")
