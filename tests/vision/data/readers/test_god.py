import sys

import h5py
import numpy as np
import pandas as pd
import pytest

from voxelbridge.core import downloads
from voxelbridge.vision import load_recording


@pytest.mark.real_data
def test_read_god_real_id_lists(write_layout):
    lists = [pd.read_csv(file, header=None) for file in downloads.fetch_dataset("god-ids")]
    ids, names = pd.concat(lists).to_numpy().T
    expected = write_layout("god", ids=ids.astype(float), names=names, train_count=1200)
    recording = load_recording(expected.directory)
    assert [f"{name}.JPEG" for name in recording.stimuli] == list(names)
    assert recording.is_test.sum() == 50


def test_read_god_without_h5py(write_layout, monkeypatch):
    directory = write_layout("god").directory
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ValueError, match=r"Subject1\.h5 needs h5py"):
        load_recording(directory)


def test_read_god_older_group_names_and_missing_image(write_layout):
    expected = write_layout("god")
    with h5py.File(expected.directory / "Subject1.h5", "a") as file:
        file.move("dataset", "dataSet")
        file.move("metadata", "metaData")
    np.testing.assert_allclose(
        load_recording(expected.directory / "Subject1.h5").fmri, expected.fmri
    )
    (expected.directory / "images" / "n01621128_20.JPEG").unlink()
    with pytest.raises(FileNotFoundError, match=r"n01621128_20\.JPEG"):
        load_recording(expected.directory)
