"""The brain → image lessons on a file in every layout, in one process to save start-up time."""

import nbformat
import pytest

from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY

CI_LESSONS = ["01_explore_fmri", "02_linear_decoders", "04_three_stage_training"]
EXHAUSTIVE_LESSONS = [name for name in LESSONS if name < "07" and name not in CI_LESSONS]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *CI_LESSONS,
        *(pytest.param(name, marks=pytest.mark.exhaustive) for name in EXHAUSTIVE_LESSONS),
    ],
)
def test_smoke_lesson_on_each_file_layout(name, each_layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for cell in nbformat.read(NOTEBOOK_DIRECTORY / f"{name}.ipynb", 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            namespace |= {"profile": "smoke", "dataset": str(each_layout.folder)}
    assert not namespace["lesson"].simulated
    assert namespace["lesson"].scores
    # A callback reads the notebook's variables, which later cells may have rebound to this data.
    for *controls, image in (box.children for box in namespace["lesson"].widgets):
        for control in (control for control in controls if len(control.options) > 1):
            before = bytes(image.value)
            control.index = len(control.options) - 1
            assert bytes(image.value) != before, control.description
