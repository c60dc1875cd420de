import json

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from voxelbridge import classroom, vision
from voxelbridge.classroom import lesson as lesson_module
from voxelbridge.classroom.results import RESULTS_MIME_TYPE
from voxelbridge.core.paths import get_cache_directory
from voxelbridge.intervals import Interval


@pytest.fixture
def displayed(monkeypatch):
    """The MIME bundles that a lesson displays."""
    bundles = []
    monkeypatch.setattr(lesson_module, "display", lambda bundle, **_: bundles.append(bundle))
    return bundles


def test_lesson_coerces_and_resolves_parameters():
    namespace = {"recompute": "false", "seed": "3", "profile": "smoke", "settings": '{"epochs": 1}'}
    classroom.Lesson("08", namespace)
    values = [namespace[name] for name in ("recompute", "seed", "dataset", "settings")]
    assert values == [False, 3, "simulated", {"epochs": 1}]


@pytest.mark.parametrize(
    ("namespace", "message"),
    [
        ({"In": ["# Parameters\nseed = 0", "# Parameters\nsed = 1"], "sed": 1}, "mean 'seed'"),
        ({"profile": "Quick"}, "mean 'quick'"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"settings": {"latnt": 3}}, "mean 'latent'"),
    ],
)
def test_lesson_invalid_parameter(namespace, message):
    with pytest.raises(ValueError, match=message):
        classroom.Lesson("04", namespace)


def test_claim_fails_default_run_only(capsys):
    with pytest.raises(AssertionError, match="pigs fly"):
        classroom.Lesson("01", {}).claim("pigs fly", False)
    classroom.Lesson("01", {"seed": 1}).claim("pigs fly", False)
    assert "Does not hold" in capsys.readouterr().out


def test_lesson_labels_simulated_outputs(displayed):
    lesson, figure = classroom.Lesson("01", {}), plt.figure()
    lesson.use(vision.simulate_recording())
    lesson.show(figure, "A figure.")
    lesson.report("A <table>", pd.DataFrame({"r": [0.5]}))
    lesson.finish()
    assert [text.get_text() for text in figure.texts] == ["simulated data"]
    assert all("simulated" in output["text/plain"].lower() for output in displayed)
    assert "A &lt;table&gt; (simulated data)" in displayed[1]["text/html"]


@pytest.mark.parametrize(
    ("number", "namespace"),
    [("00", {"profile": "smoke"}), ("06", {}), ("09", {"profile": "paper"})],
)
def test_lesson_parameters_equal_namespace_and_are_frozen(number, namespace, monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_KEEP", "1")
    parameters = classroom.Lesson(number, namespace).parameters
    assert parameters.model_dump() == namespace
    with pytest.raises(ValueError, match="frozen"):
        parameters.seed = 1


@pytest.mark.parametrize(
    ("number", "namespace", "is_error"),
    [
        ("00", {"dataset": "simulated"}, True),
        ("00", {"recording": "simulated"}, False),
        ("06", {"recompute": True, "device": "cpu"}, True),
        ("06", {"profile": "smoke"}, False),
        ("06", {"dataset": "simulated:scenes"}, False),
    ],
)
def test_claim_depends_on_requested_parameters(number, namespace, is_error, monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_KEEP", "1")
    lesson = classroom.Lesson(number, namespace)
    if is_error:
        with pytest.raises(AssertionError, match="should hold"):
            lesson.claim("r is positive", False)
    else:
        lesson.claim("r is positive", False)


def test_finish_writes_format_1_without_resolved_paths(displayed, monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_KEEP", "1")
    lesson = classroom.Lesson("06", {})
    assert lesson.parameters.ratings_dir == str(get_cache_directory() / "ratings")
    lesson.report("scores", pd.DataFrame({"r": [Interval(2.0, 1.0, 3.0), 4]}, ["a", "b"]))
    lesson.finish()
    results = json.loads(displayed[-1][RESULTS_MIME_TYPE])
    assert " ".join(results) == "lesson data simulated parameters versions scores claims"
    assert results["parameters"]["checkpoint_dir"] is None
    assert results["parameters"]["ratings_dir"] == "ratings"
    expected = {"a": {"r": {"mean": 2, "low": 1, "high": 3}}, "b": {"r": {"mean": 4}}}
    assert results["scores"] == {"scores": expected}
