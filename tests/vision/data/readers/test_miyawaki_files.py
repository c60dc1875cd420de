import functools
import shutil
import tarfile

import nilearn.datasets
import numpy as np
import pytest
from nilearn.datasets import func as nilearn_fetchers

from voxelbridge import cli, vision
from voxelbridge.core import downloads
from voxelbridge.core.paths import get_cache_directory
from voxelbridge.vision.data.readers import miyawaki_files


def run_fetch(*arguments):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["fetch", "miyawaki-areas", *map(str, arguments)])


@pytest.fixture
def nilearn_server(simulated_runs, web, tmp_path, monkeypatch):
    """nilearn's own fetcher, with its archive's address replaced by a loopback one."""
    directory = simulated_runs.write_dataset(tmp_path / "archive")
    for name in nilearn_fetchers.miyawaki2008_file_mask():
        if not (directory / "mask" / name).exists():
            simulated_runs.save_image(
                directory / "mask" / name, np.ones(simulated_runs.voxel_count)
            )
    with tarfile.open(web.directory / "miyawaki2008.tgz", "w:gz") as archive:
        for child in directory.iterdir():
            archive.add(child, child.name)
    fetch_files, url = nilearn_fetchers.fetch_files, f"{web.url}/miyawaki2008.tgz"

    def fetch_from_loopback(directory, files, **options):
        return fetch_files(directory, [(name, url, rest) for name, _, rest in files], **options)

    fetch = nilearn.datasets.fetch_miyawaki2008
    monkeypatch.setattr(nilearn_fetchers, "fetch_files", fetch_from_loopback)
    monkeypatch.setattr(nilearn.datasets, "fetch_miyawaki2008", functools.partial(fetch, verbose=0))
    monkeypatch.delenv("VOXELBRIDGE_OFFLINE")
    return web


@pytest.mark.parametrize("as_url", [False, True])
def test_fetch_runs_builds_loadable_mirror(mirror, web, tmp_path, monkeypatch, as_url):
    (mirror / "NOTICE").write_text("Credit")
    run_fetch("--to", web.directory)
    monkeypatch.setenv("VOXELBRIDGE_CACHE", str(tmp_path / "student"))
    monkeypatch.setenv("VOXELBRIDGE_MIRROR", web.url if as_url else str(web.directory))
    recording = vision.load_recording()
    assert (recording.name, recording.simulated) == ("miyawaki-areas", False)
    assert (get_cache_directory() / "data/miyawaki2008/NOTICE").read_text() == "Credit"
    shutil.rmtree(web.directory / "miyawaki2008")
    np.testing.assert_array_equal(vision.load_recording().fmri, recording.fmri)


@pytest.mark.parametrize(
    "name", ["func/data_figure_run02.nii.gz", "label/data_random_run03_label.csv"]
)
@pytest.mark.parametrize("content", [None, b"<html>Log in</html>"])
def test_fetch_runs_damaged_mirror_caches_nothing(mirror, name, content):
    (mirror / name).unlink() if content is None else (mirror / name).write_bytes(content)
    with pytest.raises(downloads.DownloadError, match=name):
        vision.load_recording("auto")
    assert list((get_cache_directory() / "data").iterdir()) == []


def test_fetch_runs_repairs_damaged_cache(mirror):
    cached = miyawaki_files.fetch_runs() / "bg.nii.gz"
    cached.write_bytes(cached.read_bytes()[:-9])
    run_fetch()
    assert cached.read_bytes() == (mirror / "bg.nii.gz").read_bytes()


def test_fetch_runs_retries_nilearn_download(simulated_runs, nilearn_server, retry_delays):
    nilearn_server.failures += [(429, {"Retry-After": "7"}), (503, {})]
    recording = vision.load_recording("auto")
    np.testing.assert_allclose(
        recording.fmri, simulated_runs.compute_expected_fmri(recording), atol=1e-3
    )
    assert len(retry_delays) == 2
    assert retry_delays[0] >= 7


def test_fetch_runs_rate_limit_never_falls_back(nilearn_server):
    nilearn_server.failures += [(429, {})] * 5
    with pytest.raises(downloads.DownloadError, match="HTTP 429"):
        vision.load_recording("auto")
    (nilearn_server.directory / "miyawaki2008.tgz").unlink()
    assert vision.load_recording("auto").simulated
