import runpy

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from voxelbridge.core.paths import ROOT


def write_notebook(path, text):
    cell = new_code_cell(outputs=[new_output("stream", name="stderr", text=text)])
    nbformat.write(new_notebook(cells=[cell]), path)
    return path


def test_copy_outputs_rejects_download_message(tmp_path):
    copy_outputs = runpy.run_path(str(ROOT / "tools/refresh_lessons.py"))["copy_outputs"]
    lesson = write_notebook(tmp_path / "lesson.ipynb", "old")
    copy_outputs(write_notebook(tmp_path / "executed.ipynb", "new"), lesson)
    with pytest.raises(SystemExit, match="run this again"):
        copy_outputs(write_notebook(tmp_path / "executed.ipynb", "a\nDownloading b.\n"), lesson)
    assert nbformat.read(lesson, 4).cells[0].outputs[0].text == "new"
