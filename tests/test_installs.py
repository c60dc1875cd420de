"""The course works outside the checkout: from a wheel, from a git URL, and under papermill."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from voxelbridge.classroom.results import read_results
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY, ROOT

OFFLINE_OPTIONS = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def run_module(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **{"check": True, **options})


def build_wheel(directory):
    run_module("pip", "wheel", *OFFLINE_OPTIONS, "--wheel-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


def create_git_url(directory):
    fork = directory / "fork"
    shutil.copytree(ROOT, fork, ignore=shutil.ignore_patterns(".*", "runs", "site", "sweeps"))
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in ["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Fork"]:
        subprocess.run(["git", *command], cwd=fork, check=True)
    return f"git+{fork.as_uri()}"


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.parametrize("get_source", [build_wheel, create_git_url])
def test_installed_package_copies_runs_and_queries(get_source, tmp_path):
    target, home = tmp_path / "installed", tmp_path / "café au lait"
    run_module("pip", "install", *OFFLINE_OPTIONS, "--target", target, get_source(tmp_path))
    home.mkdir()
    options = {"cwd": home, "env": {**os.environ, "PYTHONPATH": str(target)}}
    command = [sys.executable, "-c", "from voxelbridge.core.paths import ROOT; print(ROOT)"]
    assert subprocess.check_output(command, text=True, **options).strip() == str(
        target / "voxelbridge"
    )
    run_module("voxelbridge", "init", "mine", "--student", **options)
    assert len(list(home.glob("mine/*.ipynb"))) == 13
    assert (home / "mine/docs/data.md").exists()
    run_module("voxelbridge", "run", "01", "--profile", "smoke", "--out", "run", **options)
    assert (home / "run/01_explore_fmri.html").exists()
    process = run_module(
        "voxelbridge", "query", "pain", "-o", "pain.nii.gz", "--report", "a.html", **options
    )
    assert "studies are missing" in process.stdout  # no data is available
    assert (home / "pain.nii.gz").exists()


def run_papermill(directory, lesson, *parameters):
    [file] = NOTEBOOK_DIRECTORY.glob(f"{lesson}_*.ipynb")
    arguments = [file, "out.ipynb", "-p", "profile", "smoke", *parameters]
    return run_module("papermill", *arguments, cwd=directory, check=False)


@pytest.mark.slow
def test_papermill_from_any_directory_parses_false(tmp_path):
    assert (
        run_papermill(tmp_path, "08", "-p", "seed", "1", "-p", "recompute", "false").returncode == 0
    )
    parameters = read_results(nbformat.read(tmp_path / "out.ipynb", 4))["parameters"]
    assert (parameters["seed"], parameters["recompute"]) == (1, False)


@pytest.mark.slow
def test_papermill_invalid_parameters(tmp_path):
    arguments = ["-p", "sed", "1", "-p", "subject", "two", "-p", "recipe", "papr"]
    process = run_papermill(tmp_path, "04", *arguments)
    assert process.returncode
    for message in "Did you mean 'seed'", "subject cannot be 'two'", "Did you mean 'paper'":
        assert message in process.stderr
