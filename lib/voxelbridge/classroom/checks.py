"""Grade an exercise by comparing the answer with the solution and with common mistakes."""

import importlib.util
import json
import os
import re
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from voxelbridge.core.paths import NOTEBOOK_DIRECTORY
from voxelbridge.core.settings import get_option

Answer = Callable[..., Any]
EXERCISE_DIRECTORY = NOTEBOOK_DIRECTORY / "exercises"
EXERCISE_KEY = re.compile(r'"(\w+)": Exercise\(')


class WrongAnswer(AssertionError):
    """An exercise is unsolved, or its answer is incorrect."""


@dataclass(frozen=True)
class Exercise:
    """An entry of the `EXERCISES` dictionary in notebooks/exercises/lesson_NN.py.

    Attributes
    ----------
    run_test : callable
        Calls an answer on fixed inputs, and returns a numeric result.
    solution : callable
        The correct answer.
    mistakes : dict of str to callable
        Common incorrect answers, keyed by the explanation that the student gets.
    hint : str
        Shown for an unsolved exercise or an unrecognised mistake.
    """

    run_test: Callable[[Answer], Any]
    solution: Answer
    mistakes: dict[str, Answer]
    hint: str


def check(answer: Answer, name: str | None = None) -> None:
    """Print that `answer` is correct, or raise `WrongAnswer` with the likely cause.

    An unsolved exercise prints a hint and lets the lesson continue, except under nbgrader.

    Parameters
    ----------
    answer : callable
        The student's function.
    name : str, optional
        The exercise. The default is the name of `answer`.
    """
    name = name or answer.__name__
    exercise = load_exercises(get_option("exercise", name, index_exercises()))[name]
    try:
        actual = exercise.run_test(answer)
    except NotImplementedError:
        message = f"{name} is not written yet. Hint: {exercise.hint}"
        if os.environ.get("NBGRADER_EXECUTION"):
            raise WrongAnswer(message) from None
        print(f"{message}\nThe lesson goes on with the library's version.", file=sys.stderr)
        return
    except Exception as error:
        raise WrongAnswer(f"{name} raised {error!r}. Hint: {exercise.hint}") from error
    if actual is None:
        raise WrongAnswer(f"{name} returned None. Is `return` missing?")
    expected = exercise.run_test(exercise.solution)
    if _is_close(actual, expected):
        print(f"✓ {name} is right.")
        return
    for explanation, mistake in exercise.mistakes.items():
        if _is_close(actual, exercise.run_test(mistake)):
            raise WrongAnswer(f"{name} is not right yet. {explanation}")
    reason = "Its values differ from the solution's."
    if np.shape(actual) != np.shape(expected):
        reason = f"It returned shape {np.shape(actual)}, but {np.shape(expected)} was expected."
    raise WrongAnswer(f"{name} is not right yet. {reason} Hint: {exercise.hint}")


def index_exercises() -> dict[str, Path]:
    """Map each exercise's name to its file.

    The files are searched as text, so that a lesson without networks does not import torch.
    """
    paths = sorted(EXERCISE_DIRECTORY.glob("lesson_*.py"))
    return {name: path for path in paths for name in EXERCISE_KEY.findall(path.read_text("utf-8"))}


@cache
def load_exercises(path: Path) -> dict[str, Exercise]:
    """Import a lesson's exercise file, and return its `EXERCISES`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.EXERCISES


def compute_checksum(result: Any) -> int | None:
    """Reduce a result that holds text to its CRC, because results are compared as numbers."""
    return None if result is None else zlib.crc32(json.dumps(result, sort_keys=True).encode())


def scale_output(factor: float, function: Answer) -> Answer:
    """Return the mistake of computing `function` times `factor`."""
    return lambda *inputs: factor * function(*inputs)


def _is_close(actual: Any, expected: Any) -> bool:
    actual, expected = np.asarray(actual), np.asarray(expected)
    is_comparable = actual.shape == expected.shape and actual.dtype.kind in "biuf"
    return is_comparable and np.allclose(actual, expected, rtol=1e-4, atol=1e-6)
