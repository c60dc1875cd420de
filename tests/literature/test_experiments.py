import numpy as np
import pytest

from voxelbridge import literature
from voxelbridge.literature import experiments


@pytest.mark.real_data
@pytest.mark.real_model
def test_load_scores_matches_recomputed_scores():
    train, _, test = literature.load_corpus("neuroquery").split()
    recorded = experiments.load_scores().loc["Text2Brain"]
    studies = test.select(
        test.studies["id"].astype(str).isin(recorded.loc["title"].index.unique(1)[:8])
    )
    queries = experiments.refine_all(
        experiments.messy_titles(studies.titles), {"search": literature.Text2Semantics(rounds=0)}
    )
    models = {"Text2Brain": literature.load_model("text2brain").predict_maps}
    recomputed = experiments.score_studies(models, queries, studies, train.maps().mean(axis=0))
    actual = recomputed.loc["Text2Brain"][["r", "Dice", "AUC@20", "IoU@10"]]
    assert np.allclose(actual, recorded.loc[actual.index, actual.columns], atol=2e-3)


def test_load_scores_has_stored_schema():
    scores = experiments.load_scores()
    retention = [f"{name}@{k}" for k in range(100, 0, -10) for name in ("AUC", "Dice", "IoU")]
    assert scores.index.names == ["model", "query", "refinement", "item"]
    assert list(scores) == ["r", "Dice", "match", "recall@10", *retention]
    corpus = literature.simulate_corpus(3)
    computed = experiments.score_studies({}, {}, corpus, corpus.mean_map())
    assert (computed.index.names, list(computed)) == (scores.index.names, list(scores))
