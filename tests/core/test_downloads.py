import hashlib
import socket
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from voxelbridge import cli, literature, vision
from voxelbridge.core import downloads
from voxelbridge.core.paths import get_cache_directory

CONTENT = bytes(range(256)) * 40


@pytest.fixture
def entry(web, monkeypatch):
    (web.directory / "public.bin").write_bytes(CONTENT)
    digest = hashlib.sha256(CONTENT).hexdigest()
    row = downloads.RegistryEntry(
        "toy", "toy/a.bin", len(CONTENT), digest, f"{web.url}/public.bin", "", ""
    )
    monkeypatch.setattr(downloads, "read_registry", lambda: [row])
    monkeypatch.delenv("VOXELBRIDGE_OFFLINE")
    return row


def list_cached_files():
    return [path for path in get_cache_directory().rglob("*") if path.is_file()]


def test_fetch_dataset_downloads_once(entry, web):
    assert downloads.fetch_dataset("toy") == downloads.fetch_dataset("toy") == list_cached_files()
    assert list_cached_files()[0].read_bytes() == CONTENT
    assert web.requests == ["/public.bin"]


@pytest.mark.parametrize("as_url", [False, True])
def test_fetch_dataset_prefers_mirror(entry, web, tmp_path, monkeypatch, as_url):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["fetch", "toy", "--to", str(web.directory / "class")])
    web.requests.clear()
    monkeypatch.setenv("VOXELBRIDGE_CACHE", str(tmp_path / "a student"))
    mirror = f"{web.url}/class/" if as_url else str(web.directory / "class")
    monkeypatch.setenv("VOXELBRIDGE_MIRROR", mirror)
    assert downloads.fetch_dataset("toy")[0].read_bytes() == CONTENT
    assert "/public.bin" not in web.requests


@pytest.mark.parametrize("fault", ["truncated", "wrong", "hang up", "missing"])
def test_fetch_dataset_reports_and_discards_invalid_download(entry, web, fault):
    file = web.directory / "public.bin"
    web.truncate = fault == "hang up"
    file.write_bytes({"truncated": CONTENT[:-1], "wrong": CONTENT[::-1]}.get(fault, CONTENT))
    if fault == "missing":
        file.unlink()
    with pytest.raises(downloads.DownloadError) as error:
        downloads.fetch_dataset("toy")
    assert all(part in str(error.value) for part in (entry.path, entry.url, "VOXELBRIDGE_MIRROR"))
    assert isinstance(error.value, downloads.DataUnavailableError) == (fault == "missing")
    assert list_cached_files() == []


@pytest.mark.parametrize(
    "failure", [(429, {}), (500, {}), (503, {"Retry-After": "soon"}), (408, {}), (None, {})]
)
def test_transient_failure_is_retried_and_never_unavailable(entry, web, failure, retry_delays):
    web.failures += [failure] * 9
    with pytest.raises(downloads.DownloadError, match="in each of 5 attempts"):
        downloads.load_if_available(lambda: downloads.fetch_dataset("toy"))
    assert downloads.fetch_dataset("toy")[0].read_bytes() == CONTENT
    assert retry_delays[:4] == sorted(retry_delays[:4])
    assert len(retry_delays) == 8


@pytest.mark.parametrize("status", [429, 403, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(entry, web, status, as_date, retry_delays):
    retry_after = formatdate(time.time() + 90, usegmt=True) if as_date else "90"
    web.failures.append((status, {"Retry-After": retry_after}))
    assert downloads.fetch_dataset("toy")[0].read_bytes() == CONTENT
    assert retry_delays == [pytest.approx(90, abs=5)]


def test_long_retry_after_fails_at_once(entry, web, retry_delays):
    web.failures.append((429, {"Retry-After": "3600"}))
    with pytest.raises(downloads.DownloadError, match="try again in 60 minutes"):
        downloads.load_if_available(lambda: downloads.fetch_dataset("toy"))
    assert retry_delays == []


def test_refused_connection_is_unavailable_without_retries(entry, monkeypatch, retry_delays):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        unreachable = replace(entry, url=f"http://127.0.0.1:{closed_port.getsockname()[1]}/a")
        monkeypatch.setattr(downloads, "read_registry", lambda: [unreachable])
        assert downloads.load_if_available(lambda: downloads.fetch_dataset("toy")) is None
    assert retry_delays == []


def test_fetch_dataset_skips_damaged_cache_and_mirror(entry, tmp_path, monkeypatch):
    downloads.fetch_dataset("toy", tmp_path / "mirror")[0].write_bytes(b"damaged")
    list_cached_files()[0].write_bytes(b"damaged")
    monkeypatch.setenv("VOXELBRIDGE_MIRROR", str(tmp_path / "mirror"))
    assert downloads.fetch_dataset("toy")[0].read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("load", "name"),
    [(vision.load_recording, "miyawaki-areas"), (literature.load_corpus, "neuroquery")],
)
def test_simulated_fallback_only_for_auto(load, name, caplog):
    assert load("auto").simulated
    assert "simulated" in caplog.text
    with pytest.raises(downloads.DataUnavailableError):
        load(name)
