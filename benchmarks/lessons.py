"""Time each lesson alone on an empty cache, and its widgets' redraws.

python benchmarks/lessons.py [LESSON ...]

Hugging Face's models are total_seconds from its own cache, so fetch them first with one run.
"""

import ast
import os
import sys
import tempfile

import nbformat
from nbclient import NotebookClient
from speed import measure_seconds

from voxelbridge.classroom.runner.run import EncryptedKernelManager, plan_run
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY

MEASUREMENT_CELL = """
import ipywidgets, psutil, resource, statistics, time


def _time_redraw(control, value):
    start = time.perf_counter()
    control.value = value
    return time.perf_counter() - start


def _choose_values(control):
    if isinstance(control, ipywidgets.Text):
        return ["fear of spiders", "mental arithmetic", "smelling coffee"]
    if isinstance(control, ipywidgets.IntSlider):
        return [control.max, control.min, control.max]
    return [o for o in control.options if o != control.value][-3:]


_controls = [control for box in lesson.widgets for control in box.children[:-1]]
_times = [[_time_redraw(c, value) for value in _choose_values(c)] for c in _controls]
_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if psutil.MACOS else 1e6)
print((_peak, sum(map(sum, _times)), [round(statistics.median(t), 2) for t in _times if t]))
"""


def measure_lesson(name):
    """Return the lesson's seconds, its peak GB, and each control's median redraw time."""
    notebook = nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(MEASUREMENT_CELL))
    total_seconds = measure_seconds(
        NotebookClient(notebook, kernel_manager_class=EncryptedKernelManager).execute
    )
    printed = [out.text for out in notebook.cells[-1].outputs if out.get("name") == "stdout"]
    peak, redraw_seconds, redraws = ast.literal_eval("".join(printed).splitlines()[-1])
    return total_seconds - redraw_seconds, peak, redraws


if __name__ == "__main__":
    print("| lesson | s | peak GB | s to redraw, by control |")
    for name in plan_run(sys.argv[1:], {}):
        with tempfile.TemporaryDirectory() as os.environ["VOXELBRIDGE_CACHE"]:
            seconds, peak, redraws = measure_lesson(name)
        print(f"| {name[:2]} | {seconds:.0f} | {peak:.1f} | {redraws} |", flush=True)
