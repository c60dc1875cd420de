"""Set the URL that Colab installs the course from in a fork's lessons."""

import json
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

import nbformat

from voxelbridge.classroom.runner import LESSON_GLOB
from voxelbridge.core.files import write_atomically

SOURCE_ASSIGNMENT = re.compile(r'^SOURCE = "(?:[^"\\]|\\.)*"', re.MULTILINE)
BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")
GITHUB_URL = re.compile(r"git\+https://github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?(?:@([\w./-]+))?")
COLAB_URL = "https://colab.research.google.com"


def stamp_lessons(source: str, directory: Path) -> tuple[list[Path], bool]:
    """Set SOURCE in each lesson in `directory`. Return the paths, and whether badges were added.

    Colab opens notebooks only from GitHub, so badges need a GitHub URL, and `directory` must be in
    a clone of it.
    """
    source = _to_pip_requirement(source.strip())
    lessons = sorted(directory.glob(LESSON_GLOB))
    if not lessons:
        raise ValueError(f"There are no lessons in {directory}.")
    absolute = directory.resolve()
    clone = next((path for path in (absolute, *absolute.parents) if (path / ".git").exists()), None)
    github = GITHUB_URL.fullmatch(source)
    stamped = {}
    for lesson in lessons:
        notebook = nbformat.read(lesson, as_version=4)
        cell = next((c for c in notebook.cells if SOURCE_ASSIGNMENT.search(c.source)), None)
        if cell is None:
            raise ValueError(f"{lesson} has no SOURCE line, so no lesson was changed.")
        cell.source = SOURCE_ASSIGNMENT.sub(lambda _: f"SOURCE = {json.dumps(source)}", cell.source)
        title, _, rest = BADGE.sub("", notebook.cells[0].source).partition("\n\n")
        if github and clone:
            path = quote((absolute / lesson.name).relative_to(clone).as_posix())
            link = f"{COLAB_URL}/github/{github[1]}/blob/{github[2] or 'main'}/{path}"
            title += f"\n\n[![Open in Colab]({COLAB_URL}/assets/colab-badge.svg)]({link})"
        notebook.cells[0].source = f"{title}\n\n{rest}"
        stamped[lesson] = f"{nbformat.writes(notebook)}\n".encode()
    for lesson, content in stamped.items():
        write_atomically(lesson, content)
    return lessons, bool(github and clone)


def _to_pip_requirement(source: str) -> str:
    url = urlsplit(source)
    if "@" in url.netloc or url.query:
        raise ValueError("SOURCE holds a user name or a key, which every student would see.")
    if source.endswith(".whl") and not source.startswith("-"):
        return source
    if url.scheme.removeprefix("git+") not in ("https", "file"):
        raise ValueError(f"SOURCE must be an https git URL or a .whl file: {source!r}.")
    return f"git+{source.removeprefix('git+')}"
