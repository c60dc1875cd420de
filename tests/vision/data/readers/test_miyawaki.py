import pytest
from scipy.io import loadmat, savemat

from voxelbridge.core import downloads
from voxelbridge.vision import load_recording


def test_read_sessions_standardises_different_units(write_layout, caplog):
    expected = write_layout("miyawaki")
    file = expected.directory / "V1_raw_random.mat"
    stored = loadmat(file)
    savemat(file, {"I": stored["I"], "R": 40 * stored["R"] + 900})
    recording = load_recording(expected.directory)
    assert "different units" in caplog.text
    train, test = recording.fmri[:60], recording.fmri[60:]
    assert test.std() == pytest.approx(train.std())
    assert test.mean() == pytest.approx(train.mean(), abs=1e-6)


def test_fetch_dataset_verifies_git_blob_id(web, monkeypatch):
    blob_id = (
        "git:ce013625030ba8dba906f756967f9e9ca394464a"  # `echo hello | git hash-object --stdin`
    )
    source = downloads.RegistryEntry("toy", "a.txt", 0, blob_id, f"{web.url}/a.txt", "", "")
    monkeypatch.setattr(downloads, "read_registry", lambda: [source])
    monkeypatch.delenv("VOXELBRIDGE_OFFLINE")
    (web.directory / "a.txt").write_bytes(b"hello")
    with pytest.raises(downloads.DownloadError, match="checksum"):
        downloads.fetch_dataset("toy")
    (web.directory / "a.txt").write_bytes(b"hello\n")
    assert downloads.fetch_dataset("toy")[0].read_bytes() == b"hello\n"
