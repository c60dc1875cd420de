"""Sweeps, on a real Dask scheduler and real workers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import voxelbridge
from voxelbridge import cli
from voxelbridge.classroom.runner import sweep


def test_plan_sweep_deduplicates_and_validates():
    jobs = sweep.plan_sweep(["01", "07"], {"seed": ["0", "1", "1"], "subject": [1, 2]}, {})
    assert [job.lesson[:2] for job in jobs].count("01") == 4
    assert [job.parameters for job in jobs if job.lesson[:2] == "07"] == [{"seed": 0}, {"seed": 1}]
    with pytest.raises(ValueError, match="seed cannot be 'x'"):
        sweep.plan_sweep(["01"], {"seed": [0, "x"]}, {})
    with pytest.raises(ValueError, match="limit"):
        sweep.plan_sweep(["01"], {"seed": range(200), "subject": range(1, 200)}, {})


def test_plan_sweep_directory_names_are_stable(monkeypatch):
    monkeypatch.setattr(voxelbridge, "__version__", "0.3.0")
    fixed = {"profile": "smoke", "device": "cpu", "rounds": 3}
    assert [job.name for job in sweep.plan_sweep([], {"seed": [1]}, fixed)] == [
        "00_profile-smoke_seed-1_device-cpu_fd1b4471fd",
        "01_profile-smoke_seed-1_609f138ac9",
        "02_profile-smoke_seed-1_609f138ac9",
        "03_profile-smoke_seed-1_device-cpu_39d5f1b676",
        "04_profile-smoke_seed-1_device-cpu_39d5f1b676",
        "05_profile-smoke_seed-1_device-cpu_4097d467e5",
        "06_profile-smoke_seed-1_device-cpu_cebe768fee",
        "07_profile-smoke_seed-1_22b0200125",
        "08_profile-smoke_seed-1_device-cpu_a8ffa76bbd",
        "09_profile-smoke_seed-1_device-cpu_8542b60575",
        "10_profile-smoke_seed-1_device-cpu_rounds-3_44be07f1a0",
        "11_profile-smoke_seed-1_device-cpu_rounds-3_feaae18cbd",
        "12_profile-smoke_seed-1_device-cpu_fd1b4471fd",
    ]


def test_plan_sweep_changed_file(tmp_path):
    file = tmp_path / "studies.csv"
    file.write_text("first")
    plan = ["07"], {"seed": [0]}, {"dataset": str(file)}
    before = sweep.plan_sweep(*plan)
    assert sweep.plan_sweep(*plan) == before
    time.sleep(0.02)
    file.write_text("second")
    assert sweep.plan_sweep(*plan)[0].name != before[0].name


@pytest.mark.parametrize(
    ("parameters", "expected_run_count"),
    [({}, 2), ({"dataset": "simulated:scenes"}, 1), ({"profile": "smoke"}, 1)],
)
def test_run_sweep_reruns_simulated_fallback(parameters, expected_run_count, tmp_path, monkeypatch):
    started = []

    def run_simulated(jobs, *_):
        for job in jobs:
            started.append(job)
            report = {"format": 1, "error": None, "simulated": True}
            report |= {"data": "", "seconds": 1, "claims": {}}
            yield job, {f"{job.lesson}.json": json.dumps(report).encode()}, ""

    monkeypatch.setattr(sweep, "_execute_jobs", run_simulated)
    for _ in range(2):
        sweep.run_sweep(sweep.plan_sweep(["01"], {"seed": [0]}, parameters), tmp_path)
    assert len(started) == expected_run_count


@pytest.fixture
def cluster(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny", *options]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command], cwd=tmp_path)
        for command in (["scheduler", "--port", str(port), *options], worker, worker)
    ]
    yield address, {process.pid: process for process in processes}
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_run_sweep_survives_failures_and_skips_finished_runs(cluster, tmp_path):
    from distributed import Client

    address, processes = cluster
    directory, smoke = tmp_path / "sweep", {"profile": "smoke"}
    jobs = sweep.plan_sweep(["01"], {"seed": [0, 1, 2]}, smoke)
    jobs += sweep.plan_sweep(["01"], {"area": ["V9"]}, smoke)
    with Client(address) as client, ThreadPoolExecutor() as pool:
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        future = pool.submit(sweep.run_sweep, jobs, directory, address)
        while not (busy := [w for w, tasks in client.processing().items() if tasks]):
            assert not future.done()
            time.sleep(0.1)
        time.sleep(2)
        processes[pids[busy[0]]].kill()
        table = future.result()
        assert len(client.nthreads()) == 1
    assert table["error"].isna().tolist() == [True, True, True, False]
    assert "V9" in table["error"][3]
    scores = pd.read_csv(directory / "scores.csv")
    assert scores["simulated"].all()
    assert not scores.duplicated(["seed", "table", "row", "score"]).any()
    assert scores.groupby("seed").size().tolist() == [len(scores) / 3] * 3

    # The retry is on the default options cluster, with one seed more.
    finished = {file: file.stat().st_mtime_ns for file in directory.glob("*smoke*/*.json")}
    with pytest.raises(SystemExit) as exit_info:
        cli.main(
            ["sweep", "01", "--profile", "smoke", "--out", str(directory), "-g", "seed", *"0123"]
        )
    assert exit_info.value.code == 0
    assert all(file.stat().st_mtime_ns == mtime for file, mtime in finished.items())
    assert set(pd.read_csv(directory / "scores.csv")["seed"]) == {0, 1, 2, 3}
