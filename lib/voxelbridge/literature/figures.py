"""Figures of brain maps, of Text2Semantics' steps, and of the paper's evaluation."""

from collections.abc import Mapping
from textwrap import shorten
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from voxelbridge.intervals import mean_interval
from voxelbridge.literature.glass_brain import GlassBrain
from voxelbridge.literature.metrics import RETENTION_METRICS, RETENTION_PERCENTS
from voxelbridge.plots import BLUE, GREEN, GREY, PINK, RED

if TYPE_CHECKING:  # this module imports torch and transformers
    from voxelbridge.literature.chat2brain.text2semantics import Step

OUTLINED_FRACTION = 0.02


def glass_brains(
    maps: Mapping[str, np.ndarray], label: str, peaks: np.ndarray | None = None
) -> Figure:
    """Plot each map on a glass brain from three sides. Only positive values are drawn.

    Parameters
    ----------
    maps : mapping of str to ndarray of shape (voxels,)
        Each panel's title and map.
    label : str
        The label of each panel's colour bar.
    peaks : ndarray, shape (peaks, 3), optional
        MNI coordinates in mm, to mark on every panel.

    Returns
    -------
    Figure
    """
    column_count = 1 if len(maps) == 1 else 2
    row_count = -(-len(maps) // column_count)
    size = (7.5, 2.9) if column_count == 1 else (11, 2.15 * row_count)
    figure = plt.figure(figsize=size, layout="none")
    grid = figure.add_gridspec(row_count, column_count, left=0, right=1, bottom=0, top=1, hspace=0)
    for index, (title, values) in enumerate(maps.items()):
        x, y, width, height = grid[index].get_position(figure).bounds
        norm = plt.Normalize(0, max(float(values.max()), 1e-6))
        brain = GlassBrain(figure, (x, y, 0.86 * width, 0.86 * height))
        brain.draw_map(values.clip(1e-12), cmap="hot_r", norm=norm)
        if peaks is not None:
            brain.draw_markers(peaks, color=BLUE, s=9)
        bar = figure.add_axes((x + 0.87 * width, y + 0.12 * height, 0.018 * width, 0.66 * height))
        figure.colorbar(plt.cm.ScalarMappable(norm, "hot_r"), bar, label=label)
        heading = shorten(title, 95 if column_count == 1 else 62, placeholder=" …")
        figure.text(x + 0.43 * width, y + 0.9 * height, heading, ha="center", parse_math=False)
    return figure


def plot_refinement(steps: "list[Step]", before: np.ndarray, after: np.ndarray) -> Figure:
    """List Text2Semantics' candidates and their scores, above the maps before and after.

    Parameters
    ----------
    steps : list of Step
        From `Text2Semantics.refine(text).steps`. The best is printed in blue.
    before, after : ndarray, shape (voxels,)
        The maps of the first and of the best candidate, minus the mean map.

    Returns
    -------
    Figure
        The list lies above the figure's own area, so save it with ``bbox_inches="tight"``.
    """
    best = max(steps, key=lambda step: step.score)
    figure = glass_brains({"before": before, "after": after}, "minus the mean map")
    line_height = 0.2 / figure.get_figheight()
    for row, step in enumerate(reversed(steps)):
        text = f"+ {step.text.rpartition(': ')[2]}" if step.is_expansion else step.text
        text = shorten(text, 115, placeholder=" …")
        cells = {0.0: step.source, 0.15: f"{step.score:.2f}", 0.2: step.verdict[:7], 0.25: text}
        for x, cell in cells.items():
            label = figure.text(x, 1.05 + row * line_height, cell, size=8.5, parse_math=False)
            label.set(**{"color": BLUE, "weight": "bold"} if step is best else {"color": "0.25"})
    return figure


def plot_retention(scores: Mapping[str, pd.DataFrame], difference: bool = False) -> Figure:
    """Plot AUC, Dice and mIoU against the percentage of voxels retained, with 95% intervals.

    Parameters
    ----------
    scores : mapping of str to DataFrame
        Each line's name and its table from `score_retention`, with the default `percents`.
        A line with "mean map" in its name is grey and dashed.
    difference : bool, default False
        Whether the tables hold paired differences. If so, zero is marked.

    Returns
    -------
    Figure
    """
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.3))
    percents = RETENTION_PERCENTS
    for axis, metric in zip(axes, RETENTION_METRICS, strict=True):
        for name, table in scores.items():
            intervals = [mean_interval(table[f"{metric}@{percent}"]) for percent in percents]
            means, lows, highs = np.transpose(intervals)
            style = {"color": GREY, "linestyle": "--"} if "mean map" in name else {}
            [line] = axis.plot(percents, means, marker="o", markersize=3, label=name, **style)
            axis.fill_between(percents, lows, highs, color=line.get_color(), alpha=0.15, lw=0)
        if difference:
            axis.axhline(0, color="0.2", linewidth=0.8)
        label = ("change in " if difference else "") + metric.replace("IoU", "mIoU")
        axis.set(xlabel="voxels retained (%)", ylabel=label, xlim=(103, 7))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def plot_overlay(target: np.ndarray, predictions: Mapping[str, np.ndarray], title: str) -> Figure:
    """Plot a study's map in red, under the outlines of the top 2% of voxels of each prediction.

    Parameters
    ----------
    target : ndarray, shape (voxels,)
        The study's map. Values above 0.25 are filled.
    predictions : mapping of str to ndarray of shape (voxels,)
        Each outline's name and map. Only the first three are drawn.
    title : str

    Returns
    -------
    Figure
    """
    figure = plt.figure(figsize=(8.2, 3.3), layout="none")
    brain = GlassBrain(figure, (0, 0.08, 1, 0.82))
    brain.draw_contours(target, [0.25, 2], filled=True, colors=[RED], alpha=0.5)
    handles = [Patch(color=RED, alpha=0.5, label="the study's own map")]
    for (name, values), colour in zip(predictions.items(), (PINK, BLUE, GREEN), strict=False):
        shifted = values - values.min() + 1e-6  # a glass brain projects absolute values
        level = float(np.quantile(shifted, 1 - OUTLINED_FRACTION))
        brain.draw_contours(shifted, [level], filled=False, colors=[colour], linewidths=1.6)
        handles.append(Patch(edgecolor=colour, fill=False, linewidth=1.6, label=name))
    figure.legend(handles=handles, loc="lower center", ncols=4)
    figure.suptitle(shorten(title, 110, placeholder=" …"), size=10, parse_math=False)
    return figure
