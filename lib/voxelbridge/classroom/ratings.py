"""Hum-Com: store and pool people's two-alternative judgements of reconstructions.

A rater's file is {"format", "rater", "answers"}, and each answer has `ANSWER_KEYS`. The questions
are not stored. They are derived from the rater's code, so a rater can only resume while the hashes
and the order of the random draws in `RatingTask` stay as they are.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd

from voxelbridge.core.files import write_atomically
from voxelbridge.core.formats import NewerFormatError, check_format_version
from voxelbridge.intervals import compute_crossed_interval
from voxelbridge.vision.data.recording import Recording

RATINGS_FORMAT = 1
# "version" is the hash of a method's reconstructions.
ANSWER_KEYS = ("data", "version", "method", "trial", "left", "right", "stimulus", "side", "correct")
SIDES = ("left", "right")
MAX_RATER_LENGTH = 20  # percent-encoded, this many characters still make a valid file name


class Question(NamedTuple):
    """A method's reconstruction of `trial`, and the trials whose stimuli are the candidates."""

    method: str
    trial: int
    left: int
    right: int


class RatingTask:
    """One rater's questions, with their own order and sides. Each answer is saved immediately.

    `reconstructions` maps each method to its images for the trials of `recording`. A rater who
    returns with the same code resumes.
    """

    def __init__(
        self,
        rater: str,
        reconstructions: Mapping[str, np.ndarray],
        recording: Recording,
        directory: str | Path,
        trials_per_method: int = 20,
    ) -> None:
        self.rater = " ".join(rater.casefold().split())
        if not 0 < len(self.rater) <= MAX_RATER_LENGTH:
            raise ValueError(f"Type a name or code of 1 to {MAX_RATER_LENGTH} characters.")
        self.path = Path(directory).expanduser() / f"rater-{quote(self.rater, safe='')}.json"
        self.recording = recording
        # Different reconstructions make different questions, and never replace earlier answers.
        self._hashes = {m: _hash_bytes(images.tobytes()) for m, images in reconstructions.items()}
        rng = np.random.default_rng(int(_hash_bytes(self.rater.encode()), 16))
        trials = rng.permutation(len(recording.images))
        # Every stimulus is used once before any is used twice.
        trials = trials[np.argsort(recording.with_trials(trials).repetition, kind="stable")]
        questions = [
            Question(method, trial, *self._draw_candidates(trial, rng))
            for method in reconstructions
            for trial in trials[:trials_per_method].tolist()
        ]
        self.questions = [questions[index] for index in rng.permutation(len(questions))]

    def list_unanswered(self) -> list[Question]:
        """List the questions that have no answer in this rater's file."""
        done = {(a["method"], a["version"], a["trial"]) for a in self._load_answers()}
        keys = {q: (q.method, self._hashes[q.method], q.trial) for q in self.questions}
        return [question for question, key in keys.items() if key not in done]

    def save_answer(self, question: Question, side: str) -> None:
        """Store a choice of "left" or "right". A second answer to a question is ignored."""
        chosen_trial = (question.left, question.right)[SIDES.index(side)]
        if question not in self.list_unanswered():
            return
        answer = {
            "data": self.recording.name + (" (simulated)" if self.recording.simulated else ""),
            "version": self._hashes[question.method],
            "method": question.method,
            "trial": question.trial,
            "left": question.left,
            "right": question.right,
            "stimulus": int(self.recording.stimulus_number[question.trial]),
            "side": side,
            "correct": chosen_trial == question.trial,
        }
        answers = [*self._load_answers(), answer]
        content = {"format": RATINGS_FORMAT, "rater": self.rater, "answers": answers}
        write_atomically(self.path, json.dumps(content, indent=1).encode())

    def _load_answers(self) -> list[dict[str, Any]]:
        return _read_answers(self.path) if self.path.exists() else []

    def _draw_candidates(self, trial: int, rng: np.random.Generator) -> list[int]:
        """Shuffle `trial` with a distractor, of the same kind if there is one, as in the paper."""
        recording, first = self.recording, self.recording.first_trials
        others = first[recording.stimulus_number[first] != recording.stimulus_number[trial]]
        same_kind = others[recording.kinds[others] == recording.kinds[trial]]
        distractor = int(rng.choice(same_kind if len(same_kind) else others))
        return rng.permutation([trial, distractor]).tolist()


def pool_ratings(folder: str | Path) -> pd.DataFrame:
    """Compute Hum-Com for each data set and method from all raters' files.

    Parameters
    ----------
    folder : str or Path
        The directory to search recursively. A duplicated file counts once.

    Returns
    -------
    DataFrame
        A row for each method and data set. "Hum-Com" is an `Interval` that resamples both raters
        and stimuli. "raters", "answers" and "models" (distinct sets of reconstructions) are counts.
    """
    paths = sorted(Path(folder).expanduser().rglob("rater-*.json"))
    answers = pd.DataFrame([answer for path in paths for answer in _read_answers(path)])
    if answers.empty:
        return pd.DataFrame(columns=["Hum-Com", "raters", "answers", "models"])
    answers = answers.drop_duplicates(["rater", "method", "version", "trial"])
    rows = {
        f"{method}, {data_name}": {
            "Hum-Com": compute_crossed_interval(
                group["correct"], group["rater"], group["stimulus"]
            ),
            "raters": group["rater"].nunique(),
            "answers": len(group),
            "models": group["version"].nunique(),
        }
        for (data_name, method), group in answers.groupby(["data", "method"])
    }
    return pd.DataFrame(list(rows.values()), index=list(rows))


def _read_answers(path: Path) -> list[dict[str, Any]]:
    try:
        content = json.loads(path.read_bytes())
        check_format_version(content["format"], RATINGS_FORMAT, path)
        rater = {"rater": content["rater"]}
        return [{key: answer[key] for key in ANSWER_KEYS} | rater for answer in content["answers"]]
    except NewerFormatError:
        raise
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is damaged or is not a ratings file. Move it away.") from None


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
