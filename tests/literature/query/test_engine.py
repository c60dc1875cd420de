"""Answers and contrasts, on a simulated corpus with no other data available."""

import re
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature
from voxelbridge.literature.query import engine

COORDINATES = literature.voxel_coordinates()


def compute_distance(row, centres):
    return np.linalg.norm(np.subtract(centres, row[["x", "y", "z"]].to_numpy(float)), axis=1).min()


def test_ask_finds_planted_peak_and_evidence(planted):
    answer = planted.ask("reward anticipation in adults")
    assert answer.verdict.label == "covered"
    assert compute_distance(answer.clusters.iloc[0], literature.TOPICS["reward"].centres_mm) < 8
    assert planted.ask("reward anticipation").studies["title"].str.contains("(?i)reward").all()
    assert answer.studies["link"].str.fullmatch(r"https://pubmed.ncbi.nlm.nih.gov/\d+/").all()
    assert answer.words["word"].iloc[-1] == "adults"
    np.testing.assert_allclose(answer.values, planted.model.predict_maps(answer.query)[0])
    assert "simulated data" in answer.summary()
    assert "Harvard-Oxford region names are missing" in answer.summary()


def test_ask_without_corpus_reports_missing_data(planted):
    librarian = literature.Librarian(planted.model)
    answer = librarian.ask("working memory")
    np.testing.assert_array_equal(answer.z, planted.ask("working memory").z)
    assert set(answer.studies["title"]) == {"(unavailable)"}
    assert "NeuroQuery's studies are missing" in answer.missing[0]
    assert "terms are missing" in repr(librarian.decode((40, -50, -20)))


def test_ask_contrast_antisymmetric(planted):
    forward, reverse = (
        planted.ask("painful heat", "reading words"),
        planted.ask("reading words", "painful heat"),
    )
    np.testing.assert_allclose(forward.z, -reverse.z, atol=1e-3)
    lowest = forward.clusters.loc[forward.clusters["height"].idxmin()]
    assert compute_distance(lowest, literature.TOPICS["language"].centres_mm) < 8
    assert not planted.ask("pain", "pain").z.any()
    assert "Second query: The query is empty" in repr(planted.ask("pain", " "))


@given(st.lists(st.text(max_size=20) | st.just("working memory"), min_size=1, max_size=4))
def test_ask_many_verdicts_match_ask(planted, texts):
    for text, answer in zip(texts, planted.ask_many(texts, force=True), strict=True):
        assert answer.verdict.label == planted.ask(text).verdict.label
        assert not answer.drawn or np.isfinite([*answer.z, *answer.words["effect"]]).all()


def test_ask_contrast_lists_studies_for_each_query(planted):
    studies = planted.ask("painful heat", "reading words").studies
    for query in "painful heat", "reading words":
        expected = planted.ask(query).studies["similarity"].head(5)
        actual = studies.loc[studies["query"] == query, "similarity"]
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_query_package_reads_no_fitted_attribute_but_settings():
    sources = "".join(path.read_text("utf-8") for path in Path(engine.__file__).parent.glob("*.py"))
    assert set(re.findall(r"model\.(_\w+|\w+_)\b", sources)) == {"settings_"}
