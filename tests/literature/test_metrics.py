import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from voxelbridge import literature

TARGETS = literature.simulate_corpus(40).maps()
MEAN_MAP = literature.simulate_corpus(100, seed=1).maps().mean(axis=0)


@given(st.integers(0, 1000))
def test_score_maps_matches_definitions(seed):
    rng = np.random.default_rng(seed)
    targets, mean_map = rng.random((14, 200)) ** 200, rng.random(200)
    predictions = targets + rng.normal(0, 0.5, targets.shape)
    basis = np.column_stack([np.ones(200), mean_map])
    residuals = [m - (basis @ np.linalg.lstsq(basis, m.T)[0]).T for m in (predictions, targets)]
    similarity = np.corrcoef(*residuals)[:14, 14:]
    for study, row in literature.score_maps(predictions, targets, mean_map).iterrows():
        prediction, target = predictions[study], targets[study]
        top = set(np.argsort(prediction)[-20:])
        expected_top = {voxel for voxel in np.argsort(target)[-20:] if target[voxel] > 0.001}
        lower_count = (similarity[study] < similarity[study, study]).sum()
        dice = 2 * len(top & expected_top) / (len(top) + len(expected_top))
        expected = [
            np.corrcoef(prediction, target)[0, 1],
            dice,
            lower_count / 13,
            float(lower_count >= 4),
        ]
        assert row.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("prediction", [np.zeros(29_398), np.full(29_398, 0.3), MEAN_MAP])
def test_score_maps_uninformative_prediction_wins_no_rank(prediction):
    scores = literature.score_maps(np.broadcast_to(prediction, TARGETS.shape), TARGETS, MEAN_MAP)
    assert not scores[["match", "recall@10"]].any(axis=None)


def test_score_maps_rejects_nan():
    with pytest.raises(ValueError, match="NaN"):
        literature.score_maps(TARGETS * np.nan, TARGETS, MEAN_MAP)


@given(st.integers(0, 1000), st.integers(1, 100), st.sampled_from([1, 2, 6]))
def test_score_retention_matches_scikit_learn_with_ties(seed, percent, decimals):
    rng = np.random.default_rng(seed)
    targets = (rng.random((2, 400)) * (rng.random((2, 400)) < 0.3)).round(6).astype("float32")
    predictions = (targets + rng.normal(0, 0.5, targets.shape)).round(decimals).astype("float32")
    scores = literature.score_retention(predictions, targets, [percent]).to_numpy()
    for actual, prediction, target in zip(scores, predictions, targets, strict=True):
        retained, positives = (
            literature.retain(prediction, percent),
            literature.retain(target, percent),
        )
        expected = [
            metrics.roc_auc_score(positives, prediction * retained),
            metrics.f1_score(positives, retained),
            metrics.jaccard_score(positives, retained),
        ]
        assert actual == pytest.approx(expected)


def test_retain_counts_active_voxels_and_excludes_ties():
    values = np.array([0, 0, 0, 0.0009, 0.2, 0.5, 0.5, 1])
    retained = [np.flatnonzero(literature.retain(values, k)).tolist() for k in (100, 75, 50, 1)]
    assert retained == [[4, 5, 6, 7], [5, 6, 7], [7], [7]]


@pytest.mark.parametrize("level", [-1.0, 0.0, 1.0])
def test_score_retention_constant_is_chance_and_target_is_perfect(level):
    targets = literature.simulate_corpus(3).maps()
    constant = literature.score_retention(np.full_like(targets, level), targets)
    assert (constant.filter(like="AUC") == 0.5).all(axis=None)
    assert (constant["Dice@10"] == 0).all()
    assert (literature.score_retention(targets, targets) == 1).all(axis=None)
