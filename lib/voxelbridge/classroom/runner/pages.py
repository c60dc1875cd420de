"""Render a run as HTML: a page for each lesson, and an index of their results."""

import copy
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from voxelbridge.classroom.results import list_outputs

INDEX_FILE = "index.html"


def format_outcome(report: dict[str, Any]) -> str:
    """Summarise a lesson's run in one line."""
    if report["error"]:
        return f"Failed. {report['error']}"
    origin, claims = "simulated" if report["simulated"] else "real", report["claims"]
    return (
        f"Ran in {report['seconds']:.0f} s on {origin} data ({report['data']}); "
        f"{sum(claims.values())} of {len(claims)} claims hold."
    )


def write_lesson_page(notebook: NotebookNode, path: Path) -> None:
    """Write an executed notebook as HTML."""
    notebook = copy.deepcopy(notebook)
    for output in list_outputs(notebook):
        # nbconvert's template drops an image's alt text.
        if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
            source = f"data:image/png;base64,{output.data.pop('image/png').strip()}"
            image = f'<img alt="{html.escape(alt)}" src="{source}" style="max-width: 100%">'
            output.data["text/html"] = image
    page, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": path.stem}})
    path.write_text(page, encoding="utf-8")


def write_index(reports: Sequence[dict[str, Any]], directory: Path) -> None:
    """Write the page that links each lesson, and lists its claims and scores."""
    loader = jinja2.PackageLoader("voxelbridge.classroom.runner", ".")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("index.html.jinja")
    page = template.render(reports=reports, format_outcome=format_outcome)
    (directory / INDEX_FILE).write_text(page, encoding="utf-8")
