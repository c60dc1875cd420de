"""The box-and-arrow diagrams of the lessons."""

import itertools
from collections.abc import Collection, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from voxelbridge.plots import BLUE, GREY, ORANGE

Point = tuple[float, float]
BOX_COLOURS = {  # fill, edge
    "data": ("#FDF1D6", ORANGE),
    "active": ("#D6E9F5", BLUE),
    "frozen": ("#EEEEEE", GREY),
}
BOX_SIZE = (1.5, 0.8)
# name: position, label. Networks are named as in `vision.networks.Networks`.
DUAL_VAEGAN_NODES = {
    "image": ((0, 1.2), "seen image\n$y$"),
    "fmri": ((0, 0), "fMRI\n$x$"),
    "visual_encoder": ((2, 1.2), "visual encoder\n$E_{vis}$ (teacher)"),
    "cognitive_encoder": ((2, 0), "cognitive encoder\n$E_{cog}$ (student)"),
    "code": ((4, 0.6), "latent code\n$z$"),
    "generator": ((6, 0.6), "generator\n$G$"),
    "rendering": ((8, 0.6), "rendering\n$y_v$ or $y_c$"),
    "discriminator": ((10, 0.6), "discriminator\n$D$: real or fake?"),
}
DUAL_VAEGAN_DATA = ("image", "fmri", "code", "rendering")
DUAL_VAEGAN_PATHS = (
    ("image", "visual_encoder", "code", "generator", "rendering", "discriminator"),
    ("fmri", "cognitive_encoder", "code"),
)


def chain(*steps: str, notes: Sequence[str] = ()) -> Figure:
    """Draw a pipeline from left to right.

    Parameters
    ----------
    *steps : str
        The boxes' labels. Data and operations alternate, starting with data.
    notes : sequence of str
        The text under each box.

    Returns
    -------
    Figure
        The diagram.
    """
    figure, axis = _create_figure(2 * len(steps) - 2, -0.6, 0)
    for index, step in enumerate(steps):
        _draw_box(axis, (2 * index, 0), step, "active" if index % 2 else "data")
        if index:
            _draw_arrow(axis, (2 * index - 2, 0), (2 * index, 0))
    for index, note in enumerate(notes):
        axis.text(2 * index, -0.55, note, ha="center", va="top", fontsize=9, color="0.3")
    return figure


def dual_vaegan(active: Collection[str], title: str, others: str = "frozen") -> Figure:
    """Draw D-VAE/GAN's architecture.

    Parameters
    ----------
    active : collection of str
        The networks to draw in blue, named as in `vision.networks.Networks`.
    title : str
        The heading.
    others : str
        The label under the remaining networks, which are grey.

    Returns
    -------
    Figure
        The diagram.
    """
    figure, axis = _create_figure(10, -0.2, 1.2)
    for name, (position, label) in DUAL_VAEGAN_NODES.items():
        style = "data" if name in DUAL_VAEGAN_DATA else "active" if name in active else "frozen"
        _draw_box(axis, position, label, style)
        if style == "frozen":
            axis.text(position[0], position[1] - 0.53, others, ha="center", va="center", size=8)
    for path in DUAL_VAEGAN_PATHS:
        for start, end in itertools.pairwise(path):
            _draw_arrow(axis, DUAL_VAEGAN_NODES[start][0], DUAL_VAEGAN_NODES[end][0])
    axis.text(7, 1.45, title, ha="center", weight="bold")
    return figure


def _create_figure(right: float, bottom: float, top: float) -> tuple[Figure, Axes]:
    figure, axis = plt.subplots(figsize=(0.92 * (right + 1.8), 0.92 * (top - bottom + 1.1)))
    axis.set(xlim=(-0.9, right + 0.9), ylim=(bottom - 0.5, top + 0.5))
    axis.set_axis_off()
    return figure, axis


def _draw_box(axis: Axes, centre: Point, label: str, style: str) -> None:
    corner = (centre[0] - BOX_SIZE[0] / 2, centre[1] - BOX_SIZE[1] / 2)
    fill, edge = BOX_COLOURS[style]
    axis.add_patch(FancyBboxPatch(corner, *BOX_SIZE, "round,pad=0.02", fc=fill, ec=edge))
    axis.text(*centre, label, ha="center", va="center", fontsize=9.5)


def _draw_arrow(axis: Axes, start: Point, end: Point) -> None:
    tail, head = (start[0] + BOX_SIZE[0] / 2, start[1]), (end[0] - BOX_SIZE[0] / 2, end[1])
    axis.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": "0.3"})
