import re
import subprocess
import sys

import pytest

from voxelbridge.classroom.checks import WrongAnswer, check, index_exercises, load_exercises
from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY

EXERCISE_PATHS = index_exercises()


def raise_not_implemented(*_):
    raise NotImplementedError


@pytest.mark.parametrize("name", EXERCISE_PATHS)
def test_check_solution_mistakes_and_unsolved(name, capsys, monkeypatch):
    exercise = load_exercises(EXERCISE_PATHS[name])[name]
    check(exercise.solution, name)
    assert "is right" in capsys.readouterr().out
    assert exercise.mistakes
    for explanation, mistake in exercise.mistakes.items():
        with pytest.raises(WrongAnswer, match=re.escape(explanation)):
            check(mistake, name)
    check(raise_not_implemented, name)
    captured = capsys.readouterr()
    assert not captured.out
    assert re.search(r"not written yet\. Hint: .+\n.*library's version", captured.err)
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    with pytest.raises(WrongAnswer, match=r"not written yet\. Hint"):
        check(raise_not_implemented, name)


@pytest.mark.parametrize(
    ("answer", "message"),
    [(lambda x: None, "return"), (lambda x: x.T, "shape"), (lambda x: x[99], "IndexError")],
)
def test_check_unrecognised_mistake(answer, message):
    with pytest.raises(WrongAnswer, match=message):
        check(answer, "standardise")


def test_check_unknown_name():
    with pytest.raises(ValueError, match="Did you mean 'standardise'"):
        check(abs, "standardize")


@pytest.mark.parametrize("lesson", LESSONS)
def test_exercise_file_matches_its_lesson(lesson):
    source = (NOTEBOOK_DIRECTORY / f"{lesson}.ipynb").read_text("utf-8")
    expected = re.findall(r"classroom\.check\((\w+)\)", source)
    path = NOTEBOOK_DIRECTORY / "exercises" / f"lesson_{lesson[:2]}.py"
    assert list(load_exercises(path)) == expected
    assert [name for name in EXERCISE_PATHS if EXERCISE_PATHS[name] == path] == expected


def test_check_imports_only_its_lesson_from_any_directory(tmp_path):
    code = """
import sys
from voxelbridge import classroom, literature
classroom.check(literature.dice)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
