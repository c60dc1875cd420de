"""The text lessons run on a user's own file of studies, whatever its topics."""

import pytest

from voxelbridge import literature
from voxelbridge.classroom.runner.run import plan_run, run_lessons

TITLE_REPLACEMENTS = {"(?i)faces?": "portraits", "(?i)pain": "itch", "(?i)memory": "recall"}


@pytest.fixture
def corpus_path(tmp_path):
    corpus = literature.simulate_corpus(80)
    studies = corpus.studies.replace({"title": TITLE_REPLACEMENTS}, regex=True)
    corpus.peaks.merge(studies).to_csv(tmp_path / "mes études.csv", sep=";", decimal=",")
    return tmp_path / "mes études.csv"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lesson", "parameters"),
    [
        ("07", {}),
        ("11", {"text_model": "text2map"}),
        *(
            pytest.param(lesson, parameters, marks=pytest.mark.exhaustive)
            for lesson, parameters in [
                ("08", {}),
                ("09", {"text_model": "text2map"}),
                ("10", {"text_model": "text2map"}),
                ("11", {}),
                ("00", {}),
                ("12", {}),
            ]
        ),
    ],
)
def test_lesson_accepts_corpus_path(lesson, parameters, corpus_path, tmp_path):
    name = "corpus" if lesson in ("00", "12") else "dataset"
    plan = plan_run([lesson], {"profile": "smoke", name: str(corpus_path), **parameters})
    [report] = run_lessons(plan, tmp_path)
    assert report["error"] is None
    assert report["data"].endswith(corpus_path.name)
    assert report["scores"]


def test_plan_run_missing_corpus_path():
    with pytest.raises(
        ValueError, match=r"Did you mean 'neuroquery'.* No file or (folder|directory)"
    ):
        plan_run(["07"], {"dataset": "neuroquerry"})
