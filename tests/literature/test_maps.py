import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import literature
from voxelbridge.literature.maps import LazyMaps

POINTS = st.tuples(*[st.floats(-40, 40)] * 3)


def build_peaks(*rows):
    return pd.DataFrame(rows, columns=["id", "x", "y", "z"])


@given(st.lists(st.tuples(st.sampled_from("abc"), POINTS), min_size=1, max_size=8))
def test_peaks_to_maps_matches_definition_in_order_of_first_appearance(rows):
    maps = literature.peaks_to_maps(build_peaks(*[(study, *point) for study, point in rows * 2]))
    studies = dict.fromkeys(study for study, _ in rows)
    for study, actual in zip(studies, maps, strict=True):
        points = np.array(list({point for other, point in rows if other == study}))
        squared = ((literature.voxel_coordinates() - points[:, None]) ** 2).sum(axis=2)
        total = (0.5 ** (squared / 4.5**2)).sum(axis=0)
        expected = total / total.max() if total.max() > 1e-6 else 0 * total
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_peaks_to_maps_is_zero_outside_head():
    maps = literature.peaks_to_maps(build_peaks((1, 500, 0, 0), (2, 0, 0, 0)))
    assert maps.any(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("peaks", "message"),
    [
        (build_peaks((1, 0, 0, 0), (1, 0, np.nan, 0)), "row 1"),
        (build_peaks((1, 0, 0, 0))[["x", "y"]], "lacks"),
    ],
)
def test_peaks_to_maps_rejects_invalid_peaks(peaks, message):
    with pytest.raises(ValueError, match=message):
        literature.peaks_to_maps(peaks)


def test_lazy_maps_match_peaks_to_maps():
    corpus, rows = literature.simulate_corpus(1500), np.array([7, 3, 7, 1499])
    np.testing.assert_array_equal(LazyMaps(corpus.peaks)[rows], corpus.maps()[rows])
