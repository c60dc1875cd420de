import numpy as np
import pytest

from voxelbridge import literature
from voxelbridge.literature import neuroquery_peer
from voxelbridge.literature.data.terms import load_term_counts
from voxelbridge.literature.neuroquery_peer import refit_neuroquery, released_neuroquery


@pytest.mark.real_data
@pytest.mark.slow
def test_neuroquery_refit_and_saved_model(tmp_path, monkeypatch):
    import neuroquery

    corpus = literature.load_corpus("neuroquery")
    studies = corpus.select(
        corpus.studies["title"].str.contains("auditory cortex|finger", case=False)
    ).sample(150)
    monkeypatch.setattr(
        "voxelbridge.literature.neuroquery_peer.get_cache_directory", lambda: tmp_path
    )
    queries = ["auditory speech sounds", "motor finger movement"]
    refitted = refit_neuroquery(studies, components=5)(queries)

    # The released model cannot be fetched here, so the package saves our fit in its layout.
    [directory] = (tmp_path / "neuroquery").iterdir()
    terms = load_term_counts([])[0]
    neuroquery.NeuroQueryModel(
        neuroquery.tokenization.TextVectorizer.from_vocabulary(terms),
        neuroquery.smoothed_regression.SmoothedRegression.from_data_dir(directory),
        literature.maps_to_image(np.ones(refitted.shape[1])),
    ).to_data_dir(tmp_path / "saved")
    maps, on_fingers = studies.maps(), studies.studies["title"].str.contains("inger")
    target = maps[on_fingers].mean(axis=0) - maps[~on_fingers].mean(axis=0)
    for sound, movement in (refitted, released_neuroquery(tmp_path / "saved")(queries)):
        assert np.corrcoef(movement - sound, target)[0, 1] > 0.3


def test_refit_cache_key_is_stable():
    directory = neuroquery_peer._get_fit_directory(literature.simulate_corpus(3), 300, "1.1.0")
    assert directory.parts[-2:] == ("neuroquery", "d9da7e62912ebcc6ec3e7d517fc59de7")
