"""The glass brain, against nilearn's and against known peaks."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nilearn.plotting import plot_glass_brain

from voxelbridge import literature
from voxelbridge.literature.glass_brain import VIEW_OFFSETS, GlassBrain


def draw_brain(values, threshold=0.0):
    brain = GlassBrain(Figure(), (0, 0, 1, 1))
    brain.draw_map(values, threshold)
    return brain


def test_draw_map_matches_nilearn_projection_and_extent():
    first, second = literature.simulate_corpus(2).maps()
    values, figure = first - 0.7 * second, Figure()
    image = literature.maps_to_image(values)
    nilearn_axes = plot_glass_brain(image, figure=figure, plot_abs=False, threshold=0.1).axes
    brain = draw_brain(values, 0.1)
    for actual, (view, offset) in zip(brain.axis.images, VIEW_OFFSETS.items(), strict=True):
        [expected] = nilearn_axes["xyz"[view]].ax.images
        planes = actual.get_array()[::-1].filled(0), expected.get_array().filled(0)
        np.testing.assert_allclose(*planes, atol=1e-5)
        assert np.abs(actual.get_extent() - np.repeat(offset, 2) - expected.get_extent()).max() <= 2


@pytest.mark.parametrize(("peak", "side"), [((-42, -22, 56), "L"), ((30, 50, 8), "R")])
def test_draw_markers_align_with_peak_and_side_label(peak, side):
    [values] = literature.peaks_to_maps(pd.DataFrame([(1, *peak)], columns=["id", *"xyz"]))
    brain = draw_brain(values)
    brain.draw_markers(np.array([peak]))
    positions = [markers.get_offsets()[0] for markers in brain.axis.collections[1:]]
    for image, position in zip(brain.axis.images, positions, strict=True):
        row, column = np.unravel_index(image.get_array().argmax(), image.get_array().shape)
        left, _, bottom, _ = image.get_extent()
        np.testing.assert_allclose(position, (left + 4 * column + 2, bottom + 4 * row + 2))
    for x, _ in positions[1:]:
        nearest = min(brain.axis.texts, key=lambda text: abs(text.get_position()[0] - x))
        assert nearest.get_text() == side
