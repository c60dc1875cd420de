import hashlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature

CORPUS = literature.simulate_corpus(6)


@given(st.integers(0, 10**9))
def test_split_of_follows_hash_of_id(study_id):
    digit = int.from_bytes(hashlib.sha256(b"%d" % study_id).digest()) % 10
    assert (
        literature.split_of(study_id) == (6 * ["train"] + 2 * ["validation"] + 2 * ["test"])[digit]
    )


@given(st.permutations(range(len(CORPUS.peaks))), st.permutations(range(len(CORPUS))))
def test_corpus_aligns_maps_with_titles_for_shuffled_peaks(peak_order, study_order):
    studies, peaks = CORPUS.studies.iloc[study_order], CORPUS.peaks.iloc[peak_order]
    corpus = literature.Corpus("shuffled", studies, peaks)
    expected = CORPUS.maps()[study_order]
    assert corpus.titles == [CORPUS.titles[row] for row in study_order]
    np.testing.assert_allclose(corpus.maps(), expected, atol=1e-6)
    np.testing.assert_allclose(corpus.weighted_maps(np.eye(len(corpus))), expected, atol=1e-6)
    stably_sorted = pd.concat(peaks[peaks["id"] == study_id] for study_id in studies["id"])
    np.testing.assert_array_equal(corpus.peaks, stably_sorted)


def test_corpus_does_not_copy_ordered_peaks():
    assert literature.Corpus("ordered", CORPUS.studies, CORPUS.peaks).peaks is CORPUS.peaks


@pytest.mark.parametrize(
    ("studies", "peaks", "message"),
    [
        (CORPUS.studies.iloc[[0, 1, 2, 3, 4, 5, 1]], CORPUS.peaks, r"duplicates.*\[2\]"),
        (CORPUS.studies, CORPUS.peaks.query("id != 6"), r"no peaks.*\[6\]"),
        (CORPUS.studies.query("id != 3"), CORPUS.peaks, r"unlisted studies.*\[3\]"),
        (CORPUS.studies.astype({"id": str}), CORPUS.peaks, "unlisted studies"),
    ],
)
def test_corpus_rejects_mismatched_studies_and_peaks(studies, peaks, message):
    with pytest.raises(ValueError, match=message):
        literature.Corpus("mismatched", studies, peaks)


@given(st.integers(0, 8), st.integers(0, 99))
def test_sample_and_split_stay_aligned_even_when_empty(count, seed):
    for part in CORPUS.sample(count, seed).split():
        assert part.peaks["id"].unique().tolist() == part.studies["id"].tolist()


def test_corpus_rejects_maps_beyond_memory_and_still_averages_them(monkeypatch):
    corpus = literature.simulate_corpus(1500)
    maps = corpus.maps()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=maps.nbytes))
    with pytest.raises(ValueError, match="give `fit` the table of peaks"):
        corpus.maps()
    np.testing.assert_allclose(corpus.mean_map(), maps.mean(axis=0), atol=1e-6)
    weights = np.random.default_rng(0).normal(size=(len(corpus), 2))
    np.testing.assert_allclose(corpus.weighted_maps(weights), weights.T @ maps, atol=1e-6)
