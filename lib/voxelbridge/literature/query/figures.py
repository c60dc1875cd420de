"""Displaying an answer: a static figure, nilearn's viewer, an HTML report and a search box."""

import base64
import gc
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill, shorten
from typing import Any

import ipywidgets as widgets
import jinja2
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from voxelbridge.core.files import write_atomically
from voxelbridge.literature.glass_brain import GlassBrain
from voxelbridge.literature.grid import maps_to_image
from voxelbridge.literature.query.clusters import compute_threshold
from voxelbridge.literature.query.engine import Librarian, load_shipped_librarian
from voxelbridge.literature.query.result import CAVEAT, Answer
from voxelbridge.plots import render_png

MAX_REPORT_ANSWERS = 50
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


def plot_answer(answer: Answer, specific: bool = True) -> Figure:
    """Plot an answer on a glass brain, with its verdict as the caption.

    Parameters
    ----------
    answer : Answer
        As from `ask`. If it has no map, the figure shows only the verdict.
    specific : bool
        Whether to show the thresholded z map, or else the whole prediction.

    Returns
    -------
    Figure
    """
    figure = plt.figure(figsize=(7.5, 3.6 if answer.drawn else 1.3), layout="none")
    heading = shorten(answer.heading, 90, placeholder=" …")
    heading += " (simulated data)" * answer.names.simulated
    figure.text(0.5, 0.98, heading, ha="center", va="top", size=11, parse_math=False)
    if not answer.drawn:
        reason = fill(f"No map. {answer.verdict}", 90)
        figure.text(0.5, 0.4, reason, ha="center", va="center", parse_math=False)
        return figure
    values, threshold = _get_displayed_z(answer) if specific else (answer.values, 0.0)
    limit = max(float(np.abs(values).max()), threshold, 1e-6)
    vmin, cmap = (0, "hot_r") if answer.versus is None else (-limit, "RdBu_r")
    norm = plt.Normalize(vmin, limit)
    GlassBrain(figure, (0, 0.2, 0.88, 0.7)).draw_map(values, threshold, cmap=cmap, norm=norm)
    label = f"z, shown beyond {threshold:.1f}" if specific else "predicted value"
    colorbar_axis = figure.add_axes((0.89, 0.28, 0.018, 0.54))
    figure.colorbar(plt.cm.ScalarMappable(norm, cmap), colorbar_axis, label=label)
    caption = fill(f"{answer.verdict} {CAVEAT}", 125)
    figure.text(0.5, 0.19, caption, ha="center", va="top", size=8, parse_math=False)
    return figure


@contextmanager
def _freeze_garbage_collector() -> Iterator[None]:
    """Exempt existing objects from collection.

    nilearn collects garbage at each read of an image, which takes 0.4 s with torch loaded.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@_freeze_garbage_collector()
def view_answer(answer: Answer) -> Any:
    """Build nilearn's interactive viewer of an answer's z map.

    Parameters
    ----------
    answer : Answer
        An answer that has maps.

    Returns
    -------
    nilearn.plotting.html_stat_map.StatMapView
        A notebook displays it. Elsewhere, call its `open_in_browser`.
    """
    from nilearn import plotting

    values, threshold = _get_displayed_z(answer)
    is_contrast = answer.versus is not None
    peaks = answer.clusters[["x", "y", "z"]].to_numpy()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*'partition' will ignore")  # from nilearn's own call
        return plotting.view_img(
            maps_to_image(values),
            threshold=min(threshold, 0.99 * np.abs(values).max()) or None,
            cmap="RdBu_r" if is_contrast else "hot",
            symmetric_cmap=is_contrast,
            vmin=None if is_contrast else 0,
            cut_coords=peaks[0] if len(peaks) else None,
        )


def check_report_size(count: int) -> None:
    """Raise ValueError if `count` answers are too many for one report."""
    if count > MAX_REPORT_ANSWERS:
        raise ValueError(f"A report holds {MAX_REPORT_ANSWERS} answers at most, not {count:,}.")


def write_report(answers: Answer | Iterable[Answer], path: str | Path) -> None:
    """Write a self-contained HTML file with each answer's verdict, figures and tables.

    Parameters
    ----------
    answers : Answer or iterable of Answer
        At most 50 answers.
    path : str or Path
        The file to write. Viewing it needs no network connection.
    """
    answers = [answers] if isinstance(answers, Answer) else list(answers)
    check_report_size(len(answers))
    write_atomically(Path(path), _render_html(answers, standalone=True).encode())


def search_box(query: str = "working memory", librarian: Librarian | None = None) -> widgets.VBox:
    """Build a widget that answers a query when Enter is pressed.

    Parameters
    ----------
    query : str
        The initial query.
    librarian : Librarian, optional
        The default uses the shipped model.

    Returns
    -------
    ipywidgets.VBox
        Its `answer` attribute is the latest `Answer`.
    """
    ask = (librarian or load_shipped_librarian()).ask
    options: dict[str, Any] = {"continuous_update": False, "layout": {"width": "40em"}}
    query_field = widgets.Text(query, description="query", **options)
    versus_field = widgets.Text(description="versus", placeholder="optional", **options)
    viewer_checkbox = widgets.Checkbox(description="interactive viewer (slower)")
    output = widgets.HTML()
    box = widgets.VBox([query_field, versus_field, viewer_checkbox, output])

    def update_answer(_: object = None) -> None:
        box.answer = ask(query_field.value, versus_field.value.strip() or None)
        output.value = _render_html([box.answer], show_viewer=viewer_checkbox.value)

    for control in query_field, versus_field, viewer_checkbox:
        control.observe(update_answer, names="value")
    update_answer()
    return box


def _get_displayed_z(answer: Answer) -> tuple[np.ndarray, float]:
    """Return z and its threshold. Only a contrast keeps negative values."""
    values = answer.z if answer.versus is not None else answer.z.clip(0)
    return values, compute_threshold(values)


def _render_html(answers: list[Answer], standalone: bool = False, show_viewer: bool = True) -> str:
    def encode_figure(answer: Answer, specific: bool) -> str:
        return base64.b64encode(render_png(plot_answer(answer, specific))).decode()

    def render_viewer(answer: Answer) -> str:
        # nilearn's page links to an icon on another host.
        return re.sub(r'<link rel="icon"[^>]*>', "", view_answer(answer).get_standalone())

    functions = {"encode_figure": encode_figure, "render_viewer": show_viewer and render_viewer}
    template = TEMPLATES.get_template("answer.html.jinja")
    return template.render(functions, answers=answers, standalone=standalone)
