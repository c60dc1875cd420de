"""The raters here are scripts, and their answers never leave a temporary directory."""

import json
import shutil

import numpy as np
import pytest

from voxelbridge import classroom, vision
from voxelbridge.classroom.ratings import RatingTask

RECORDING = vision.simulate_recording()
RECONSTRUCTIONS = {"perfect": RECORDING.images, "blank": 0 * RECORDING.images}


def get_correct_side(question):
    return "left" if question.left == question.trial else "right"


def test_pool_ratings_known_accuracy_and_duplicate_file(tmp_path):
    for rater in "abcdef":
        task = RatingTask(rater, RECONSTRUCTIONS, RECORDING, tmp_path)
        for question in task.questions:
            task.save_answer(
                question, get_correct_side(question) if question.method == "perfect" else "left"
            )
    shutil.copy(task.path, tmp_path / "rater-f (copy).json")
    blank, perfect = classroom.pool_ratings(tmp_path).to_dict("index").items()
    assert perfect == (
        "perfect, patterns (simulated)",
        {"Hum-Com": (1, 1, 1), "raters": 6, "answers": 120, "models": 1},
    )
    assert 0.2 < blank[1]["Hum-Com"].low < 0.5 < blank[1]["Hum-Com"].high < 0.8


def test_rating_task_distractor_is_another_stimulus(tmp_path):
    for question in RatingTask(
        "a", RECONSTRUCTIONS, RECORDING, tmp_path, trials_per_method=80
    ).questions:
        assert question.trial in (question.left, question.right)
        assert RECORDING.stimuli[question.left] != RECORDING.stimuli[question.right]


def test_rating_task_resumes_and_keeps_earlier_answers(tmp_path):
    task = RatingTask("../Zoë", RECONSTRUCTIONS, RECORDING, tmp_path)
    task.save_answer(task.questions[0], "left")
    assert (
        RatingTask(" ../zoË ", RECONSTRUCTIONS, RECORDING, tmp_path).list_unanswered()
        == task.questions[1:]
    )
    other = RatingTask("../Zoë", {"perfect": 0.5 * RECORDING.images}, RECORDING, tmp_path)
    other.save_answer(other.list_unanswered()[0], "left")
    assert list(tmp_path.iterdir()) == [task.path]
    assert classroom.pool_ratings(tmp_path)["answers"].sum() == 2


def test_rating_task_damaged_file(tmp_path):
    task = RatingTask("a", RECONSTRUCTIONS, RECORDING, tmp_path)
    task.path.write_bytes(b'{"format": 1, "rat')
    with pytest.raises(ValueError, match=r"rater-a\.json is damaged"):
        task.save_answer(task.questions[0], "left")
    assert task.path.read_bytes() == b'{"format": 1, "rat'


def test_rating_task_resumes_format_1_file(tmp_path):
    content = {
        "format": 1,
        "rater": "zoë",
        "answers": [
            {
                "data": "patterns (simulated)",
                "version": "bfe492baf731a0db",
                "method": "zeros",
                "trial": 66,
                "left": 66,
                "right": 7,
                "stimulus": 2,
                "side": "left",
                "correct": True,
                "rater": "zoë",
            }
        ],
    }
    (tmp_path / "rater-zo%C3%AB.json").write_text(json.dumps(content))
    reconstructions = {"zeros": np.zeros((len(RECORDING.images), 2, 2), np.float32)}
    task = RatingTask("Zoë", reconstructions, RECORDING, tmp_path, trials_per_method=3)
    assert task.questions == [("zeros", 66, 66, 7), ("zeros", 9, 0, 9), ("zeros", 49, 49, 6)]
    assert task.list_unanswered() == task.questions[1:]
    assert classroom.pool_ratings(tmp_path)["answers"].item() == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format": 2}, "newer voxelbridge"),
        ({"format": 1, "rater": "a", "answers": [{}]}, "damaged"),
    ],
)
def test_pool_ratings_unreadable_file(content, message, tmp_path):
    (tmp_path / "rater-a.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        classroom.pool_ratings(tmp_path)
