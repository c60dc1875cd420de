"""The commands that run and distribute the lessons."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from voxelbridge.classroom.runner import LESSON_GLOB
from voxelbridge.cli.command import VALUE_SEPARATOR

DEFAULT_COPY_DIRECTORY = Path("voxelbridge-lessons")
Profile = Annotated[str | None, Option(help="smoke, quick (the default) or paper.")]
Assignments = Annotated[
    list[str] | None,
    Option("-p", "--parameter", metavar="NAME VALUE", help="Set it in the lessons that have it."),
]
Grid = Annotated[
    list[str], Option("-g", "--grid", metavar="NAME VALUE...", help="Such as -g seed 0 1 2.")
]


def execute_lessons(
    lessons: Annotated[list[str] | None, Argument(help="Such as 04 (default: all).")] = None,
    profile: Profile = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: a new one in ./runs.")] = None,
) -> int:
    """Execute lessons. Their notebooks, web pages and scores go into a new directory."""
    from voxelbridge.classroom.runner.pages import INDEX_FILE
    from voxelbridge.classroom.runner.run import create_run_directory, plan_run, run_lessons

    plan = plan_run(lessons or [], _parse_parameters(profile, assignments))
    directory = create_run_directory(out)
    reports = run_lessons(plan, directory)
    print(f"Open {directory / INDEX_FILE}")
    return int(any(report["error"] for report in reports))


def sweep_grid(
    lessons: Annotated[list[str], Argument(help="Such as 04.")],
    axes: Grid,
    profile: Profile = None,
    assignments: Assignments = None,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")] = Path("sweeps"),
    scheduler: Annotated[str | None, Option(help="A Dask address (default: local).")] = None,
    workers: Annotated[int | None, Option(min=1, help="Default: one per core and 4 GB.")] = None,
) -> int:
    """Run lessons over a grid of parameters, and gather one table. A retry skips finished runs."""
    from voxelbridge.classroom.runner.sweep import SCORES_FILE, plan_sweep, run_sweep

    grid: dict[str, list[str]] = {}
    for name, *values in (axis.split(VALUE_SEPARATOR) for axis in axes):
        if not values:
            raise ValueError(f"Give -g {name} its values, with spaces between them: -g seed 0 1 2")
        grid.setdefault(name, []).extend(values)
    if scheduler and workers:
        raise ValueError("--workers sizes the local cluster, so it cannot go with --scheduler.")
    jobs = plan_sweep(lessons, grid, _parse_parameters(profile, assignments))
    errors = run_sweep(jobs, out, scheduler, workers)["error"].notna()
    print(f"{errors.sum()} of {len(errors)} runs failed. The scores are in {out / SCORES_FILE}")
    return int(errors.any())


def open_lab(
    arguments: Annotated[list[str] | None, Argument(metavar="[DIR] [OPTION ...]")] = None,
) -> int:
    """Open the lessons in JupyterLab. Further options, such as --no-browser, are passed to it."""
    from voxelbridge.core.paths import IS_INSTALLED, NOTEBOOK_DIRECTORY

    if importlib.util.find_spec("jupyterlab") is None:
        raise ValueError("JupyterLab is not installed. Run: pip install jupyterlab")
    options, directory = list(arguments or []), Path()
    if options and Path(options[0]).is_dir():
        directory = Path(options.pop(0))
    elif not any(directory.glob(LESSON_GLOB)):
        # Work saved inside an installed package would be lost at the next upgrade.
        directory = DEFAULT_COPY_DIRECTORY if IS_INSTALLED else NOTEBOOK_DIRECTORY
        if IS_INSTALLED:
            init_directory(directory)
    return subprocess.call([sys.executable, "-m", "jupyterlab", *options], cwd=directory)


def init_directory(
    directory: Annotated[Path, Argument(metavar="DIR")],
    student: Annotated[bool, Option("--student", help="Without solutions or outputs.")] = False,
    grading: Annotated[bool, Option("--grading", help="As an nbgrader course.")] = False,
) -> int:
    """Copy the lessons and the manual into a directory. Existing files are kept."""
    from voxelbridge.classroom.runner.distribute import copy_lessons

    if student and grading:
        raise BadParameter("--student and --grading are mutually exclusive.")
    written = list(copy_lessons(directory, student, grading).values())
    print(f"{directory}: wrote {sum(written)} files, and kept {written.count(False)} as they were.")
    return 0


def stamp_fork(
    source: Annotated[str, Argument(help="A git URL, optionally ending in @BRANCH, or a wheel.")],
    directory: Annotated[Path, Argument(help="The lessons' directory.")] = Path("notebooks"),
) -> int:
    """Prepare a fork's lessons for Colab. This sets the URL to install from, and adds badges."""
    from voxelbridge.classroom.runner.colab import stamp_lessons

    lessons, has_badges = stamp_lessons(source, directory)
    note = "" if has_badges else " No badges: they need a GitHub URL, and a clone of it."
    print(f"Stamped {len(lessons)} lessons.{note}")
    return 0


def _parse_parameters(profile: str | None, assignments: list[str] | None) -> dict[str, str]:
    parameters = {"profile": profile} if profile else {}
    for assignment in assignments or []:
        name, separator, value = assignment.partition(VALUE_SEPARATOR)
        if not separator:  # as in --parameter=NAME
            raise BadParameter("-p needs a NAME and a VALUE.")
        if parameters.setdefault(name, value) != value:
            raise ValueError(f"{name} is given twice, as {parameters[name]!r} and {value!r}.")
    return parameters
