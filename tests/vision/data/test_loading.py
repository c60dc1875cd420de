import shutil
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from voxelbridge import vision
from voxelbridge.core.paths import get_cache_directory
from voxelbridge.vision import load_recording


def test_load_recording_round_trip(each_layout):
    expected, recording = each_layout, load_recording(each_layout.folder)
    np.testing.assert_allclose(recording.images, expected.images, atol=0.003)
    if expected.layout == "miyawaki-areas":  # detrending removes a little of the signal too
        centred = expected.fmri - expected.fmri.mean(axis=0)
        assert np.median(vision.correlate_columns(recording.fmri, centred)) > 0.9
    else:
        np.testing.assert_allclose(recording.fmri, expected.fmri, atol=1e-5)
    for name, voxels in expected.areas.items():
        assert recording.area(name.lower()).tolist() == list(voxels)
    if expected.test is not None:
        [(_, test)] = recording.folds()
        assert test.tolist() == list(expected.test)
    assert not recording.simulated


def test_load_recording_subject_and_area(write_layout):
    expected = write_layout("characters")
    np.testing.assert_allclose(
        load_recording(expected.directory, 2, "V2").fmri, 2 * expected.fmri[:, 25:]
    )
    with pytest.raises(FileNotFoundError, match="no subject 3"):
        load_recording(expected.directory, 3)
    with pytest.raises(ValueError, match="Unknown area 'V4'"):
        load_recording(expected.directory, area="V4")
    with pytest.raises(ValueError, match="only one participant"):
        load_recording("figures", 2)


@pytest.mark.parametrize("name", ["digits", "characters", "god"])
def test_load_recording_restricted_dataset(name, write_layout):
    with pytest.raises(FileNotFoundError, match="cannot be downloaded for you"):
        load_recording(name)
    shutil.copytree(write_layout(name).directory, get_cache_directory() / "data" / name)
    assert load_recording(name).name.startswith(name)


@pytest.mark.parametrize(("layout", "message"), [("nifti", "Choose an area"), ("npz", "Unpacking")])
def test_load_recording_exceeds_memory(write_layout, layout, message, monkeypatch):
    directory = write_layout(layout).directory
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(ValueError, match=message):
        load_recording(directory)
