"""Writing answers to files, through the command line."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from voxelbridge import cli
from voxelbridge.literature.query import engine


@pytest.fixture
def run_command(planted, monkeypatch, tmp_path):
    monkeypatch.setattr(engine, "load_shipped_librarian", lambda: planted)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            cli.main(list(arguments))
        return exit_.value.code

    return run


def test_query_command_writes_only_covered_maps(run_command, planted, tmp_path, capsys):
    assert run_command("query", "working", "memory", "-o", "a/m.nii.gz", "-z", "z.nii") == 0
    answer = planted.ask("working memory")
    np.testing.assert_array_equal(nib.load("a/m.nii.gz").get_fdata(), answer.image.get_fdata())
    np.testing.assert_array_equal(nib.load("z.nii").get_fdata(), answer.z_image.get_fdata())
    assert run_command("query", "zxcvb", "-o", "none.nii.gz") == 1
    assert not (tmp_path / "none.nii.gz").exists()
    assert "must name a file that ends in .nii" in run_command("query", "pain", "-o", "m.png")
    capsys.readouterr()
    assert run_command("decode", "-38", "−22", "56", "-n", "2") == 0
    assert "right" in capsys.readouterr().out


def test_query_command_file_of_queries(run_command, tmp_path):
    (tmp_path / "q.csv").write_text("Mine\nQuery;Versus\n../pain;\n;\n=zxcvb();\npain;reward\n")
    assert run_command("query", "--file", "q.csv", "-o", "out") == 1
    table = pd.read_csv("out/answers.csv").fillna("")
    assert table["query"].tolist() == ["../pain", "'=zxcvb()", "pain"]
    assert table["map"].tolist() == ["0001_pain.nii.gz", "", "0003_pain-less-reward.nii.gz"]
    assert nib.load("out/0003_pain-less-reward.nii.gz").get_fdata().min() < 0
    assert "already in use" in run_command("query", "--file", "q.csv", "-o", "out")
