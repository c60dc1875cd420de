import numpy as np
import pandas as pd
import pytest

from voxelbridge.vision import load_recording


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: "My trials, image by image\n\n" + text.replace("\n", "\n,\n"),
        lambda text: text.replace("image,split", "Image , SPLIT").replace("test", "Test"),
        lambda text: text.replace(",", "\t").replace("pattern", "images\\pattern"),
    ],
)
def test_read_nifti_table_dialects(write_layout, reformat):
    table = write_layout("nifti").directory / "trials.csv"
    clean = load_recording(table)
    table.write_bytes(reformat(table.read_text("utf-8")).encode())
    assert load_recording(table).stimuli.tolist() == clean.stimuli.tolist()
    assert load_recording(table).is_test.tolist() == clean.is_test.tolist()


def test_read_nifti_excel_table(write_layout):
    directory = write_layout("nifti").directory
    pd.read_csv(directory / "trials.csv").to_excel(directory / "trials.xlsx", startrow=2)
    assert (
        load_recording(directory / "trials.xlsx").is_test.tolist()
        == load_recording(directory / "trials.csv").is_test.tolist()
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pattern 3.png", "gone.png", r"line 5: the image 'gone\.png'"),
        ("pattern 0.png,train\n", "", "48 volumes, but trials.csv has 44"),
        ("test", "tset", "line 11: split must be"),
        ("image,", "picture,", "no header row"),
    ],
)
def test_read_nifti_invalid_table(write_layout, old, new, message):
    table = write_layout("nifti").directory / "trials.csv"
    table.write_text(table.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_recording(table)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"istest": [0, 0, 1]}, "Did you mean 'is_test'"),
        ({"stimuli": ["a", "b"]}, "3 trials but 2 stimuli"),
        ({"area_V1": [4]}, "indices from 0 to 3"),
        ({"kinds": np.array([{}, {}, {}])}, "plain arrays"),
    ],
)
def test_read_npz_invalid_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", fmri=np.eye(3, 4), images=np.ones((3, 2, 2)), **arrays)
    with pytest.raises(ValueError, match=message):
        load_recording(tmp_path / "a.npz")
