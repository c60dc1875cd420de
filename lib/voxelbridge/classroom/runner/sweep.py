"""Run lessons over a grid of parameters on Dask, and gather their scores in one table.

Each run has a directory NN_CHANGES_HASH with the files of `run_lesson`. NN is the lesson's number,
CHANGES lists the parameters that differ from their defaults, and HASH is the SHA-256 prefix of the
JSON list [release, all parameters, modification times of the user's data files].
"""

import hashlib
import itertools
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import voxelbridge
from voxelbridge.classroom.parameters import LESSONS
from voxelbridge.classroom.results import RESULTS_FORMAT
from voxelbridge.classroom.runner.pages import format_outcome
from voxelbridge.classroom.runner.run import plan_run, run_lesson
from voxelbridge.core.files import write_atomically, write_table
from voxelbridge.core.formats import check_format_version

MAX_RUNS = 10_000
BYTES_PER_RUN = 4e9
RESERVED_NAMES = ("auto", "simulated", "figures", "neuroquery")  # even if such a path exists
DATA_PARAMETERS = ("dataset", "recording", "corpus")
SCORES_FILE, RUNS_FILE = "scores.csv", "runs.csv"


class Job(NamedTuple):
    """One run of a lesson. `name` is its directory's name."""

    lesson: str
    parameters: dict[str, Any]
    name: str


