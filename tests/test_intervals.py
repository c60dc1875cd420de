import numpy as np
import pandas as pd
import pytest
from scipy import stats

from voxelbridge.intervals import mean_interval, share_interval, summarise

SCORES = np.random.default_rng(0).normal(1, 2, 400)


def test_mean_interval_matches_normal_interval():
    expected = stats.norm.interval(0.95, SCORES.mean(), stats.sem(SCORES))
    assert mean_interval(SCORES)[1:] == pytest.approx(expected, abs=0.015)


def test_mean_interval_resamples_groups():
    repeated = mean_interval(SCORES[:10].repeat(8), groups=np.arange(10).repeat(8))
    assert repeated == pytest.approx(mean_interval(SCORES[:10]))


def test_summarise_paired_difference():
    scores = {"a": pd.DataFrame({"r": SCORES}), "b": pd.DataFrame({"r": SCORES + 0.01})}
    assert summarise(scores, minus="a").loc["b − a", "r"] == pytest.approx((0.01,) * 3)


def test_mean_interval_rejects_nan():
    with pytest.raises(ValueError, match="NaN"):
        mean_interval([1, np.nan])


def test_share_interval_zero_successes():
    z_squared = 1.959964**2
    assert share_interval([False] * 4) == pytest.approx((0, 0, z_squared / (4 + z_squared)))
