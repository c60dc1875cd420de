"""The course's matplotlib style, and the plots that both halves use."""

import io
from collections.abc import Mapping

import matplotlib as mpl
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#777777")
BLUE, ORANGE, GREEN, RED, PINK, GREY = PALETTE


def use_course_style() -> None:
    """Set matplotlib's defaults for every figure that follows."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": plt.cycler(color=PALETTE),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 11,
            "figure.constrained_layout.use": True,
            "figure.figsize": (7, 3.2),
            "font.size": 10,
            "image.interpolation": "nearest",
            "legend.frameon": False,
        }
    )


def plot_intervals(table: pd.DataFrame, chance: Mapping[str, float] | None = None) -> Figure:
    """Plot each method's mean and interval, in a panel for each score.

    Parameters
    ----------
    table : DataFrame of shape (methods, scores)
        Intervals, as `intervals.summarise` returns them.
    chance : mapping of str to float, optional
        The chance level of some scores, drawn as a dotted line.

    Returns
    -------
    Figure
    """
    size = (2 + 2.3 * table.shape[1], 1.1 + 0.35 * len(table))
    figure, axes = plt.subplots(1, table.shape[1], figsize=size, sharey=True, squeeze=False)
    for axis, score in zip(axes[0], table, strict=True):
        means, lows, highs = zip(*table[score], strict=True)
        axis.hlines(table.index, lows, highs, color=BLUE, linewidth=2)
        axis.plot(means, table.index, "o", color=BLUE)
        if chance and score in chance:
            axis.axvline(chance[score], color=GREY, linestyle=":")
        axis.set(xlabel=f"{score} (95% interval)", ylim=(len(table) - 0.5, -0.5))
        long_labels = max(highs) - min(lows) < 0.03
        axis.xaxis.set_major_locator(MaxNLocator(2 if long_labels else 4))
        axis.grid(axis="y", color="0.92")
    return figure


def plot_losses(history: pd.DataFrame, axis: Axes | None = None, log: bool = False) -> Axes:
    """Plot each loss against the epoch.

    Parameters
    ----------
    history : DataFrame of shape (epochs, losses)
        A model's training history.
    axis : Axes, optional
        Where to draw. The default is a new figure.
    log : bool
        Whether the loss axis is logarithmic.

    Returns
    -------
    Axes
    """
    axis = axis or plt.subplots()[1]
    for name, losses in history.items():
        axis.plot(losses, "o-", markersize=3, label=str(name).replace("_", " "))
    axis.set(xlabel="epoch", ylabel="loss", yscale="log" if log else "linear")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axis.legend(fontsize=8)
    return axis


def render_png(figure: Figure) -> bytes:
    """Render a figure as PNG, and close it.

    Parameters
    ----------
    figure : Figure
        The figure to render.

    Returns
    -------
    bytes
    """
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, bbox_inches="tight", facecolor="white")
    plt.close(figure)
    return buffer.getvalue()