def plan_sweep(
    lessons: Sequence[str], grid: Mapping[str, Sequence[Any]], fixed: Mapping[str, Any]
) -> list[Job]:
    """Validate every grid point, and return a job for each distinct run of each lesson."""
    if duplicates := grid.keys() & fixed.keys():
        raise ValueError(f"{duplicates.pop()} is given both as fixed and in the grid.")
    if (size := math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise ValueError(f"The grid has {size:,} points, and the limit is {MAX_RUNS:,}.")
    jobs = {}
    for values in itertools.product(*grid.values()):
        point = {**dict(zip(grid, values, strict=True)), **fixed}
        for lesson, parameters in plan_run(lessons, point).items():
            # A worker may have started in another working directory.
            parameters |= {n: str(path.resolve()) for n, path in _find_paths(parameters).items()}
            name = _build_directory_name(lesson, parameters)
            jobs[name] = Job(lesson, parameters, name)
    return list(jobs.values())


def run_sweep(
    jobs: list[Job], directory: Path, scheduler: str | None = None, workers: int | None = None
) -> pd.DataFrame:
    """Run the jobs that have no finished run in `directory`, and return the table of runs."""
    reports = {j.name: report for j in jobs if (report := _load_finished_report(j, directory))}
    pending = [job for job in jobs if job.name not in reports]
    print(f"{len(jobs)} runs, of which {len(reports)} are finished already.", flush=True)
    try:
        for job, files, error in _execute_jobs(pending, scheduler, workers) if pending else ():
            results_file = f"{job.lesson}.json"
            # The results file marks a run as finished, so it is written last.
            for name in sorted(files, key=lambda name: name == results_file):
                write_atomically(directory / job.name / name, files[name])
            report = json.loads(files[results_file]) if files else {"error": error}
            reports[job.name] = report
            print(f"[{len(reports)}/{len(jobs)}] {job.name}: {format_outcome(report)}", flush=True)
    finally:
        table = _write_tables(jobs, reports, directory)
    return table


def run_job(lesson: str, parameters: dict[str, Any], version: str) -> dict[str, bytes]:
    """Run a lesson on a worker. Return its files through Dask, so that no disk is shared."""
    if version != voxelbridge.__version__:
        raise RuntimeError(f"A worker has voxelbridge {voxelbridge.__version__}, not {version}.")
    with tempfile.TemporaryDirectory() as directory:
        run_lesson(lesson, parameters, Path(directory), quiet=True)
        return {file.name: file.read_bytes() for file in Path(directory).iterdir()}


def _execute_jobs(
    jobs: list[Job], scheduler: str | None, workers: int | None
) -> Iterator[tuple[Job, dict[str, bytes], str]]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise ValueError("Sweeps need Dask. Run: pip install distributed") from None
    with _open_client(scheduler, workers, len(jobs)) as client:
        version = voxelbridge.__version__
        submit = partial(client.submit, run_job, pure=False)
        futures = {submit(job.lesson, job.parameters, version): job for job in jobs}
        for future in distributed.as_completed(futures):
            try:
                files, error = future.result(), ""
            except Exception as failure:  # such as a run that killed each worker that took it
                files, error = {}, f"{type(failure).__name__}: {failure}"
            future.release()
            yield futures[future], files, error


@contextmanager
def _open_client(scheduler: str | None, workers: int | None, job_count: int) -> Iterator[Any]:
    import distributed
    from distributed.system import MEMORY_LIMIT

    if scheduler:
        with distributed.Client(scheduler, timeout=20) as client:
            if not client.nthreads():
                print("Waiting for a worker to join the scheduler.", flush=True)
            yield client
        return
    capacity = max(1, min(os.cpu_count() or 1, int(MEMORY_LIMIT / BYTES_PER_RUN)))
    count = min(workers or capacity, job_count)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with (
        distributed.LocalCluster(n_workers=count, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def _find_paths(parameters: dict[str, Any]) -> dict[str, Path]:
    """Return the data parameters that name a user's file or directory."""
    names = [n for n in DATA_PARAMETERS if parameters.get(n, "auto") not in RESERVED_NAMES]
    return {name: path for name in names if (path := Path(parameters[name])).exists()}


def _build_directory_name(lesson: str, parameters: dict[str, Any]) -> str:
    paths, values = _find_paths(parameters).values(), LESSONS[lesson].from_mapping(parameters)
    files = [file for path in paths for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    identity = [voxelbridge.__version__, values.model_dump(), [f.stat().st_mtime_ns for f in files]]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    changed = values.model_dump(exclude_defaults=True)
    label = "_".join(f"{name}-{Path(str(value)).name}" for name, value in changed.items())
    return f"{lesson[:2]}_{re.sub('[^A-Za-z0-9_-]+', '', label)[:60]}_{digest[:10]}"


def _load_finished_report(job: Job, directory: Path) -> dict[str, Any] | None:
    path = directory / job.name / f"{job.lesson}.json"
    if not path.exists() or not (report := json.loads(path.read_bytes())):
        return None
    check_format_version(report["format"], RESULTS_FORMAT, path)
    is_fallback = report.get("simulated") and not _requests_simulated_data(job)
    return None if report["error"] or is_fallback else report


def _requests_simulated_data(job: Job) -> bool:
    """Return False if `job` can only have run on simulated data as the fallback of "auto"."""
    names = [job.parameters.get(name, "") for name in DATA_PARAMETERS]
    is_smoke = job.parameters.get("profile") == "smoke"
    return is_smoke or any(name.partition(":")[0] == "simulated" for name in names)


def _write_tables(
    jobs: list[Job], reports: dict[str, dict[str, Any]], directory: Path
) -> pd.DataFrame:
    statuses, scores = [], []
    for job in jobs:
        report = reports.get(job.name, {"error": "not run"})
        run = {"run": job.name, "lesson": job.lesson, **job.parameters}
        run |= {name: report.get(name) for name in ("data", "simulated")}
        statuses.append(run | {name: report.get(name) for name in ("seconds", "error")})
        scores += [
            {**run, "table": caption, "row": row, "score": score, **cell}
            for caption, rows in report.get("scores", {}).items()
            for row, cells in rows.items()
            for score, cell in cells.items()
        ]
    table = pd.DataFrame(scores)
    if scores:  # a real lesson may hold a simulated table
        table["simulated"] |= table["table"].str.endswith("(simulated data)")
    write_table(table, directory / SCORES_FILE)
    write_table(pd.DataFrame(statuses), directory / RUNS_FILE)
    return pd.DataFrame(statuses)
