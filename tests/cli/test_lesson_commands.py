import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from voxelbridge.classroom.runner import sweep
from voxelbridge.core.paths import NOTEBOOK_DIRECTORY


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["99"], "no lesson '99'"),
        (["-p", "sed", "1"], "mean 'seed'"),
        (["--profile", "fast"], "Choose from: smoke, quick, paper"),
        (["--profile", "smoke", "-p", "profile", "quick"], "given twice"),
        (["07", "-p", "dataset", "figures"], "Lesson 07"),
        (["05", "-p", "settings", '{"schedule": "joint"}'], "needs the three stages"),
        (["04", "-p", "settings", '{"epochs": [1, 0, 1]}'], "each needs an epoch"),
        (["01", "-p", "seed", "-1"], "seed cannot be '-1'"),
        (["10", "-p", "test_studies", "1"], "two studies or more"),
    ],
)
def test_run_invalid_argument_creates_nothing(arguments, message, run_cli, tmp_path):
    assert message in run_cli("run", *arguments, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_run_reports_failure_and_keeps_earlier_run(run_cli, tmp_path, capfd):
    assert run_cli("run", "01", "-p", "dataset", "figures", "--out", tmp_path) == 1
    first = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert "V1_mean_figure.mat" in json.loads(first[tmp_path / "01_explore_fmri.json"])["error"]
    assert b"Failed" in first[tmp_path / "index.html"]

    assert run_cli("run", "01", "--out", tmp_path) == 0
    assert all(file.read_bytes() == content for file, content in first.items())
    assert "IPKernelApp" not in capfd.readouterr().err  # such as that it runs unencrypted
    [second] = tmp_path.glob("*/01_explore_fmri.json")
    report = json.loads(second.read_bytes())
    assert {"format": 1, "error": None, "simulated": True}.items() <= report.items()
    assert report["parameters"] == {
        "profile": "quick",
        "dataset": "auto",
        "seed": 0,
        "subject": 1,
        "area": "VC",
    }
    assert {"python", "torch", "voxelbridge"} <= set(report["versions"])
    assert "simulated data" in (second.parent / "index.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses a POSIX locale")
def test_run_in_non_utf8_locale(tmp_path):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in ["init", "a b"], ["run", "07", "--profile", "smoke", "--out", "c d"]:
        command = [sys.executable, "-m", "voxelbridge", *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert "✓" in (tmp_path / "c d/07_explore_literature.html").read_text("utf-8")


@pytest.mark.parametrize(("error", "expected_status"), [(None, 0), ("failed", 1)])
def test_sweep_parses_grid_and_parameters(error, expected_status, run_cli, monkeypatch):
    calls, table = [], pd.DataFrame({"error": [None, error]})
    monkeypatch.setattr(sweep, "plan_sweep", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(sweep, "run_sweep", lambda *_: table)
    grid = ["-g", "seed", "0", "-1", "--grid", "settings", '{"a": 1}', "-g", "seed", "2"]
    fixed = ["-p", "area", "V1", "02", "--parameter", "question", "- why?", "--profile=smoke"]
    assert run_cli("sweep", "01", *grid, *fixed, "03") == expected_status
    expected_grid = {"seed": ["0", "-1", "2"], "settings": ['{"a": 1}']}
    expected_fixed = {"profile": "smoke", "area": "V1", "question": "- why?"}
    assert calls == [(["01", "02", "03"], expected_grid, expected_fixed)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-g seed", "Give -g seed its values"),
        ("-g seed 0 -p seed 1", "seed is given both as fixed and in the grid"),
        ("-g seed 0 --workers 2 --scheduler tcp://127.0.0.1:1", "cannot go with --scheduler"),
    ],
)
def test_sweep_invalid_arguments(arguments, message, run_cli):
    assert message in run_cli("sweep", "01", *arguments.split())


def test_lab_forwards_options_and_status(run_cli, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name)
    monkeypatch.setattr(subprocess, "call", lambda args, cwd: calls.append((args[3:], cwd)) or 3)
    options = ["--no-browser", "--port", "9999", "--ip=127.0.0.1", "-y", "-p"]
    assert run_cli("lab", tmp_path, *options) == run_cli("lab", *options) == 3
    assert calls == [(options, tmp_path), (options, NOTEBOOK_DIRECTORY)]


def test_init_and_stamp(run_cli, tmp_path, capsys):
    assert run_cli("init", "--student", "notebooks") == run_cli("stamp", "course.whl") == 0
    assert "Stamped 13 lessons. No badges" in capsys.readouterr().out
    assert "BEGIN SOLUTION" not in (tmp_path / "notebooks/00_start_here.ipynb").read_text("utf-8")
