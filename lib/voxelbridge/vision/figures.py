"""Figures of stimuli, reconstructions and receptive fields."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure


def image_rows(
    rows: Mapping[str, np.ndarray],
    titles: Sequence[str] | np.ndarray | None = None,
    signed: str | None = None,
) -> Figure:
    """Plot labelled rows of images on one scale, from black at 0 to white at 1.

    Parameters
    ----------
    rows : mapping of str to ndarray of shape (n, height, width[, 3])
        The images of each row, by its label.
    titles : sequence of str, optional
        A title for each column.
    signed : str, optional
        The name of a signed quantity. If given, the scale is blue to red, symmetric about zero.

    Returns
    -------
    Figure
        The figure.
    """
    count = max(len(images) for images in rows.values())
    side = min(1.7, 8.5 / count)
    size = (side * count + 2.2, side * len(rows) + 0.55)
    figure, axes = plt.subplots(len(rows), figsize=size, squeeze=False)
    limit = max(np.abs(images).max() for images in rows.values())
    cmap = plt.get_cmap("RdBu_r" if signed else "gray")
    norm = plt.Normalize(-limit, limit) if signed else plt.Normalize(0, 1)
    # One axis for a whole row redraws many times faster than one for each image.
    for axis, (name, images) in zip(axes[:, 0], rows.items(), strict=True):
        for column, image in enumerate(images):
            axis.imshow(image, cmap, norm, extent=(column - 0.47, column + 0.47, 0, 0.94))
        axis.set(xlim=(-0.5, count - 0.5), xticks=[], yticks=[], frame_on=False)
        axis.set_ylabel(name, rotation=0, ha="right", va="center")
    if titles is not None:
        labels = [str(title).replace(" ", "\n", count > 6) for title in titles]
        axes[0, 0].set_xticks(range(len(labels)), labels, fontsize=9, parse_math=False)
        axes[0, 0].tick_params(labeltop=True, labelbottom=False, length=0)
    if next(iter(rows.values())).ndim == 3:
        mappable, label = plt.cm.ScalarMappable(norm, cmap), signed or "brightness"
        figure.colorbar(mappable, ax=axes, label=label, aspect=10 * len(rows), pad=0.01)
    return figure
