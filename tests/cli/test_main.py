import os
import subprocess
import sys

import pytest

from voxelbridge import cli
from voxelbridge.core import downloads


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help(command, run_cli, capsys):
    assert run_cli(command, "-h") == run_cli(command, "--help") == 0
    assert f"Usage: voxelbridge {command}" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--help"], ["sweep", "--help"]])
def test_help_imports_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "voxelbridge", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "pandas", "numpy"}


@pytest.mark.parametrize(
    "command_line",
    [
        "",
        "rn",
        "run --unknown",
        "run -p seed",
        "run -p seed --profile smoke",
        "run --parameter=seed",
        "sweep 01",
        "sweep 01 -g",
        "sweep 01 -g seed 0 --workers 0",
        "init",
        "init a b",
        "init a --student --grading",
        "decode",
        "decode 1 2 3 --unknown",
        "augment a.json.gz --studies 0",
    ],
)
def test_usage_error(command_line, run_cli, tmp_path, capsys):
    assert run_cli(*command_line.split()) == 2
    assert "Usage:" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "expected"),
    [(OSError("disk full"), "Error: disk full"), (KeyboardInterrupt(), "Interrupted.")],
)
def test_expected_error_exits_with_message(error, expected, run_cli, monkeypatch):
    def raise_error():
        raise error

    monkeypatch.setattr(downloads, "read_registry", raise_error)
    assert run_cli("fetch") == expected


def test_traceback_hides_local_variables():
    code = """
from voxelbridge import cli
from voxelbridge.core import downloads

def raise_error():
    key = "terces"[::-1]
    raise RuntimeError("unexpected")

downloads.read_registry = raise_error
cli.main(["fetch"])
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "RuntimeError: unexpected" in process.stderr
    assert "secret" not in process.stderr


@pytest.mark.parametrize(
    ("is_supported", "initial", "expected"),
    [(True, None, "1"), (True, "0", "0"), (False, None, None)],
)
def test_main_enables_huge_pages(is_supported, initial, expected, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "HUGE_PAGE_DIRECTORY", tmp_path / ("" if is_supported else "missing"))
    monkeypatch.setattr(os, "environ", {"THP_MEM_ALLOC_ENABLE": initial} if initial else {})
    assert run_cli("--help") == 0
    assert os.environ.get("THP_MEM_ALLOC_ENABLE") == expected
