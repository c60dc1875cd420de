"""nilearn's glass brain, on one axis and with its outlines merged, which is far faster."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from voxelbridge.literature.grid import ORIGIN_MM, VOXEL_MM, unmask

# The sagittal, coronal and axial views: each one's projection axis, and its offset in mm.
VIEW_OFFSETS = {0: (28, 0), 1: (190, 0), 2: (352, 22)}
AXIS_LIMITS: dict[str, Any] = {"xlim": (-84, 434), "ylim": (-90, 104)}


class GlassBrain:
    """Three views in the (left, bottom, width, height) `box` of a figure. Maps are (voxels,)."""

    def __init__(self, figure: Figure, box: tuple[float, float, float, float]) -> None:
        self.axis: Axes = figure.add_axes(box, aspect="equal", autoscale_on=False, **AXIS_LIMITS)
        self.axis.set_axis_off()
        paths, style = _load_outlines()
        self.axis.add_collection(PathCollection(paths, **style), autolim=False)
        for x_offset, _ in VIEW_OFFSETS[1], VIEW_OFFSETS[2]:
            self.axis.text(x_offset - 66, 82, "L", ha="center", size=11)
            self.axis.text(x_offset + 66, 82, "R", ha="center", size=11)

    def draw_map(self, values: np.ndarray, threshold: float = 0.0, **style: Any) -> None:
        """Draw the maximum intensity projection, where its magnitude exceeds `threshold`."""
        for view in VIEW_OFFSETS:
            x, y, plane = _project_map(values, view)
            margin = VOXEL_MM / 2
            extent = x[0] - margin, x[-1] + margin, y[0] - margin, y[-1] + margin
            image = np.ma.masked_where(np.abs(plane) <= threshold, plane)
            self.axis.imshow(image, extent=extent, origin="lower", interpolation="nearest", **style)

    def draw_contours(self, values: np.ndarray, levels: list, filled: bool, **style: Any) -> None:
        """Draw the contours of the maximum intensity projection at `levels`."""
        draw = self.axis.contourf if filled else self.axis.contour
        for view in VIEW_OFFSETS:
            draw(*_project_map(values, view), levels, **style)

    def draw_markers(self, points_mm: np.ndarray, **style: Any) -> None:
        """Draw a marker at each of (points, 3) MNI coordinates."""
        for view, offset in VIEW_OFFSETS.items():
            self.axis.scatter(*(np.delete(points_mm, view, axis=1) + offset).T, zorder=3, **style)


def _project_map(values: np.ndarray, view: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a view's x and y in axis coordinates, and its (y, x) values of largest magnitude."""
    volume = unmask(np.asarray(values, dtype=float))
    indices = np.abs(volume).argmax(axis=view, keepdims=True)
    plane = np.take_along_axis(volume, indices, view).squeeze(view)
    origin = np.delete(ORIGIN_MM, view) + VIEW_OFFSETS[view]
    x, y = (origin[axis] + VOXEL_MM * np.arange(plane.shape[axis]) for axis in range(2))
    return x, y, plane.T


@cache
def _load_outlines() -> tuple[list[Path], dict[str, Any]]:
    from nilearn.plotting.glass_brain import plot_brain_schematics

    paths, colours, widths = [], [], []
    for view, offset in VIEW_OFFSETS.items():
        axis = Figure().add_subplot(facecolor="white")
        plot_brain_schematics(axis, "xyz"[view], alpha=0.7)
        for patch in axis.patches:
            path_mm = patch.get_path().transformed(patch.get_transform() - axis.transData)
            paths.append(Path(np.add(path_mm.vertices, offset), path_mm.codes))
            colours.append(patch.get_edgecolor())
            widths.append(patch.get_linewidth())
    return paths, {"facecolors": "none", "edgecolors": colours, "linewidths": widths}
